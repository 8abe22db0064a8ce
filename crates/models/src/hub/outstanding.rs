//! What a download would fetch, found without fetching it.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::choose::{Offer, offer, shards};
use super::{Hub, download};

pub(crate) struct Outstanding {
    /// Of all the files, cached or not.
    pub size: u64,
    /// Each blob that the cache lacks, and the bytes still to come.
    pub blobs: Vec<(PathBuf, u64)>,
}

pub(crate) struct Refusal {
    /// The repository, and the file if it may be at fault.
    pub address: String,
    pub cause: anyhow::Error,
}

impl Hub {
    /// Fails as [`fetch`](Self::fetch) would. If the cache has `files`,
    /// no request is made and none of them is read.
    pub fn outstanding(&self, repo: &str, files: &[&str]) -> Result<Outstanding, Refusal> {
        let mut outstanding = Outstanding { size: 0, blobs: Vec::new() };
        let of_repo = |cause| Refusal { address: repo.to_owned(), cause };
        let cache = self.repo_cache(repo).map_err(of_repo)?;
        if let Some(snapshot) = cache.snapshot_with(files) {
            let sizes = files.iter().filter_map(|file| length(&snapshot.join(file)));
            outstanding.size = sizes.fold(0, u64::saturating_add);
            return Ok(outstanding);
        }
        let client = self.client().map_err(of_repo)?;
        for file in files {
            let remote = client
                .describe(repo, file)
                .map_err(|cause| Refusal { address: format!("{repo}/{file}"), cause })?;
            outstanding.size = outstanding.size.saturating_add(remote.size);
            let blob = cache.blob(&remote.etag);
            let places = [&blob, &cache.snapshot(&remote.commit).join(file)];
            if places.iter().all(|path| length(path) != Some(remote.size)) {
                // One that is too long is emptied, which frees its room.
                let kept = length(&download::partial(&blob)).unwrap_or(0);
                outstanding.blobs.push((blob, remote.size.saturating_sub(kept)));
            }
        }
        Ok(outstanding)
    }

    /// The same for all the shards of a GGUF.
    pub fn outstanding_gguf(&self, repo: &str, file: &str) -> Result<Outstanding, Refusal> {
        let files = shards(file);
        self.outstanding(repo, &Vec::from_iter(files.iter().map(String::as_str)))
    }

    /// Like [`choose_model`](Self::choose_model), but content with a GGUF that is cached.
    pub fn likely_model(&self, repo: &str, quant: Option<&str>) -> Result<Offer> {
        match offer(repo, &self.cached_models(repo)?, quant) {
            cached @ Ok(Offer::Gguf(_)) => cached,
            _ => self.choose_model(repo, quant),
        }
    }
}

fn length(path: &Path) -> Option<u64> {
    path.metadata().ok().map(|file| file.len())
}
