//! The encoder that turns images or audio into a model's embeddings: an `mmproj` GGUF.

mod beside;
mod header;
mod pairing;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use pocketbench_protocol::{Bytes, MediaKind};
use pocketbench_results::ProjectorInfo;

pub(crate) use self::header::ProjectorHeader;
pub(crate) use self::pairing::{is_projector_name, pair, precision};
use crate::catalog::CatalogEntry;
use crate::hash::HashCache;
use crate::source::{self, Origin, Recipe};
use crate::{ModelFile, Source};

/// A projector that is ready to run.
#[derive(Clone, Debug)]
pub struct Projector {
    pub file: ModelFile,
    pub info: ProjectorInfo,
    /// Never empty.
    pub takes: Vec<MediaKind>,
}

/// A projector that has been found, but perhaps not yet downloaded.
#[derive(Clone, Debug, PartialEq)]
pub struct ProjectorSource(pub(crate) ProjectorOrigin);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ProjectorOrigin {
    File(PathBuf),
    HubFile {
        repo: String,
        file: String,
    },
    /// From the safetensors that the model is converted from.
    Converted(Box<CatalogEntry>),
    /// Whichever of the repository's goes with the model, if any does.
    HubRepo {
        repo: String,
        model: HubModel,
    },
}

/// A model within its repository.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum HubModel {
    File(String),
    Quant(Option<String>),
}

impl Projector {
    pub(crate) fn open(path: &Path, hashes: &HashCache) -> Result<Projector> {
        let header = ProjectorHeader::open(path)?;
        let sha256 = hashes.sha256(path)?;
        Ok(Projector {
            file: ModelFile { path: std::path::absolute(path)?, sha256: sha256.clone() },
            info: ProjectorInfo {
                sha256,
                bytes: Bytes(fs::metadata(path)?.len()),
                synthetic: header.synthetic,
            },
            takes: header.takes,
        })
    }
}

impl ProjectorSource {
    /// False for an `hf:` model's, until the hub has said whether its repository has one.
    pub fn is_certain(&self) -> bool {
        !matches!(self.0, ProjectorOrigin::HubRepo { .. })
    }

    pub(crate) fn resolve(name: &str) -> Result<ProjectorSource> {
        let Some(rest) = source::after_hub_prefix(name) else {
            return ProjectorSource::file(Path::new(name));
        };
        match source::hub(rest, None) {
            Ok(Origin::HubFile { repo, file }) => {
                Ok(ProjectorSource(ProjectorOrigin::HubFile { repo, file }))
            }
            _ => bail!("projector '{}': write it as hf:owner/repo/file.gguf", name.escape_debug()),
        }
    }

    pub(crate) fn of(model: &Source) -> Result<Option<ProjectorSource>> {
        let in_repo = |repo: &str, model| ProjectorOrigin::HubRepo { repo: repo.to_owned(), model };
        let origin = match &model.origin {
            Origin::File(path) => {
                return beside::find(path)?.as_deref().map(ProjectorSource::file).transpose();
            }
            Origin::Catalog(entry, _) => {
                entry.projector.as_ref().map(|projector| match projector.file.clone() {
                    Some(file) => ProjectorOrigin::HubFile { repo: entry.repo.clone(), file },
                    None => ProjectorOrigin::Converted(entry.clone()),
                })
            }
            Origin::HubFile { repo, file } => Some(in_repo(repo, HubModel::File(file.clone()))),
            Origin::HubRepo { repo, quant } => Some(in_repo(repo, HubModel::Quant(quant.clone()))),
            Origin::Made(recipe @ Recipe { original, .. }) if !original.is_checkpoint() => {
                return ProjectorSource::of(&Source::new(recipe.full_precision()));
            }
            Origin::Made(_) | Origin::Synthetic { .. } => None,
        };
        Ok(origin.map(ProjectorSource))
    }

    fn file(path: &Path) -> Result<ProjectorSource> {
        ProjectorHeader::open(path)?;
        let path = std::path::absolute(path)
            .with_context(|| format!("can't locate '{}'", path.display()))?;
        Ok(ProjectorSource(ProjectorOrigin::File(path)))
    }
}
