//! The folder of prepared models. Published GGUFs stay in the hub's cache.
//!
//! ```text
//! catalog.toml                                                   the user's
//! models/v1/<name>/<name>-<quant>.gguf
//! models/v1/<name>/<name>-<quant>-synthetic-<recipe>.gguf
//! models/v1/<name>/mmproj-<name>-f16.gguf
//! models/v1/<name>@<origin>/<name>-<quant>.gguf                  from the user's catalog
//! models/v1/.derived/<key>/
//! models/v1/.hashes/
//! ```
//!
//! Each prepared file and derived folder has a seal beside it, `.<its name>.sha256`.

mod build;
mod clean;
mod companions;
mod forecast;
mod preflight;
mod publish;
mod seal;
mod space;

use std::path::{Path, PathBuf};

use anyhow::Result;
use pocketbench_protocol::{DraftMethod, MediaKind};

pub use self::clean::remove_own_files;
pub use self::forecast::Forecast;
use crate::catalog::{Catalog, CatalogEntry};
use crate::gguf::{self, ShardName, Shards};
use crate::hash::HashCache;
use crate::hub::Hub;
use crate::shape::Shape;
use crate::source::{self, Origin};
use crate::{Model, Quant, Quantizer, Source};

/// Releases share a home, so what is under this folder keeps its meaning. A release that changes the
/// layout, or the weights that a name stands for, takes a new one.
const LAYOUT: &str = "v1";

const DERIVED: &str = ".derived";
const HASHES: &str = ".hashes";

pub struct Store {
    folder: PathBuf,
    users_catalog: PathBuf,
    hub: Hub,
}

/// One model of the catalog.
#[derive(Clone, Debug, PartialEq)]
pub struct Listing {
    pub name: String,
    /// The hub repository that it is downloaded from.
    pub source: String,
    /// `None` if its entry gives no shape.
    pub parameters: Option<u64>,
    pub quants: Vec<Quant>,
    pub licence: String,
    /// Whether the licence allows it; `None` if a user's entry doesn't say.
    pub commercial_use: Option<bool>,
    /// The quantisations that are on disk, not counting synthetic ones.
    pub prepared: Vec<Quant>,
    /// What it can do beyond plain text, as is the next.
    pub takes: Vec<MediaKind>,
    pub drafts_with: Option<DraftMethod>,
}

impl Store {
    /// Keeps models under `home/models`, which is made when first needed. The hub's settings are read
    /// from the environment.
    pub fn new(home: PathBuf) -> Store {
        Store::with_hub(home, Hub::from_environment())
    }

    fn with_hub(home: PathBuf, hub: Hub) -> Store {
        let home = std::path::absolute(&home).unwrap_or(home);
        Store {
            folder: home.join("models").join(LAYOUT),
            users_catalog: home.join("catalog.toml"),
            hub,
        }
    }

    /// Looks `name` up in the catalog, or checks the file or hub name that it is. Cheap and offline.
    pub fn resolve(&self, name: &str) -> Result<Source> {
        source::resolve(&Catalog::load(&self.users_catalog)?, name)
    }

    /// Like [`resolve`](Self::resolve), but for random weights in a catalog model's shape.
    pub fn resolve_synthetic(&self, name: &str) -> Result<Source> {
        source::resolve_synthetic(&Catalog::load(&self.users_catalog)?, name)
    }

    /// Downloads, converts, quantises or generates what is missing, and hashes the result.
    pub fn prepare(&self, source: &Source, quantizer: &dyn Quantizer) -> Result<Model> {
        let named_after = |shards: Shards| (file_stem(shards.first()), shards);
        let (name, shards) = match &source.0 {
            Origin::File(path) => named_after(gguf::open_shards(path)?),
            Origin::HubFile { repo, file } => named_after(self.download(repo, file)?),
            Origin::HubRepo { repo, quant } => {
                named_after(self.download_chosen(repo, quant.as_deref())?)
            }
            Origin::Catalog(entry, quant) => {
                (entry.name.clone(), self.build(entry, *quant, quantizer)?)
            }
            Origin::Synthetic { name, shape, quant } => {
                (name.clone(), self.generate(name, shape, *quant)?)
            }
        };
        Model::from_gguf(name, &shards, &self.hashes())
    }

    /// Does all of [`prepare`](Self::prepare) that needs the network, so needs no quantizer yet.
    pub fn fetch(&self, source: &Source) -> Result<()> {
        match &source.0 {
            Origin::File(_) | Origin::Synthetic { .. } => Ok(()),
            Origin::HubFile { repo, file } => self.download(repo, file).map(drop),
            Origin::HubRepo { repo, quant } => {
                self.download_chosen(repo, quant.as_deref()).map(drop)
            }
            Origin::Catalog(entry, quant) => self.download_for(entry, *quant),
        }
    }

    pub fn catalog(&self) -> Result<Vec<Listing>> {
        let list = |entry: CatalogEntry| Listing {
            quants: entry.quants(),
            prepared: entry
                .quants()
                .into_iter()
                .filter(|&quant| self.holds(&entry, quant))
                .collect(),
            parameters: entry.shape.as_ref().map(Shape::parameters),
            takes: entry.projector.map(|projector| projector.takes).unwrap_or_default(),
            drafts_with: (entry.assistant.map(|_| DraftMethod::Assistant))
                .or(entry.mtp_heads.then_some(DraftMethod::MtpHeads)),
            name: entry.name,
            source: entry.repo,
            licence: entry.licence,
            commercial_use: entry.commercial_use,
        };
        Ok(Catalog::load(&self.users_catalog)?.entries.into_iter().map(list).collect())
    }

    /// A file's SHA-256, remembered for as long as the file is unchanged.
    pub fn sha256(&self, path: &Path) -> Result<String> {
        self.hashes().sha256(path)
    }

    /// `model` with these files in place of its own, and with their hash and size.
    pub fn with_files(&self, model: Model, paths: &[PathBuf]) -> Result<Model> {
        model.with_files(paths, &self.hashes())
    }

    /// The cached folder named `key`. If there is none or it is damaged, `make` fills an empty one with
    /// files. `key` must change whenever they would, and be `<kind>-<sha256>[-more]` for
    /// [`clean`](Self::clean) to know it.
    pub fn derive(&self, key: &str, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        publish::folder(&self.folder.join(DERIVED), key, &self.hashes(), make)
    }

    fn hashes(&self) -> HashCache {
        HashCache { folder: self.folder.join(HASHES) }
    }
}

/// Without the folder, the extension and any shard number.
fn file_stem(path: &Path) -> String {
    match path.file_name().and_then(|name| ShardName::parse(name.to_str()?)) {
        Some(name) => name.stem.to_owned(),
        None => path.file_stem().unwrap_or_default().display().to_string(),
    }
}

#[cfg(test)]
mod companions_tests;
#[cfg(test)]
mod preflight_tests;
#[cfg(test)]
mod published_tests;
#[cfg(test)]
mod tests;
