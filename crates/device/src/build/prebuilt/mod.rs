//! Libraries that an engine takes ready-made from their publisher's package.

mod client;
#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::io::{self, Cursor};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use pocketbench_protocol::Backend;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use zip::ZipArchive;

use super::declarations;
use crate::bounded;
use crate::identity::short_hash;
use crate::sdk::path_variable;
use client::Client;

/// In an engine's crate.
const DECLARATIONS: &str = "prebuilt.toml";

/// An archive is held in memory, so that what is unpacked is what was checked.
const ARCHIVE_BYTES: u64 = 2 << 30;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Library {
    target: String,
    /// Only that backend's runner gets it, in place of any other of the same name.
    backend: Option<Backend>,
    client: Client,
    package: String,
    version: String,
    /// Of the package's archive, which is a zip file.
    sha256: String,
    member: String,
    /// The file's name beside the runner.
    name: String,
    /// Where users can give the archive's path, so that nothing is downloaded.
    variable: String,
}

/// The libraries that the crate in `engine` declares for `triple`, as files in `cache`.
pub(super) fn fetch(
    engine: &Path,
    triple: &str,
    backend: Option<&Backend>,
    cache: &Path,
) -> Result<Vec<PathBuf>> {
    let path = engine.join(DECLARATIONS);
    let Some(declared) = declarations::read(&path, parse)? else { return Ok(Vec::new()) };
    let libraries = select(declared, triple, backend);
    if libraries.is_empty() {
        eprintln!("warning: {} has no library for {triple}: supply your own", path.display());
    }
    let fetch = |library: &Library| {
        let Library { name, package, version, .. } = library;
        (library.cached(cache, |scratch| library.archive(scratch)))
            .with_context(|| format!("cannot get {name} from {package} {version}"))
    };
    libraries.iter().map(fetch).collect()
}

fn select(declared: Vec<Library>, triple: &str, backend: Option<&Backend>) -> Vec<Library> {
    let for_target = declared.into_iter().filter(|library| library.target == triple);
    let (mut shared, mut own): (Vec<_>, Vec<_>) = for_target.partition(|it| it.backend.is_none());
    own.retain(|library| library.backend.as_ref() == backend);
    shared.retain(|library| own.iter().all(|other| other.name != library.name));
    shared.into_iter().chain(own).collect()
}

fn parse(text: &str) -> Result<Vec<Library>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Declarations {
        library: Vec<Library>,
    }
    let Declarations { library: libraries } = toml::from_str(text)?;
    for Library { name, .. } in &libraries {
        let is_plain = Path::new(name).file_name() == Some(name.as_ref());
        ensure!(is_plain, "the name {name:?} must be a file's, with no folder");
    }
    Ok(libraries)
}

impl Library {
    /// `archive` is called, with an empty folder, only if the library is not in the cache. The
    /// library gets its place there once it is checked and whole.
    fn cached(
        &self,
        cache: &Path,
        archive: impl FnOnce(&Path) -> Result<PathBuf>,
    ) -> Result<PathBuf> {
        let folder = cache.join(short_hash([self.sha256.as_bytes(), self.member.as_bytes()]));
        let path = folder.join(&self.name);
        if path.is_file() {
            return Ok(path);
        }
        let scratch = (fs::create_dir_all(cache).and_then(|()| TempDir::new_in(cache)))
            .with_context(|| format!("cannot write in {}", cache.display()))?;
        let archive = archive(scratch.path())?;
        let partial = scratch.path().join("library");
        self.extract(&archive, &partial)?;
        fs::create_dir_all(folder)?;
        fs::rename(partial, &path)?;
        Ok(path)
    }

    fn archive(&self, scratch: &Path) -> Result<PathBuf> {
        let variable = &self.variable;
        let Some(given) = path_variable(variable) else {
            eprintln!("fetching {} {} for {}", self.package, self.version, self.target);
            return (self.client.download(&self.package, &self.version, scratch))
                .map_err(|error| anyhow!("{error:#}, or set {variable} to its archive"));
        };
        let shown = given.display();
        ensure!(given.is_file(), "{variable} is {shown}, which is not a file: correct or unset it");
        Ok(given)
    }

    fn extract(&self, archive: &Path, destination: &Path) -> Result<()> {
        let Self { sha256: expected, member, target, variable, .. } = self;
        let name = archive.file_name().unwrap_or_default().display();
        let bytes = bounded::read_file(archive, ARCHIVE_BYTES)
            .with_context(|| format!("cannot read {name}"))?;
        let found = hex::encode(Sha256::digest(&bytes));
        ensure!(
            found.eq_ignore_ascii_case(expected),
            "{name} has the SHA-256 {found}, not {expected}: set {variable} to the publisher's own \
             archive of this version for {target}"
        );
        let mut zip = ZipArchive::new(Cursor::new(bytes))
            .with_context(|| format!("{name} is not a zip file"))?;
        let mut entry = zip.by_name(member).with_context(|| format!("{name} holds no {member}"))?;
        let mut file = File::create(destination)?;
        io::copy(&mut entry, &mut file).with_context(|| format!("cannot unpack {member}"))?;
        Ok(file.sync_all()?)
    }
}
