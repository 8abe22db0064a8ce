//! What preparing would fetch and make, with nothing downloaded, hashed or written.

use std::path::Path;

use pocketbench_protocol::Bytes;

use super::space::{self, Planned};
use super::{Store, file_stem};
use crate::catalog::CatalogEntry;
use crate::gguf::{self, Shards};
use crate::hub::{Hub, Outstanding, Refusal};
use crate::model::trained_context;
use crate::projector::{self, ProjectorHeader, ProjectorOrigin};
use crate::shape::Shape;
use crate::source::Origin;
use crate::{ProjectorSource, Quant, Source, convert, synthetic};

#[derive(Clone, Debug, PartialEq)]
pub struct Forecast {
    /// As in results, or the repository's if its file isn't known.
    pub name: String,
    /// `None` if only the file's header would tell.
    pub quant: Option<String>,
    /// Still to fetch, or why the hub doesn't tell.
    pub download: Result<Bytes, String>,
    /// Still to convert, quantise or generate.
    pub to_make: Bytes,
    pub parameters: Option<u64>,
    /// Of the prepared weights.
    pub bytes: Option<Bytes>,
    /// In tokens.
    pub trained_context: Option<u32>,
}

impl Store {
    /// The hub is asked about missing files only, once, and briefly.
    pub fn forecast(&self, source: &Source) -> Forecast {
        let hub = self.hub.impatient();
        match &source.0 {
            Origin::File(path) => match gguf::open_shards(path) {
                Ok(shards) => Forecast::ready(&shards),
                Err(error) => Forecast::named(path).refused(&error),
            },
            Origin::HubFile { repo, file } => published(&hub, repo, file),
            Origin::HubRepo { repo, quant } => match hub.likely_gguf(repo, quant.as_deref()) {
                Ok(file) => published(&hub, repo, &file),
                Err(error) => Forecast::new(repo, quant.clone()).refused(&error),
            },
            Origin::Catalog(entry, quant) => {
                let forecast = match entry.files.get(quant) {
                    Some(file) => published(&hub, &entry.repo, file),
                    None => self.forecast_build(&hub, entry, *quant),
                };
                forecast.filled_from(&entry.name, entry.shape.as_ref(), *quant)
            }
            Origin::Synthetic { name, shape, quant } => {
                let path = self.synthetic_path(name, shape, *quant);
                let to_make = Bytes(synthetic::bytes(shape, *quant));
                let forecast = match gguf::open_shards(&path) {
                    Ok(shards) => Forecast::ready(&shards),
                    Err(_) => Forecast { to_make, ..Forecast::named(&path) },
                };
                forecast.filled_from(name, Some(shape), *quant)
            }
        }
    }

    /// The same for a projector. A repository that has none gives no `bytes`, and nothing to download.
    /// A download that it shares with its model is left to the model's forecast.
    pub fn forecast_projector(&self, source: &ProjectorSource) -> Forecast {
        let hub = self.hub.impatient();
        match &source.0 {
            ProjectorOrigin::File(path) => Forecast::ready_projector(path)
                .unwrap_or_else(|error| Forecast::named(path).refused(&error)),
            ProjectorOrigin::HubFile { repo, file } => published_projector(&hub, repo, file),
            ProjectorOrigin::Converted(entry) => self.forecast_conversion(&hub, entry),
            ProjectorOrigin::HubRepo { repo, model } => match hub.choose_projector(repo, model) {
                Ok(Some(file)) => published_projector(&hub, repo, &file),
                Ok(None) => Forecast::new(repo, None),
                Err(error) => Forecast::new(repo, None).refused(&error),
            },
        }
    }

    fn forecast_conversion(&self, hub: &Hub, entry: &CatalogEntry) -> Forecast {
        let target = self.projector_path(entry);
        if let Ok(forecast) = Forecast::ready_projector(&target) {
            return forecast;
        }
        let is_converted = self.path(entry, Quant::F16).is_file();
        let mut files = convert::PROJECTOR_FILES.to_vec();
        files.retain(|file| is_converted || !convert::FILES.contains(file));
        let parameters = entry.projector.as_ref().and_then(|projector| projector.parameters);
        let bytes = Bytes(entry.projector_bytes());
        Forecast {
            to_make: bytes,
            parameters,
            bytes: parameters.map(|_| bytes),
            ..Forecast::remote(&target, hub.outstanding(&entry.repo, &files))
        }
    }

    fn forecast_build(&self, hub: &Hub, entry: &CatalogEntry, quant: Quant) -> Forecast {
        let target = self.path(entry, quant);
        if let Ok(shards) = gguf::open_shards(&target) {
            return Forecast::ready(&shards);
        }
        let (download, files) = match self.plan_build(hub, entry, quant) {
            Ok(files) => (Ok(total(&files, space::HUB_CACHE)), files),
            Err(Refusal { cause, .. }) => {
                (Err(format!("{cause:#}")), self.plan_made(entry, quant, 0))
            }
        };
        Forecast { download, to_make: total(&files, space::HOME), ..Forecast::named(&target) }
    }
}

fn published(hub: &Hub, repo: &str, file: &str) -> Forecast {
    match hub.cached_gguf(repo, file) {
        Some(shards) => Forecast::ready(&shards),
        None => Forecast::remote(Path::new(file), hub.outstanding_gguf(repo, file)),
    }
}

fn published_projector(hub: &Hub, repo: &str, file: &str) -> Forecast {
    (hub.cached(repo, file).and_then(|path| Forecast::ready_projector(&path).ok()))
        .unwrap_or_else(|| Forecast::remote(Path::new(file), hub.outstanding(repo, &[file])))
}

fn total(files: &[Planned], moved_by: &str) -> Bytes {
    let files = files.iter().filter(|file| file.moved_by == moved_by);
    Bytes(files.map(|file| file.bytes).fold(0, u64::saturating_add))
}

fn length(path: &Path) -> Option<u64> {
    path.metadata().ok().map(|file| file.len())
}

impl Forecast {
    fn new(name: &str, quant: Option<String>) -> Forecast {
        Forecast {
            name: name.to_owned(),
            quant,
            download: Ok(Bytes(0)),
            to_make: Bytes(0),
            parameters: None,
            bytes: None,
            trained_context: None,
        }
    }

    /// All that a file's name tells.
    fn named(path: &Path) -> Forecast {
        let name = file_stem(path);
        Forecast::new(&name, projector::precision(&name))
    }

    fn ready(shards: &Shards) -> Forecast {
        let bytes: Option<u64> = shards.paths().iter().map(|path| length(path)).sum();
        Forecast {
            parameters: shards.header.parameters(),
            bytes: bytes.map(Bytes),
            trained_context: trained_context(&shards.header.metadata),
            ..Forecast::new(&file_stem(shards.first()), Some(shards.header.quant()))
        }
    }

    fn ready_projector(path: &Path) -> anyhow::Result<Forecast> {
        let header = ProjectorHeader::open(path)?;
        Ok(Forecast {
            parameters: header.parameters,
            bytes: length(path).map(Bytes),
            ..Forecast::new(&file_stem(path), Some(header.quant))
        })
    }

    fn remote(file: &Path, outstanding: Result<Outstanding, Refusal>) -> Forecast {
        let named = Forecast::named(file);
        match outstanding {
            Ok(Outstanding { size, blobs }) => {
                let missing = blobs.iter().map(|(_, bytes)| *bytes).fold(0, u64::saturating_add);
                Forecast { download: Ok(Bytes(missing)), bytes: Some(Bytes(size)), ..named }
            }
            Err(refusal) => named.refused(&refusal.cause),
        }
    }

    fn refused(self, error: &anyhow::Error) -> Forecast {
        Forecast { download: Err(format!("{error:#}")), ..self }
    }

    /// Under its name in the catalog, whose shape gives what the files don't.
    fn filled_from(self, name: &str, shape: Option<&Shape>, quant: Quant) -> Forecast {
        Forecast {
            name: name.to_owned(),
            quant: Some(quant.to_string()),
            parameters: self.parameters.or_else(|| shape.map(Shape::parameters)),
            bytes: self.bytes.or_else(|| shape.map(|shape| Bytes(synthetic::bytes(shape, quant)))),
            trained_context: self.trained_context.or(shape.map(|shape| shape.context)),
            ..self
        }
    }
}
