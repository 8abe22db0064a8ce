//! Finds a model's projector in its repository.

use std::path::PathBuf;

use anyhow::Result;

use super::Hub;
use super::choose::{Offer, offer};
use crate::name;
use crate::projector::{self, HubModel, ProjectorHeader};
use crate::source::Original;

impl Hub {
    /// `None` if the repository has none for `model`. The cache may hold only some of them, so it
    /// answers only if the hub doesn't.
    pub fn choose_projector(&self, repo: &str, model: &HubModel) -> Result<Option<String>> {
        match self.list(repo) {
            Ok(files) => choose_projector(repo, &files, model),
            Err(error) => {
                let cached = choose_projector(repo, &self.repo_cache(repo)?.files(), model);
                cached.ok().flatten().map(Some).ok_or(error)
            }
        }
    }

    /// Downloads it unless the cache has it undamaged.
    pub fn fetch_projector(&self, repo: &str, file: &str) -> Result<PathBuf> {
        match self.cached(repo, file).filter(|path| ProjectorHeader::open(path).is_ok()) {
            Some(path) => Ok(path),
            None => Ok(self.download(repo, &[file])?.join(file)),
        }
    }
}

fn choose_projector(repo: &str, files: &[String], model: &HubModel) -> Result<Option<String>> {
    let (mut projectors, models): (Vec<_>, Vec<_>) = files
        .iter()
        .filter(|file| name::is_gguf_in_repo(file))
        .cloned()
        .partition(|file| projector::is_projector_name(file));
    let model = match model {
        HubModel::File(file) => file.clone(),
        HubModel::Quant(quant) => match offer(repo, files, quant.as_deref())? {
            Offer::Gguf(file) | Offer::Original(Original::HubFile { file, .. }, _) => file,
            Offer::Original(..) => return Ok(None),
        },
    };
    let is_beside = |file: &String| folder(file) == folder(&model);
    if projectors.iter().any(is_beside) {
        projectors.retain(is_beside);
    }
    Ok(projector::pair(&model, &projectors, &models)?.map(str::to_owned))
}

fn folder(file: &str) -> Option<&str> {
    file.rsplit_once('/').map(|(folder, _)| folder)
}
