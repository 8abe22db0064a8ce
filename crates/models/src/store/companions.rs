//! What goes with a model: its projector, and its drafter.

use anyhow::{Context, Result};

use super::Store;
use crate::projector::ProjectorOrigin;
use crate::source::Origin;
use crate::{Projector, ProjectorSource, Source};

impl Store {
    /// Checks the file, or the `hf:owner/repo/file`, that `name` is. Cheap and offline.
    pub fn resolve_projector(&self, name: &str) -> Result<ProjectorSource> {
        ProjectorSource::resolve(name)
    }

    /// The catalog entry's projector, the one beside a file, or the one in an `hf:` model's repository.
    /// Cheap and offline, so the last is only settled when it is prepared.
    pub fn projector_of(&self, model: &Source) -> Result<Option<ProjectorSource>> {
        ProjectorSource::of(model)
    }

    /// Downloads or converts it if it is missing, and hashes it. `None` only if a repository turns
    /// out to have none.
    pub fn prepare_projector(&self, source: &ProjectorSource) -> Result<Option<Projector>> {
        let download = |repo: &str, file: &str| {
            let path = self.hub.fetch_projector(repo, file);
            let path = path.with_context(|| format!("can't download {repo}"))?;
            self.check_download(&path).map(|()| path)
        };
        let path = match &source.0 {
            ProjectorOrigin::File(path) => path.clone(),
            ProjectorOrigin::HubFile { repo, file } => download(repo, file)?,
            ProjectorOrigin::Converted(entry) => self.convert_projector(entry)?,
            ProjectorOrigin::HubRepo { repo, model } => {
                let file = (self.hub.choose_projector(repo, model))
                    .with_context(|| format!("the projector of 'hf:{repo}'"))?;
                let Some(file) = file else { return Ok(None) };
                download(repo, &file)?
            }
        };
        Projector::open(&path, &self.hashes()).map(Some)
    }

    /// The catalog entry's separate MTP drafter, which is prepared like any model.
    pub fn assistant_of(&self, model: &Source) -> Result<Option<Source>> {
        let Origin::Catalog(entry, _) = &model.origin else { return Ok(None) };
        let in_repo = |file| Source::new(Origin::HubFile { repo: entry.repo.clone(), file });
        Ok(entry.assistant.clone().map(in_repo))
    }
}
