//! Answers that are slow to get, kept in `POCKETBENCH_HOME` under a hash of all that they depend on.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::bounded;

/// The largest real entry, the token ids of a full file of prompts, is a tenth of this.
const MOST_MIB: u64 = 256;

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
    pub(crate) const ALL: [Self; 5] =
        [Self::Logits, Self::Tokens, Self::Checks, Self::Media, Self::Runs];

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
        serde_json::from_slice(&bounded::read(File::open(&self.0).ok()?, MOST_MIB).ok()??).ok()
    }

    /// A failure is no error: without the entry, the next run only has more to do.
    pub(crate) fn put(&self, value: &impl Serialize) {
        let (Some(folder), Ok(json)) = (self.0.parent(), serde_json::to_vec(value)) else { return };
        // Swapped in whole, so that a kill or a full disk leaves a tuning its earlier steps.
        let new = self.0.with_extension(format!("{:x}.new", fastrand::u64(..)));
        let written = fs::create_dir_all(folder).and_then(|()| fs::write(&new, json));
        if written.and_then(|()| fs::rename(&new, &self.0)).is_err() {
            let _ = fs::remove_file(new);
        }
    }
}

#[cfg(test)]
mod tests {
    use pocketbench_protocol::Logits;
    use proptest::prelude::*;
    use tempfile::TempDir;

    use super::*;
    use crate::arbitrary::{seeded, text_like};
    use crate::check::agreement;

    const LOGITS: &str = r#"[{"vocabulary": 3, "top": 1, "sample": [0.5, 2, null]}]"#;

    fn slot_with(home: &TempDir, text: &str) -> Slot {
        let slot = Cache::new(home.path()).slot(Shelf::Logits, &"key").unwrap();
        fs::create_dir_all(slot.0.parent().unwrap()).unwrap();
        fs::write(&slot.0, text).unwrap();
        slot
    }

    #[test]
    fn an_entry_is_replaced_and_never_written_over() {
        let home = TempDir::new().unwrap();
        let (slot, old) = (slot_with(&home, "1"), home.path().join("old"));
        fs::hard_link(&slot.0, &old).unwrap();
        slot.put(&2);
        assert_eq!((fs::read_to_string(old).unwrap().as_str(), slot.get()), ("1", Some(2)));
        assert_eq!(slot.0.parent().unwrap().read_dir().unwrap().count(), 1);
    }

    #[test]
    fn an_entry_that_is_nested_without_end_is_absent() {
        let home = TempDir::new().unwrap();
        assert_eq!(slot_with(&home, &"[".repeat(100_000)).get::<serde_json::Value>(), None);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn damaged_logits_are_absent_or_can_be_compared(text in text_like(&[LOGITS])) {
            let home = TempDir::new().unwrap();
            let cached: Vec<Logits> = slot_with(&home, &text).get().unwrap_or_default();
            let found = agreement(&cached, &serde_json::from_str::<Vec<_>>(LOGITS).unwrap());
            prop_assert!(found.is_none_or(|it| it.error >= 0.0 && it.same_top <= it.steps));
        }
    }
}
