//! SHA-256 of files, remembered so that a repeat run reads no gigabytes.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use sha2::{Digest, Sha256};

use crate::progress;

/// A smaller file hashes in a blink, so it gets no progress line and no cache entry. It is also the
/// kind that can be rewritten within one tick of the file system's clock, which would fool the cache.
const SMALL_FILE: u64 = 16 << 20;

/// 64 bits: short enough for a table, and too many for two models to share by chance.
const SHORT_BYTES: usize = 8;

pub(crate) fn is_sha256(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(crate) fn is_short(text: &str) -> bool {
    text.len() == 2 * SHORT_BYTES && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(crate) fn of_bytes(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub(crate) fn short(bytes: &[u8]) -> String {
    shorten(Sha256::new_with_prefix(bytes))
}

pub(crate) fn shorten(hasher: Sha256) -> String {
    hex::encode(&hasher.finalize()[..SHORT_BYTES])
}

/// `step` is shown while a large file is read.
pub(crate) fn of_file(path: &Path, step: String) -> io::Result<String> {
    let file = File::open(path)?;
    let bar = progress(step, file.metadata()?.len());
    pocketbench_files::sha256(bar.wrap_read(file))
}

pub(crate) fn progress(step: String, size: u64) -> ProgressBar {
    if size < SMALL_FILE { ProgressBar::hidden() } else { progress::bytes(step, size) }
}

/// Each entry is a hash, then a seal over that hash and its files' stamps. A stale entry and a
/// damaged one both break the seal, so neither needs handling of its own.
pub(crate) struct HashCache {
    pub folder: PathBuf,
}

impl HashCache {
    pub fn sha256(&self, path: &Path) -> Result<String> {
        let name = path.file_name().unwrap_or_default().display();
        self.recall_as("sha256", &[path], || of_file(path, format!("Hashing {name}")))
            .with_context(|| format!("can't hash '{}'", path.display()))
    }

    /// `None` if it would take a long read.
    pub fn known_sha256(&self, path: &Path) -> Option<String> {
        if path.metadata().ok()?.len() < SMALL_FILE {
            return self.sha256(path).ok();
        }
        self.recall_as("sha256", &[path], || Err(io::ErrorKind::NotFound.into())).ok()
    }

    /// What `compute` gives for `paths`, or gave when they were last as they are now.
    pub fn recall_as(
        &self,
        kind: &str,
        paths: &[impl AsRef<Path>],
        compute: impl FnOnce() -> io::Result<String>,
    ) -> Result<String> {
        let look = || paths.iter().map(fs::metadata).collect::<io::Result<Vec<_>>>();
        let stamps = |files: &[fs::Metadata]| files.iter().map(stamp).collect::<Vec<_>>().join(" ");
        let files = look()?;
        if files.iter().all(|file| file.len() < SMALL_FILE) {
            return Ok(compute()?);
        }
        let before = stamps(&files);
        let seal = |hash: &str| of_bytes(format!("{before} {hash}").as_bytes());
        let mut name = Sha256::new_with_prefix(kind);
        for path in paths {
            name.update(path.as_ref().canonicalize()?.as_os_str().as_encoded_bytes());
        }
        let entry = self.folder.join(hex::encode(name.finalize()));
        if let Ok(text) = fs::read_to_string(&entry)
            && let Some((hash, stored)) = text.split_once(' ')
            && stored == seal(hash)
        {
            return Ok(hash.to_owned());
        }
        let hash = compute()?;
        ensure!(
            stamps(&look()?) == before,
            "it changed while being read: wait until it is fully written"
        );
        // Failing to remember only costs time.
        let _ = self.remember(&entry, &format!("{hash} {}", seal(&hash)));
        Ok(hash)
    }

    fn remember(&self, entry: &Path, text: &str) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let partial = entry.with_extension(format!("{}.partial", std::process::id()));
        fs::write(&partial, text).and_then(|()| fs::rename(&partial, entry)).inspect_err(|_| {
            let _ = fs::remove_file(&partial);
        })
    }
}

/// Changes whenever the file does. Copying tools can restore an mtime, but not a ctime.
pub fn stamp(metadata: &fs::Metadata) -> String {
    let modified =
        metadata.modified().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    let stamp = format!("{} {}", metadata.len(), modified.unwrap_or_default().as_nanos());
    #[cfg(unix)]
    let stamp = {
        use std::os::unix::fs::MetadataExt;
        format!("{stamp} {} {} {}", metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
    };
    #[cfg(windows)]
    let stamp = format!("{stamp} {:?}", metadata.created().ok());
    stamp
}

#[cfg(test)]
mod tests {
    use super::*;

    fn large_file(path: &Path) -> File {
        let file = File::create(path).unwrap();
        file.set_len(SMALL_FILE).unwrap();
        file
    }

    fn set_up() -> (tempfile::TempDir, HashCache, PathBuf) {
        let home = tempfile::tempdir().unwrap();
        let (folder, path) = (home.path().join("hashes"), home.path().join("model.gguf"));
        large_file(&path);
        (home, HashCache { folder }, path)
    }

    /// `answer` comes back only if the file had to be read.
    fn ask(cache: &HashCache, path: &Path, answer: &str) -> String {
        cache.recall_as("test", &[path], || Ok(answer.to_owned())).unwrap()
    }

    #[test]
    fn a_file_hashes_to_the_standard_value() {
        let (_home, cache, path) = set_up();
        fs::write(&path, "abc").unwrap();
        let expected = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
        assert_eq!(cache.sha256(&path).unwrap(), expected);
    }

    #[test]
    fn an_unchanged_file_is_read_once() {
        let (_home, cache, path) = set_up();
        assert_eq!([ask(&cache, &path, "first"), ask(&cache, &path, "second")], ["first", "first"]);
    }

    #[cfg(unix)]
    #[test]
    fn a_file_replaced_by_one_of_the_same_size_and_date_is_read_again() {
        let (home, cache, path) = set_up();
        ask(&cache, &path, "first");
        let other = home.path().join("other");
        large_file(&other).set_modified(path.metadata().unwrap().modified().unwrap()).unwrap();
        fs::rename(other, &path).unwrap();
        assert_eq!(ask(&cache, &path, "second"), "second");
    }

    #[test]
    fn each_kind_of_hash_has_its_own_entry_which_watches_every_file() {
        let (home, cache, path) = set_up();
        let paths = [path.clone(), home.path().join("second")];
        let ask_both =
            |answer: &str| cache.recall_as("both", &paths, || Ok(answer.into())).unwrap();
        fs::write(&paths[1], "a").unwrap();
        assert_eq!(
            [ask(&cache, &path, "one"), ask_both("two"), ask_both("three")],
            ["one", "two", "two"]
        );
        fs::write(&paths[1], "ab").unwrap();
        assert_eq!(ask_both("four"), "four");
    }

    #[test]
    fn a_damaged_entry_is_recomputed() {
        let (_home, cache, path) = set_up();
        ask(&cache, &path, "first");
        let entry = fs::read_dir(&cache.folder).unwrap().next().unwrap().unwrap().path();
        fs::write(&entry, fs::read_to_string(&entry).unwrap().replace("first", "fyrst")).unwrap();
        assert_eq!(ask(&cache, &path, "second"), "second");
    }

    #[test]
    fn a_cache_that_cannot_be_written_is_no_error() {
        let (_home, cache, path) = set_up();
        fs::write(&cache.folder, "in the way").unwrap();
        assert_eq!(
            [ask(&cache, &path, "first"), ask(&cache, &path, "second")],
            ["first", "second"]
        );
    }

    #[test]
    fn a_file_that_grows_while_being_read_is_refused() {
        let (_home, cache, path) = set_up();
        let grow = || large_file(&path).set_len(SMALL_FILE + 1).map(|()| String::new());
        assert!(
            cache.recall_as("test", &[&path], grow).unwrap_err().to_string().contains("changed")
        );
    }
}
