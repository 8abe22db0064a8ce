//! Puts files on a device, in a folder that is named after their contents.
//!
//! A file gets its own name only once all of it has arrived, and then a [`seal`]. One that
//! is there under its seal is not sent again.
//! `index/` has a link to each file, named after its hash, so that contents which are already on the
//! device under another name, or in another set, are copied there and not sent again.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use log::info;
use pocketbench_protocol::{Bytes, Engine};

use super::places::{ROOT, quote};
use super::survey::{Survey, survey};
use super::{Link, seal};
use crate::identity::{hash_parts, random_name, sha256_of};
use crate::session::lines::shorten;

/// Over USB 2 this takes about half a second, after which silence starts to look like a hang.
const BIG_PUSH_BYTES: u64 = 16 << 20;

/// Shell patterns for the folders that we make, and for the index's links and seals. A user may keep files of
/// their own beside them.
pub(crate) fn our_patterns() -> (String, String) {
    let key = "[0-9a-f]".repeat(hash_parts([]).len());
    (format!("{ROOT}/runners/*-{key} {ROOT}/models/{key}"), format!("{ROOT}/index/{key}"))
}

struct Item<'a> {
    /// From its parcel's folder.
    name: String,
    hash: &'a str,
    source: PathBuf,
    bytes: u64,
}

/// Files that lie side by side on the device.
pub(crate) struct Parcel<'a> {
    pub folder: String,
    mode: &'static str,
    items: Vec<Item<'a>>,
}

/// What a device lacks of a parcel.
struct Shortfall<'a> {
    /// Each with whether its contents are in the index.
    items: Vec<(&'a Item<'a>, bool)>,
    /// Their size, less that of the copies that have changed and give way to them.
    bytes: u64,
    free_bytes: Option<u64>,
}

pub(crate) fn check_room(link: &Link, models: &[Vec<(&Path, &str)>]) -> Result<()> {
    let mut parcels = BTreeMap::new();
    for files in models {
        let parcel = Parcel::new(None, files)?;
        parcels.insert(parcel.folder.clone(), parcel);
    }
    let (mut needed, mut free) = (0u64, None);
    for parcel in parcels.values() {
        let shortfall = parcel.shortfall(link)?;
        (needed, free) = (needed.saturating_add(shortfall.bytes), shortfall.free_bytes);
    }
    ensure_room(link, needed, free)
}

impl<'a> Parcel<'a> {
    /// Takes (path, SHA-256) pairs: an `engine`'s, which can be executed, or else a model's.
    pub(crate) fn new(engine: Option<&Engine>, files: &[(&'a Path, &'a str)]) -> Result<Self> {
        let items = files.iter().map(|(path, hash)| {
            Item::named(path, path.file_name().unwrap_or_default().as_ref(), hash)
        });
        Self::of(engine, items.collect::<Result<_>>()?)
    }

    /// The same for paths from `root`, whose folders are kept.
    pub(crate) fn tree(
        engine: Option<&Engine>,
        root: &Path,
        files: &'a [(PathBuf, String)],
    ) -> Result<Self> {
        let items = files.iter().map(|(path, hash)| Item::named(&root.join(path), path, hash));
        Self::of(engine, items.collect::<Result<_>>()?)
    }

    fn of(engine: Option<&Engine>, items: Vec<Item<'a>>) -> Result<Self> {
        let mut names = BTreeSet::new();
        for item in &items {
            ensure!(
                names.insert(&item.name),
                "two files are named {:?}, and must lie side by side: rename one",
                item.name
            );
        }
        let key =
            hash_parts(items.iter().flat_map(|item| [item.name.as_bytes(), item.hash.as_bytes()]));
        let (folder, mode) = match engine {
            Some(engine) => (format!("{ROOT}/runners/{engine}-{key}"), "755"),
            None => (format!("{ROOT}/models/{key}"), "644"),
        };
        Ok(Self { folder, mode, items })
    }

    fn path_of(&self, item: &Item) -> String {
        format!("{}/{}", self.folder, item.name)
    }

    /// Where its files go on the device.
    pub(crate) fn paths(&self) -> Vec<String> {
        self.items.iter().map(|item| self.path_of(item)).collect()
    }

    /// Sends what the device lacks, and returns the [`paths`](Self::paths).
    pub(crate) fn deliver(&self, link: &Link) -> Result<Vec<String>> {
        let shortfall = self.shortfall(link)?;
        ensure_room(link, shortfall.bytes, shortfall.free_bytes)?;
        for (item, indexed) in shortfall.items {
            self.send(link, item, indexed).map_err(|error| {
                if format!("{error:#}").contains("No space left") {
                    return full_disk(
                        link,
                        &format!("it filled up while {} was pushed", item.name),
                    );
                }
                error.context(format!("cannot push {} to device '{}'", item.name, link.serial()))
            })?;
        }
        Ok(self.paths())
    }

    fn shortfall(&self, link: &Link) -> Result<Shortfall<'_>> {
        let unusable = || format!("cannot use {ROOT} on device '{}'", link.serial());
        let (paths, links) = (self.paths(), Vec::from_iter(self.items.iter().map(Item::in_index)));
        let Survey { sizes, free_bytes } = survey(link, &paths).with_context(unusable)?;
        let places = self.items.iter().zip(paths.iter().zip(&links));
        let places =
            places.flat_map(|(item, (own, link))| [own, link].map(|path| (&**path, item.hash)));
        let intact = seal::intact(&places.collect::<Vec<_>>(), |script| link.shell(script))
            .with_context(unusable)?;

        let (mut items, mut whole, mut stale) = (Vec::new(), 0_u64, 0_u64);
        for ((item, size), &[own, indexed]) in
            self.items.iter().zip(sizes).zip(intact.as_chunks().0)
        {
            if !own {
                items.push((item, indexed));
                whole = whole.saturating_add(item.bytes);
                stale = stale.saturating_add(size.unwrap_or(0));
            }
        }
        Ok(Shortfall { items, bytes: whole.saturating_sub(stale), free_bytes })
    }

    fn send(&self, link: &Link, item: &Item, indexed: bool) -> Result<()> {
        let Item { name, source, bytes, hash } = item;
        let Self { folder, mode, .. } = self;
        let partial = format!("{folder}/.part-{}", random_name()?);
        let (to, index) = (quote(&self.path_of(item))?, item.in_index());
        let within = quote(name.rsplit_once('/').map_or(".", |(within, _)| within))?;
        link.shell(&format!("mkdir -p {folder}/{within} {ROOT}/index && rm -f {to}"))?;
        let arrived = if indexed {
            link.shell_moving(&format!("cat {index} >{partial}"), *bytes)
        } else {
            if *bytes >= BIG_PUSH_BYTES {
                let (name, size) = (shorten(name, usize::MAX), Bytes(*bytes).as_mib());
                info!("pushing {name} ({size:.0} MiB) to {}", link.serial());
            }
            // Other contents under this one's name would mislead every later run too.
            link.push(source, &partial, *bytes).and_then(|()| {
                ensure!(sha256_of(source)? == *hash, "it has changed since it was read: run again");
                Ok(())
            })
        };
        // Without `sync`, a phone that resets could keep the name and the size but not the bytes.
        let named = arrived.and_then(|()| {
            let script = format!(
                "[ \"$(stat -c %s {partial})\" = {bytes} ] || {{ echo 'it arrived incomplete'; exit 1; }}; \
                 {{ fsync {partial} || sync; }} 2>/dev/null; \
                 chmod {mode} {partial} && mv -f {partial} {to} && {{ ln -sf {to} {index} || true; }} && {}",
                seal::command(&to, hash)
            );
            link.shell_moving(&script, *bytes)
        });
        // On a lost device, whoever next takes the lock removes it.
        if named.is_err() && !link.is_lost() {
            let _ = link.shell(&format!("rm -f {partial}"));
        }
        named
    }
}

impl<'a> Item<'a> {
    fn named(path: &Path, name: &Path, hash: &'a str) -> Result<Self> {
        let unreadable = || format!("cannot read {}", path.display());
        // adb would take a leading dash for an option, and might push a link as a link.
        let source = dunce::canonicalize(path).with_context(unreadable)?;
        ensure!(source.is_file(), "{} is not a file", path.display());
        let bytes = File::open(&source).and_then(|f| f.metadata()).with_context(unreadable)?.len();
        let parts: Option<Vec<_>> = name.iter().map(|part| part.to_str()).collect();
        let name = (parts.map(|parts| parts.join("/")))
            .with_context(|| format!("the name of {} is not UTF-8: rename it", path.display()))?;
        Ok(Self { name, hash, source, bytes })
    }

    fn in_index(&self) -> String {
        format!("{ROOT}/index/{}", hash_parts([self.hash.as_bytes()]))
    }
}

fn ensure_room(link: &Link, needed: u64, free: Option<u64>) -> Result<()> {
    let Some(free) = free.filter(|&free| free < needed) else { return Ok(()) };
    let (needed, free) = (Bytes(needed).as_mib(), Bytes(free).as_mib());
    Err(full_disk(link, &format!("{needed:.1} MiB needed, {free:.1} MiB free")))
}

fn full_disk(link: &Link, detail: &str) -> anyhow::Error {
    anyhow!(
        "device '{}' is out of storage ({detail}): free some, or remove earlier pushes with \
         `pocketbench clean`",
        link.serial()
    )
}
