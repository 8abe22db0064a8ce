//! Finds a model's projector in its folder.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{ProjectorHeader, is_projector_name, pair};
use crate::gguf;

pub(super) fn find(model: &Path) -> Result<Option<PathBuf>> {
    let folder = model.parent().unwrap_or(Path::new("."));
    let entries = fs::read_dir(folder).with_context(|| {
        format!("can't look for a projector in '{}' (name one with --mmproj)", folder.display())
    })?;
    let (projectors, models): (Vec<_>, Vec<_>) = entries
        .filter_map(|entry| entry.ok()?.file_name().into_string().ok())
        // macOS leaves a `._` twin of each file on other systems' disks.
        .filter(|name| !name.starts_with('.') && name.to_ascii_lowercase().ends_with(".gguf"))
        .partition(|name| is_projector_name(name));
    if projectors.is_empty() {
        return Ok(None);
    }

    let width = gguf::open_shards(model)?.header.metadata.size("embedding_length");
    let fits = |projector: ProjectorHeader| projector.width.zip(width).is_none_or(|(a, b)| a == b);
    // A damaged one stays in, so that it is reported and doesn't pass for there being none.
    let may_fit = |name: &String| match gguf::read_file(&folder.join(name)) {
        Ok(header) => ProjectorHeader::of(&header).is_some_and(fits),
        Err(_) => folder.join(name).is_file(),
    };
    let projectors: Vec<_> = projectors.into_iter().filter(may_fit).collect();
    let name = model.file_name().unwrap_or_default().to_string_lossy();
    let found = pair(&name, &projectors, &models)
        .with_context(|| format!("model '{}'", model.display()))?;
    Ok(found.map(|name| folder.join(name)))
}
