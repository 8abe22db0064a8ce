//! One repository's part of the standard Hugging Face cache, which other tools read and write too.
//!
//! ```text
//! models--<owner>--<name>/blobs/<etag>
//! models--<owner>--<name>/snapshots/<commit>/<file>   a link to a blob
//! models--<owner>--<name>/refs/main                   a commit
//! .locks/models--<owner>--<name>/<etag>.lock
//! ```

#[cfg(unix)]
use std::os::unix::fs::symlink;
#[cfg(windows)]
use std::os::windows::fs::symlink_file as symlink;
use std::path::{Path, PathBuf};
use std::{fs, io, iter};

use anyhow::{Context, Result};

use super::client::{REVISION, RemoteFile};
use crate::lock::Lock;
use crate::name;

/// A commit takes 40.
const MAX_REF_BYTES: u64 = 256;

pub(super) struct RepoCache {
    folder: PathBuf,
    locks: PathBuf,
}

impl RepoCache {
    pub fn new(root: &Path, repo: &str) -> RepoCache {
        let name = format!("models--{}", repo.replace('/', "--"));
        RepoCache { folder: root.join(&name), locks: root.join(".locks").join(name) }
    }

    pub fn blob(&self, etag: &str) -> PathBuf {
        self.folder.join("blobs").join(etag)
    }

    pub fn lock(&self, name: &str) -> PathBuf {
        self.locks.join(format!("{name}.lock"))
    }

    pub fn snapshot(&self, commit: &str) -> PathBuf {
        self.folder.join("snapshots").join(commit)
    }

    pub fn has_head(&self) -> bool {
        self.snapshot_with(&[]).is_some()
    }

    /// The snapshot of the last known commit, if it holds all of `files`.
    pub fn snapshot_with(&self, files: &[&str]) -> Option<PathBuf> {
        let commit =
            pocketbench_files::read_text(&self.folder.join("refs").join(REVISION), MAX_REF_BYTES)
                .ok()?;
        // Other tools can leave it empty, which would make one snapshot of them all.
        let snapshot = self.snapshot(Some(commit.trim()).filter(|commit| name::is_plain(commit))?);
        files.iter().all(|file| snapshot.join(file).is_file()).then_some(snapshot)
    }

    /// The files in the snapshot of the last known commit, named as in the repository.
    pub fn files(&self) -> Vec<String> {
        let mut files = Vec::new();
        let mut folders = Vec::from_iter(self.snapshot_with(&[]).map(|root| (root, String::new())));
        while let Some((folder, prefix)) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let name = format!("{prefix}{}", entry.file_name().display());
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    folders.push((entry.path(), name + "/"));
                } else {
                    files.push(name);
                }
            }
        }
        files
    }

    /// Makes `commit` the last known one, and returns its snapshot.
    pub fn record_head(&self, commit: &str) -> Result<PathBuf> {
        let _lock = Lock::acquire(&self.lock(REVISION), "updating the cache")?;
        let (partial, refs) = (self.folder.join("ref.incomplete"), self.folder.join("refs"));
        fs::create_dir_all(&refs)
            .and_then(|()| fs::write(&partial, commit))
            .and_then(|()| fs::rename(&partial, refs.join(REVISION)))
            .with_context(|| format!("can't write to '{}'", refs.display()))?;
        Ok(self.snapshot(commit))
    }

    /// Puts a downloaded blob into its snapshot.
    pub fn link(&self, remote: &RemoteFile) -> io::Result<()> {
        let link = self.snapshot(&remote.commit).join(&remote.name);
        fs::create_dir_all(link.parent().unwrap_or(&link))?;
        // A link whose blob was deleted would be in the way.
        let _ = fs::remove_file(&link);
        // Relative, so that the cache can be moved.
        let up: PathBuf = iter::repeat_n("..", 2 + remote.name.matches('/').count()).collect();
        if symlink(up.join("blobs").join(&remote.etag), &link).is_ok() {
            return Ok(());
        }
        // Where there are no links, as on Windows outside Developer Mode, the snapshot holds the file.
        fs::rename(self.blob(&remote.etag), link)
    }
}
