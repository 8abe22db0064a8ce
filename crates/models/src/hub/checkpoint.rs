//! Finds the files of a repository's transformers checkpoint, with nothing written.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::Hub;
use crate::convert::Layout;
use crate::text::MAX_CONFIG_BYTES;

impl Hub {
    /// If the cache has the whole checkpoint, no request is made.
    pub fn layout(&self, repo: &str) -> Result<Layout> {
        if let Some((_, layout)) = self.cached_layout(repo) {
            return Ok(layout);
        }
        let client = self.client()?;
        Layout::of(&self.list(repo)?, |file| {
            let bytes = client.read(repo, file, MAX_CONFIG_BYTES);
            bytes.and_then(|bytes| Ok(pocketbench_files::text(&bytes)?)).context(file.to_owned())
        })
    }

    /// With its folder. `None` unless all of it is there.
    pub fn cached_layout(&self, repo: &str) -> Option<(PathBuf, Layout)> {
        let snapshot = self.repo_cache(repo).ok()?.snapshot_with(&[])?;
        Layout::of_folder(&snapshot).ok().map(|layout| (snapshot, layout))
    }
}
