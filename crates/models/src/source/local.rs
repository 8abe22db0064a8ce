//! A model on this machine: a GGUF, or a checkpoint's folder.

use std::path::Path;

use anyhow::{Context, Result};

use super::{Origin, Original, Recipe, Source};
use crate::catalog::CatalogEntry;
use crate::quant::is_full_precision;
use crate::{Quant, convert, gguf, name};

/// A path, which may be followed by `:QUANT`.
pub(super) fn resolve(name: &str) -> Result<Source> {
    let path = Path::new(name);
    match name.rsplit_once(':').map(|(before, quant)| (Path::new(before), quant)) {
        Some((before, quant)) if !path.exists() && before.exists() => {
            let quant = quant.parse()?;
            open(before, convert::holds_checkpoint(before), None)?.in_quant(quant)
        }
        _ => open(path, convert::is_checkpoint(path), None),
    }
}

/// The model at an entry's `path`, in its default quantisation.
pub(super) fn of_entry(entry: &CatalogEntry, path: &Path) -> Result<Source> {
    let source = open(path, path.is_dir(), Some(entry))?;
    let names_quant = source.names_quant;
    let source = Source { name: Some(entry.name.clone()), ..source };
    let Some(quant) = entry.default_quant else { return Ok(source) };
    Ok(Source { names_quant, ..source.in_quant(quant)? })
}

fn open(path: &Path, is_checkpoint: bool, entry: Option<&CatalogEntry>) -> Result<Source> {
    // Not `canonicalize`: in the hub's cache it would swap the file's name for a blob's hash.
    let absolute = |path: &Path| {
        std::path::absolute(path).with_context(|| format!("can't locate '{}'", path.display()))
    };
    if !is_checkpoint {
        let shards = gguf::open_shards(path)?;
        let names_quant = !is_full_precision(&shards.header.quant());
        return Ok(Source { names_quant, ..Source::new(Origin::File(absolute(shards.first())?)) });
    }
    let folder = absolute(path)?;
    let original = Original::Folder(folder.clone());
    let recipe = match entry {
        Some(entry) => Recipe::of_entry(entry, original, Quant::USUAL),
        None => Recipe::new(&name::of_folder(&folder), original, Quant::USUAL),
    };
    convert::check(&recipe, &folder).with_context(|| format!("model '{}'", path.display()))?;
    Ok(Source::named(&recipe.name.clone(), Origin::Made(recipe)))
}
