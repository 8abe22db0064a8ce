//! Models that are split over files named like `model-00001-of-00003.gguf`.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::open::{check_runnable, read_file};
use super::{Header, Tensor, key};

/// A whole model, in one file or several.
#[derive(Clone, Debug)]
pub struct Shards {
    /// The first shard's metadata and every shard's tensors, each positioned within its own file.
    pub header: Header,
    /// Never empty.
    paths: Vec<PathBuf>,
    /// For each tensor, an index into `paths`.
    homes: Vec<usize>,
}

/// What a shard's file name says.
#[derive(Debug, PartialEq)]
pub(crate) struct ShardName<'a> {
    pub stem: &'a str,
    pub count: u16,
}

impl Shards {
    /// The file that an engine opens.
    pub fn first(&self) -> &Path {
        &self.paths[0]
    }

    pub fn paths(&self) -> &[PathBuf] {
        &self.paths
    }

    /// Each tensor, with the file that holds it.
    pub fn tensors(&self) -> impl Iterator<Item = (&Path, &Tensor)> {
        self.homes.iter().map(|&home| self.paths[home].as_path()).zip(&self.header.tensors)
    }
}

impl ShardName<'_> {
    pub fn parse(name: &str) -> Option<ShardName<'_>> {
        let number = |text: &str| {
            let is_padded = text.len() == 5 && text.bytes().all(|byte| byte.is_ascii_digit());
            text.parse::<u16>().ok().filter(|_| is_padded)
        };
        let (rest, count) = name.strip_suffix(".gguf")?.rsplit_once("-of-")?;
        let (stem, place) = rest.rsplit_once('-')?;
        let count = number(count)?;
        (1..=count).contains(&number(place)?).then_some(ShardName { stem, count })
    }

    /// `place` counts from 1.
    pub fn file(&self, place: u16) -> String {
        format!("{}-{place:05}-of-{:05}.gguf", self.stem, self.count)
    }

    pub fn all(&self) -> Vec<String> {
        (1..=self.count).map(|place| self.file(place)).collect()
    }
}

/// The header of a model that is in one file.
pub fn open(path: &Path) -> Result<Header> {
    open_shards(path).map(|shards| shards.header)
}

/// A whole model that an engine can generate text with. `path` may be any shard of a split one.
pub fn open_shards(path: &Path) -> Result<Shards> {
    read_shards(path).with_context(|| format!("model '{}'", path.display()))
}

fn read_shards(path: &Path) -> Result<Shards> {
    let given = read_file(path)?;
    let shards = match given.metadata.number(key::SPLIT_COUNT) {
        Some(count @ 2..) => join(path, count)?,
        _ => Shards {
            homes: vec![0; given.tensors.len()],
            header: given,
            paths: vec![path.to_owned()],
        },
    };
    check_runnable(&shards.header)?;
    Ok(shards)
}

fn join(path: &Path, count: u64) -> Result<Shards> {
    // Engines find the other shards by name too.
    let name = path.file_name().and_then(OsStr::to_str).and_then(ShardName::parse);
    let names = name.filter(|name| u64::from(name.count) == count).map(|name| name.all());
    let names = names.with_context(|| {
        format!("one of {count} shards, but renamed: their names must end like -00001-of-{count:05}.gguf")
    })?;

    let paths: Vec<_> = names.iter().map(|name| path.with_file_name(name)).collect();
    let (mut metadata, mut tensors, mut homes) = (None, Vec::new(), Vec::new());
    for (index, (path, name)) in paths.iter().zip(&names).enumerate() {
        ensure!(path.exists(), "shard '{name}' is missing: put all {count} in one folder");
        let shard = read_file(path).with_context(|| format!("shard '{name}'"))?;
        let place = [key::SPLIT_INDEX, key::SPLIT_COUNT].map(|key| shard.metadata.number(key));
        ensure!(
            place == [Some(index as u64), Some(count)],
            "shard '{name}' is not the one that its name says: download or copy it again"
        );
        tensors.extend(shard.tensors);
        homes.resize(tensors.len(), index);
        metadata.get_or_insert(shard.metadata);
    }
    let header = Header { metadata: metadata.unwrap_or_default(), tensors };

    let found = header.tensors.len();
    let distinct: HashSet<_> = header.tensors.iter().map(|tensor| &tensor.spec.name).collect();
    let expected = header.metadata.number(key::SPLIT_TENSORS);
    ensure!(
        distinct.len() == found && expected.is_none_or(|expected| expected == found as u64),
        "its shards are not all from one model: download or copy them again"
    );
    Ok(Shards { header, paths, homes })
}
