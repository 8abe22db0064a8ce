//! Settles how a model is had: as it lies, downloaded, made from its original, or generated.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::Store;
use crate::hub::Offer;
use crate::quant::is_full_precision;
use crate::shape::Shape;
use crate::source::{Origin, Recipe};
use crate::{Quant, Source, gguf, name, projector};

pub(super) enum Supply {
    File(PathBuf),
    Published { repo: String, file: String },
    Made(Recipe),
    Synthetic { name: String, shape: Shape, quant: Quant },
}

impl Supply {
    /// `choose` is asked only about an `hf:` repository, with the quantisation that is wanted of it.
    pub fn of(
        source: &Source,
        choose: impl FnOnce(&str, Option<&str>) -> Result<Offer>,
    ) -> Result<Supply> {
        Ok(match source.origin.clone() {
            Origin::File(path) => Supply::File(path),
            Origin::HubFile { repo, file } => Supply::Published { repo, file },
            Origin::Made(recipe) => Supply::Made(recipe),
            Origin::Synthetic { name, shape, quant } => Supply::Synthetic { name, shape, quant },
            Origin::Catalog(entry, quant) => match entry.files.get(&quant).cloned() {
                Some(file) => Supply::Published { repo: entry.repo, file },
                None => Supply::Made(entry.recipe(quant).context("its entry has no original")?),
            },
            Origin::HubRepo { repo, quant } => match choose(&repo, quant.as_deref())? {
                Offer::Gguf(file) => Supply::Published { repo, file },
                Offer::Original(original, quant) => {
                    Supply::Made(Recipe::new(name::of_repo(&repo), original, quant))
                }
            },
        })
    }
}

impl Store {
    pub(super) fn supply(&self, source: &Source) -> Result<Supply> {
        Supply::of(source, |repo, quant| {
            self.hub.choose_model(repo, quant).with_context(|| format!("model 'hf:{repo}'"))
        })
    }

    /// The model in f16, bf16 or f32 that this one is, or was or would be made from. Only an `hf:`
    /// repository needs the hub, which is asked for its list of files.
    pub fn full_precision_of(&self, source: &Source) -> Result<Option<Source>> {
        let of_recipe = |recipe: Recipe| Source::named(&recipe.name, recipe.full_precision());
        let itself_if_full = |quant: Option<String>| {
            quant.is_some_and(|quant| is_full_precision(&quant)).then(|| source.clone())
        };
        Ok(match &source.origin {
            Origin::Synthetic { .. } => None,
            Origin::File(path) => itself_if_full(Some(gguf::open_shards(path)?.header.quant())),
            Origin::HubFile { repo, file } => {
                let cached = self.hub.cached_gguf(repo, file).map(|shards| shards.header.quant());
                itself_if_full(cached.or_else(|| projector::precision(file)))
            }
            Origin::Catalog(_, Quant::F16) | Origin::Made(Recipe { quant: Quant::F16, .. }) => {
                Some(source.clone())
            }
            Origin::Catalog(entry, _) => match entry.recipe(Quant::F16) {
                Some(_) if entry.quantise_from.is_none() => Some(source.in_quant(Quant::F16)?),
                recipe => recipe.map(of_recipe),
            },
            Origin::Made(recipe) => Some(of_recipe(recipe.clone())),
            Origin::HubRepo { repo, quant } => match itself_if_full(quant.clone()) {
                Some(itself) => Some(itself),
                None => (self.hub.choose_original(repo))
                    .with_context(|| format!("model 'hf:{repo}'"))?
                    .map(|original| {
                        of_recipe(Recipe::new(name::of_repo(repo), original, Quant::F16))
                    }),
            },
        })
    }
}
