//! The hashes that a prepared file, or a derived folder's files, had when they were made. A header
//! can't show that the weights behind it were altered.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::hash::HashCache;

pub(super) const ENDING: &str = ".sha256";

/// A hidden file beside what it covers, with lines as `sha256sum` writes them.
pub(super) struct Seal {
    path: PathBuf,
    /// Where the files that it names are.
    folder: PathBuf,
}

impl Seal {
    pub(super) fn of_file(file: &Path) -> Seal {
        Seal { folder: file.with_file_name(""), ..Seal::of_folder(file) }
    }

    pub(super) fn of_folder(folder: &Path) -> Seal {
        let name = folder.file_name().unwrap_or_default().display();
        Seal { path: folder.with_file_name(format!(".{name}{ENDING}")), folder: folder.into() }
    }

    pub(super) fn exists(&self) -> bool {
        self.path.exists()
    }

    pub(super) fn names(&self) -> Vec<String> {
        let text = fs::read_to_string(&self.path).unwrap_or_default();
        text.lines().filter_map(|line| Some(line.split_once("  ")?.1.to_owned())).collect()
    }

    pub(super) fn holds(&self, hashes: &HashCache) -> bool {
        let (stored, now) = (fs::read_to_string(&self.path), self.text(&self.names(), hashes));
        matches!((stored, now), (Ok(stored), Ok(now)) if stored == now && !now.is_empty())
    }

    pub(super) fn write(&self, names: &[String], hashes: &HashCache) -> Result<()> {
        let written = fs::write(&self.path, self.text(names, hashes)?);
        // Half a seal would condemn a sound file.
        (written.inspect_err(|_| drop(fs::remove_file(&self.path))))
            .with_context(|| format!("can't write '{}'", self.path.display()))
    }

    fn text(&self, names: &[String], hashes: &HashCache) -> Result<String> {
        let line = |name| Ok(format!("{}  {name}\n", hashes.sha256(&self.folder.join(name))?));
        names.iter().map(line).collect()
    }
}
