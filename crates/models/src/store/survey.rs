//! What making a model would download and write, found without doing either.

use std::path::PathBuf;

use super::original::Shelf;
use crate::convert::{self, Layout};
use crate::gguf::{self, Header};
use crate::hub::{Hub, Outstanding, Refusal};
use crate::memory::cache_bytes_per_token;
use crate::model::trained_context;
use crate::shape::Shape;
use crate::source::{Original, Recipe};
use crate::{Quant, projector, synthetic};

/// What tells a model's size in each quantisation.
pub(super) enum Sizes {
    Shape(Shape),
    Header(Header),
    /// The fewest that it can have.
    Weights(u64),
}

impl Sizes {
    pub fn of_entry(recipe: &Recipe) -> Option<Sizes> {
        recipe.entry.as_ref()?.shape.clone().map(Sizes::Shape)
    }

    /// Of the tensors. A bare count of weights gives the least that they can take.
    pub fn bytes(&self, quant: Quant) -> u64 {
        match self {
            Sizes::Shape(shape) => synthetic::bytes(shape, quant),
            Sizes::Header(header) => synthetic::quantised_bytes(header, quant),
            Sizes::Weights(weights) => {
                let (elements, bytes) = quant.usual_type().block().unwrap_or((1, 0));
                (weights / elements).saturating_mul(bytes)
            }
        }
    }

    pub fn parameters(&self) -> Option<u64> {
        match self {
            Sizes::Shape(shape) => Some(shape.parameters()),
            Sizes::Header(header) => header.parameters(),
            Sizes::Weights(_) => None,
        }
    }

    /// In f16.
    pub fn cache_bytes_per_token(&self) -> Option<u64> {
        match self {
            Sizes::Shape(Shape { layers, kv_heads, head_size, .. }) => Some(
                [layers, kv_heads, head_size]
                    .into_iter()
                    .fold(4, |all, &size| all * u64::from(size)),
            ),
            Sizes::Header(header) => Some(cache_bytes_per_token(header)),
            Sizes::Weights(_) => None,
        }
    }

    pub fn trained_context(&self) -> Option<u32> {
        match self {
            Sizes::Shape(shape) => Some(shape.context),
            Sizes::Header(header) => trained_context(&header.metadata),
            Sizes::Weights(_) => None,
        }
    }

    /// Each file that is made on the way to `recipe`'s, and that one, with its size.
    pub fn steps(&self, recipe: &Recipe, shelf: &Shelf) -> Vec<(PathBuf, u64)> {
        let needs_f16 = recipe.original.is_checkpoint() && recipe.quant != Quant::F16;
        let steps = needs_f16.then_some(Quant::F16).into_iter().chain([recipe.quant]);
        steps.map(|quant| (shelf.path(quant), self.bytes(quant))).collect()
    }
}

/// Follows [`build`](super::Store::build). An original on this machine that can't be read is left for that
/// to report.
pub(super) fn survey(
    hub: &Hub,
    recipe: &Recipe,
    shelf: &Shelf,
) -> Result<(Outstanding, Sizes), Refusal> {
    let nothing = Outstanding { size: 0, blobs: Vec::new() };
    let f16 = shelf.path(Quant::F16);
    let (outstanding, sizes) = match &recipe.original {
        Original::File(path) => (nothing, gguf::open(path).ok().map(Sizes::Header)),
        Original::HubFile { repo, file } => {
            let outstanding = hub.outstanding_gguf(repo, file)?;
            // One that isn't known to have 16 bits may be f32, which gives the lower count.
            let is_named = projector::precision(file).is_some_and(|own| own.ends_with("f16"));
            let is_listed = (recipe.entry.as_ref())
                .is_some_and(|entry| entry.files.get(&Quant::F16) == Some(file));
            let weights = outstanding.size / if is_named || is_listed { 2 } else { 4 };
            let cached = hub.cached_gguf(repo, file).map(|shards| Sizes::Header(shards.header));
            (outstanding, cached.or(Some(Sizes::Weights(weights))))
        }
        _ if f16.is_file() => (nothing, gguf::open(&f16).ok().map(Sizes::Header)),
        Original::Folder(folder) => {
            (nothing, Layout::of_folder(folder).ok().map(|layout| Sizes::Shape(layout.shape())))
        }
        Original::Repo(repo) => {
            let layout = hub.layout(repo).map_err(|error| Refusal {
                address: repo.clone(),
                cause: convert::with_command(error, recipe),
            })?;
            (hub.outstanding(repo, &layout.files())?, Some(Sizes::Shape(layout.shape())))
        }
    };
    Ok((outstanding, Sizes::of_entry(recipe).or(sizes).unwrap_or(Sizes::Weights(0))))
}
