//! The TOML files in which an engine's crate says what its build takes.

use std::path::Path;

use anyhow::{Context, Result};

use crate::bounded;

/// They run to a few kilobytes.
const FILE_BYTES: u64 = 1 << 20;

/// `None` if the crate has no such file.
pub(super) fn read<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
    let read = || parse(str::from_utf8(&bounded::read_file(path, FILE_BYTES)?)?);
    path.exists().then(read).transpose().with_context(|| format!("cannot read {}", path.display()))
}
