//! What preparing would fetch and make, with no weights downloaded or hashed, and nothing written.

use std::path::{Path, PathBuf};

use anyhow::Context;
use pocketbench_protocol::{Bytes, KvType};

use super::Store;
use super::preflight::to_make;
use super::supply::Supply;
use super::survey::{Sizes, survey};
use crate::catalog::CatalogEntry;
use crate::gguf::{self, Shards};
use crate::hub::{Hub, Outstanding, Refusal};
use crate::memory::cache_bytes_per_token;
use crate::model::trained_context;
use crate::projector::{self, ProjectorHeader, ProjectorOrigin};
use crate::source::{Origin, Recipe};
use crate::{HubFile, Model, ProjectorSource, Quant, Source, convert, name, synthetic};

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
    cache_bytes_per_token: Option<u64>,
    /// The first file of a model that needs nothing more.
    ready: Option<PathBuf>,
}

impl Store {
    /// The hub is asked about missing files only, once, and briefly.
    pub fn forecast(&self, source: &Source) -> Forecast {
        let hub = self.hub.impatient();
        let forecast = match Supply::of(source, |repo, quant| hub.likely_model(repo, quant)) {
            Ok(Supply::File(path)) => match gguf::open_shards(&path) {
                Ok(shards) => Forecast::ready(&shards),
                Err(error) => Forecast::named(&path).refused(&error),
            },
            Ok(Supply::Published { repo, file }) => published(&hub, &repo, &file),
            Ok(Supply::Made(recipe)) => self.forecast_build(&hub, &recipe),
            Ok(Supply::Synthetic { name, shape, quant }) => {
                let path = self.synthetic_path(&name, &shape, quant);
                let to_make = Bytes(synthetic::bytes(&shape, quant));
                let forecast = match gguf::open_shards(&path) {
                    Ok(shards) => Forecast::ready(&shards),
                    Err(_) => Forecast { to_make, ..Forecast::named(&path) },
                };
                forecast.filled_from(&Sizes::Shape(shape), quant)
            }
            Err(error) => Forecast::new(&source.label(), None).refused(&error),
        };
        let forecast = match &source.origin {
            Origin::Catalog(entry, quant) => {
                let sizes = entry.shape.clone().map_or(Sizes::Weights(0), Sizes::Shape);
                let forecast = forecast.filled_from(&sizes, *quant);
                Forecast { parameters: forecast.parameters.or(entry.parameters()), ..forecast }
            }
            Origin::HubRepo { quant, .. } => {
                Forecast { quant: forecast.quant.or(quant.clone()), ..forecast }
            }
            _ => forecast,
        };
        Forecast { name: source.name.clone().unwrap_or(forecast.name), ..forecast }
    }

    /// The model of a forecast that leaves nothing to download or make. It is hashed.
    pub fn ready_model(&self, forecast: &Forecast) -> anyhow::Result<Model> {
        let path = forecast.ready.as_ref().context("it has yet to be downloaded or made")?;
        Model::from_gguf(forecast.name.clone(), &gguf::open_shards(path)?, &self.hashes())
    }

    /// A forecast for a file of another format, without any companions that only its contents name.
    pub fn forecast_file(&self, file: &HubFile) -> Forecast {
        let outstanding = self.hub.impatient().outstanding(&file.repo, &[&file.path]);
        let forecast = Forecast::remote(Path::new(&file.path), outstanding);
        Forecast { name: file.to_string(), quant: None, ..forecast }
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
        let f16 =
            entry.recipe(Quant::F16).map(|recipe| self.likely_shelf(&recipe).path(Quant::F16));
        let files: &[_] = match f16 {
            Some(f16) if f16.is_file() => &convert::PROJECTOR_FILES,
            _ => &[convert::PREPROCESSOR_CONFIG],
        };
        let parameters = entry.projector.as_ref().and_then(|projector| projector.parameters);
        let bytes = Bytes(entry.projector_bytes());
        Forecast {
            to_make: bytes,
            parameters,
            bytes: parameters.map(|_| bytes),
            ..Forecast::remote(&target, hub.outstanding(&entry.repo, files))
        }
    }

    fn forecast_build(&self, hub: &Hub, recipe: &Recipe) -> Forecast {
        let (name, shelf) = (recipe.name.clone(), self.likely_shelf(recipe));
        if let Ok(shards) = gguf::open_shards(&shelf.path(recipe.quant)) {
            return Forecast { name, ..Forecast::ready(&shards) };
        }
        let (download, sizes) = match survey(hub, recipe, &shelf) {
            Ok((original, sizes)) => (Ok(missing(&original)), sizes),
            Err(Refusal { cause, .. }) => {
                (Err(format!("{cause:#}")), Sizes::of_entry(recipe).unwrap_or(Sizes::Weights(0)))
            }
        };
        let steps = sizes.steps(recipe, &shelf).into_iter();
        let steps = steps.filter_map(|(path, bytes)| to_make(path, bytes));
        let to_make = Bytes(steps.map(|file| file.bytes).fold(0, u64::saturating_add));
        Forecast { download, to_make, ..Forecast::new(&name, None) }
            .filled_from(&sizes, recipe.quant)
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

fn missing(outstanding: &Outstanding) -> Bytes {
    Bytes(outstanding.blobs.iter().map(|(_, bytes)| *bytes).fold(0, u64::saturating_add))
}

fn length(path: &Path) -> Option<u64> {
    path.metadata().ok().map(|file| file.len())
}

impl Forecast {
    /// The weights, and a KV cache for so many `tokens`.
    pub fn memory(&self, tokens: u32, cache: KvType) -> Option<Bytes> {
        let blocks =
            self.cache_bytes_per_token?.saturating_mul(tokens.into()) / KvType::F16.block_bytes();
        Some(Bytes(self.bytes?.0.saturating_add(blocks.saturating_mul(cache.block_bytes()))))
    }

    fn new(name: &str, quant: Option<String>) -> Forecast {
        Forecast {
            name: name.to_owned(),
            quant,
            download: Ok(Bytes(0)),
            to_make: Bytes(0),
            parameters: None,
            bytes: None,
            trained_context: None,
            cache_bytes_per_token: None,
            ready: None,
        }
    }

    /// All that a file's name tells.
    fn named(path: &Path) -> Forecast {
        let name = name::of_file(path);
        Forecast::new(&name, projector::precision(&name))
    }

    fn ready(shards: &Shards) -> Forecast {
        let bytes: Option<u64> = shards.paths().iter().map(|path| length(path)).sum();
        Forecast {
            parameters: shards.header.parameters(),
            bytes: bytes.map(Bytes),
            trained_context: trained_context(&shards.header.metadata),
            cache_bytes_per_token: Some(cache_bytes_per_token(&shards.header)),
            ready: Some(shards.first().into()),
            ..Forecast::new(&name::of_file(shards.first()), Some(shards.header.quant()))
        }
    }

    fn ready_projector(path: &Path) -> anyhow::Result<Forecast> {
        let header = ProjectorHeader::open(path)?;
        Ok(Forecast {
            parameters: header.parameters,
            bytes: length(path).map(Bytes),
            ..Forecast::new(&name::of_file(path), Some(header.quant))
        })
    }

    fn remote(file: &Path, outstanding: Result<Outstanding, Refusal>) -> Forecast {
        let named = Forecast::named(file);
        match outstanding {
            Ok(files) => {
                Forecast { download: Ok(missing(&files)), bytes: Some(Bytes(files.size)), ..named }
            }
            Err(refusal) => named.refused(&refusal.cause),
        }
    }

    fn refused(self, error: &anyhow::Error) -> Forecast {
        Forecast { download: Err(format!("{error:#}")), ..self }
    }

    /// With what `sizes` tell and the files don't.
    fn filled_from(self, sizes: &Sizes, quant: Quant) -> Forecast {
        let parameters = sizes.parameters();
        Forecast {
            quant: Some(quant.to_string()),
            parameters: self.parameters.or(parameters),
            bytes: self.bytes.or_else(|| parameters.map(|_| Bytes(sizes.bytes(quant)))),
            trained_context: self.trained_context.or(sizes.trained_context()),
            cache_bytes_per_token: self.cache_bytes_per_token.or(sizes.cache_bytes_per_token()),
            ..self
        }
    }
}
