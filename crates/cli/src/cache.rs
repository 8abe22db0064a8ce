//! Answers that are slow to get, kept in `POCKETBENCH_HOME` under a hash of all that they depend on.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

#[derive(Clone, Copy)]
pub(crate) enum Shelf {
    Logits,
    Tokens,
    Checks,
    /// What each model makes of an image or a recording.
    Media,
    /// The arguments of each run, for `--resume`. They hold paths and serials, which results can't.
    Runs,
}

#[derive(Clone)]
pub(crate) struct Cache {
    home: PathBuf,
}

pub(crate) struct Slot(PathBuf);

impl Shelf {
    pub(crate) const ALL: [Self; 5] = [Self::Logits, Self::Tokens, Self::Checks, Self::Media, Self::Runs];

    /// Releases share a home, so one that changes what an entry means takes a new folder in this.
    pub(crate) fn folder(self) -> &'static str {
        match self {
            Self::Logits => "logits/v1",
            Self::Tokens => "tokens/v1",
            Self::Checks => "checks/v1",
            Self::Media => "media/v1",
            Self::Runs => "runs/v1",
        }
    }
}

impl Cache {
    pub(crate) fn new(home: &Path) -> Self {
        Self { home: home.into() }
    }

    pub(crate) fn slot(&self, shelf: Shelf, key: &impl Serialize) -> Result<Slot> {
        let name = hex::encode(Sha256::digest(serde_json::to_vec(key)?));
        Ok(Slot(self.home.join(shelf.folder()).join(name).with_extension("json")))
    }
}

impl Slot {
    /// A damaged entry doesn't parse, and so counts as absent.
    pub(crate) fn get<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&fs::read(&self.0).ok()?).ok()
    }

    /// A failure is no error: without the entry, the next run only has more to do.
    pub(crate) fn put(&self, value: &impl Serialize) {
        if let (Some(folder), Ok(json)) = (self.0.parent(), serde_json::to_vec(value)) {
            let _ = fs::create_dir_all(folder).and_then(|()| fs::write(&self.0, json));
        }
    }
}
