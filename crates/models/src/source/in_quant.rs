//! The same model in another quantisation, under a name that all of them share.

use anyhow::{Result, bail, ensure};

use super::{Origin, Original, Recipe, Source};
use crate::catalog::CatalogEntry;
use crate::quant::is_full_precision;
use crate::{Quant, gguf, name, projector, synthetic};

impl Source {
    /// Whether the user wrote `:QUANT`, or named a file that is already quantised.
    pub fn names_quant(&self) -> bool {
        self.names_quant
    }

    /// Cheap and offline, so what a repository can give is only settled by the preflight.
    pub fn in_quant(&self, quant: Quant) -> Result<Source> {
        let (name, origin) = match self.origin.clone() {
            Origin::Catalog(entry, _) => (entry.name.clone(), published(&entry, quant)?),
            Origin::Synthetic { name, shape, .. } => {
                synthetic::file_type(quant)?;
                (name.clone(), Origin::Synthetic { name, shape, quant })
            }
            Origin::HubRepo { repo, .. } => {
                let name = name::of_repo(&repo).to_owned();
                (name, Origin::HubRepo { repo, quant: Some(quant.to_string()) })
            }
            Origin::Made(recipe) if recipe.original.is_checkpoint() => {
                (recipe.name.clone(), Origin::Made(Recipe { quant, ..recipe }))
            }
            Origin::Made(recipe) => {
                return Source::named(&recipe.name, recipe.full_precision()).in_quant(quant);
            }
            Origin::File(path) => {
                let own = gguf::open_shards(&path)?.header.quant();
                self.gguf_in_quant(&name::of_file(&path), Some(own), Original::File(path), quant)?
            }
            Origin::HubFile { repo, file } => {
                let (stem, own) = (name::of_file(file.as_ref()), projector::precision(&file));
                self.gguf_in_quant(&stem, own, Original::HubFile { repo, file }, quant)?
            }
        };
        Ok(Source { names_quant: true, ..Source::named(&name, origin) })
    }

    /// `own` is the file's quantisation, if that is known before it is downloaded.
    fn gguf_in_quant(
        &self,
        stem: &str,
        own: Option<String>,
        original: Original,
        quant: Quant,
    ) -> Result<(String, Origin)> {
        let name = self.name.clone().unwrap_or_else(|| name::without_quant(stem, own.as_deref()));
        let origin = match own {
            Some(own) if own == quant.name() => self.origin.clone(),
            Some(own) if !is_full_precision(&own) => bail!(already_quantised(stem, &own, quant)),
            _ => Origin::Made(Recipe::new(&name, original, quant)),
        };
        Ok((name, origin))
    }
}

pub(crate) fn already_quantised(name: &str, own: &str, quant: Quant) -> String {
    format!(
        "'{name}' is already quantised to {own}, so it can't become {quant}: give the model's \
         checkpoint, or its GGUF in f16, bf16 or f32"
    )
}

/// For an entry that has a repository.
pub(super) fn published(entry: &CatalogEntry, quant: Quant) -> Result<Origin> {
    let quants = entry.quants();
    ensure!(
        quants.contains(&quant),
        "{} doesn't come in {quant}: use one of {}{}",
        entry.name,
        Quant::list(&quants),
        if entry.shape.is_some() && synthetic::file_type(quant).is_ok() {
            ", or --synthetic"
        } else {
            ""
        }
    );
    Ok(Origin::Catalog(Box::new(entry.clone()), quant))
}
