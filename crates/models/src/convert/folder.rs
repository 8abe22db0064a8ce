//! A checkpoint's folder on this machine, which is only ever read.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::files::{self, TOKENIZER};
use crate::text;

/// Whether a folder is meant as a transformers checkpoint, sound or not. One that can also run as an
/// ONNX export is left to be that.
pub fn is_checkpoint(folder: &Path) -> bool {
    let graphs = |names: &[String]| {
        names.iter().filter(|name| name.to_ascii_lowercase().ends_with(".onnx")).count()
    };
    let [top, below] = [folder, &folder.join("onnx")].map(|path| names(path).unwrap_or_default());
    // Publishers put many graphs in `onnx/`, and such a folder names none of them.
    let is_export = top.iter().any(|name| name == "genai_config.json")
        || graphs(&top) > 0
        || graphs(&below) == 1;
    !is_export && holds_checkpoint(folder)
}

/// Whatever else it holds.
pub(crate) fn holds_checkpoint(folder: &Path) -> bool {
    names(folder).is_ok_and(|names| names.iter().any(|name| files::marks_checkpoint(name)))
}

/// Of the files that are directly in it and not hidden. A pipe is left out, as reading it never ends.
pub(super) fn names(folder: &Path) -> Result<Vec<String>> {
    let entries = fs::read_dir(folder).context("can't read the folder")?.flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    Ok(names.filter(|name| !name.starts_with('.') && folder.join(name).is_file()).collect())
}

pub(super) fn read(folder: &Path, name: &str) -> Result<String> {
    let limit = if name == TOKENIZER { text::MAX_TOKENIZER_BYTES } else { text::MAX_CONFIG_BYTES };
    pocketbench_files::read_text(&folder.join(name), limit)
        .with_context(|| format!("can't read {name}"))
}
