//! Gets what a model is made from, and finds where the files that are made from it go.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Store;
use crate::convert::{self, Layout};
use crate::source::{Original, Recipe};
use crate::{Quant, gguf, hash};

/// The folder of one model's prepared files.
#[derive(PartialEq)]
pub(super) struct Shelf {
    folder: PathBuf,
    name: String,
}

impl Shelf {
    pub fn path(&self, quant: Quant) -> PathBuf {
        self.folder.join(format!("{}-{quant}.gguf", self.name))
    }
}

impl Store {
    /// The paths of an original's files, downloaded if need be. Never empty, and all in one folder.
    pub(super) fn obtain(&self, recipe: &Recipe) -> Result<Vec<PathBuf>> {
        let explain = |error| convert::with_command(error, recipe);
        match &recipe.original {
            Original::File(path) => Ok(gguf::open_shards(path)?.paths().to_vec()),
            Original::HubFile { repo, file } => Ok(self.download(repo, file)?.paths().to_vec()),
            Original::Folder(folder) => (Layout::of_folder(folder).map_err(explain))
                .map(|layout| paths(folder, &layout))
                .with_context(|| format!("model '{}'", folder.display())),
            Original::Repo(repo) => {
                let failed = || format!("can't download {repo}");
                let layout = self.hub.layout(repo).map_err(explain).with_context(failed)?;
                // A tokenizer that can't be converted is found before the long download.
                if self.hub.cached_layout(repo).is_none() {
                    let small_files = Vec::from_iter(layout.small_files.iter().map(String::as_str));
                    convert::check_tokenizer(recipe, &self.snapshot(repo, &small_files)?, &layout)
                        .with_context(|| format!("model 'hf:{repo}'"))?;
                }
                Ok(paths(&self.snapshot(repo, &layout.files())?, &layout))
            }
        }
    }

    /// Unless the catalog names the original's repository, this downloads and hashes the original.
    pub(super) fn shelf(&self, recipe: &Recipe) -> Result<Shelf> {
        self.catalog_shelf(recipe).map(Ok).unwrap_or_else(|| {
            let hashes = self.obtain(recipe)?.into_iter().map(|path| self.sha256(&path));
            Ok(self.shelf_of(recipe, &hashes.collect::<Result<String>>()?))
        })
    }

    /// The same with no network and no long read. An original that would need either gets an empty one.
    pub(super) fn likely_shelf(&self, recipe: &Recipe) -> Shelf {
        self.catalog_shelf(recipe).unwrap_or_else(|| {
            let known = |path: &PathBuf| self.hashes().known_sha256(path);
            let hashes = self.at_hand(recipe).and_then(|paths| paths.iter().map(known).collect());
            self.shelf_of(recipe, &hashes.unwrap_or_else(|| format!("{:?}", recipe.original)))
        })
    }

    fn at_hand(&self, recipe: &Recipe) -> Option<Vec<PathBuf>> {
        match &recipe.original {
            Original::File(_) | Original::Folder(_) => self.obtain(recipe).ok(),
            Original::HubFile { repo, file } => {
                Some(self.hub.cached_gguf(repo, file)?.paths().to_vec())
            }
            Original::Repo(repo) => {
                self.hub.cached_layout(repo).map(|(folder, layout)| paths(&folder, &layout))
            }
        }
    }

    /// It goes by name, so that its files outlive the download that they were made from.
    fn catalog_shelf(&self, recipe: &Recipe) -> Option<Shelf> {
        let entry = recipe.entry.as_ref().filter(|entry| entry.path.is_none())?;
        Some(Shelf { folder: self.folder.join(entry.folder()), name: recipe.name.clone() })
    }

    /// It goes by `contents`, so that other weights under the same name or path never find it.
    fn shelf_of(&self, recipe: &Recipe, contents: &str) -> Shelf {
        let key = [Some(contents), recipe.pre_tokenizer(), recipe.licence()];
        let key = hash::short(key.map(Option::unwrap_or_default).join("\n").as_bytes());
        let name = recipe.name.clone();
        Shelf { folder: self.folder.join(format!("{name}@{key}")), name }
    }

    pub(super) fn snapshot(&self, repo: &str, files: &[&str]) -> Result<PathBuf> {
        let snapshot = self.hub.fetch(repo, files);
        let snapshot = snapshot.with_context(|| format!("can't download {repo}"))?;
        files.iter().try_for_each(|file| self.check_download(&snapshot.join(file)))?;
        Ok(snapshot)
    }
}

fn paths(folder: &Path, layout: &Layout) -> Vec<PathBuf> {
    layout.files().into_iter().map(|file| folder.join(file)).collect()
}
