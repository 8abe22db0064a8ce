//! Gives a cached file or folder its name only once it is whole.
//!
//! The writer's lock makes one temporary name enough, and with only one, what a killed run left behind
//! is cleared by the next.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::seal::Seal;
use crate::hash::HashCache;
use crate::lock::Lock;
use crate::name;

pub(super) fn lock(path: &Path, what: &str) -> Result<Lock> {
    Lock::acquire(path, what)
        .context("the model cache is unusable (set POCKETBENCH_HOME to a writable folder)")
}

/// The caller holds a lock that covers `target`.
pub(super) fn file(target: &Path, make: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let partial = partial(target);
    let _ = fs::remove_file(&partial);
    let result = make(&partial).and_then(|()| Ok(rename(&partial, target)?));
    if result.is_err() {
        let _ = fs::remove_file(&partial);
    }
    result
}

/// The temporary name of a file.
pub(super) fn partial(target: &Path) -> PathBuf {
    target.with_extension("partial")
}

pub(super) fn folder(
    parent: &Path,
    key: &str,
    hashes: &HashCache,
    make: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    ensure!(
        name::is_plain(key),
        "{key:?} can't name a folder: use letters, digits, '.', '_' and '-'"
    );
    let target = parent.join(key);
    let seal = Seal::of_folder(&target);
    if seal.holds(hashes) {
        return Ok(target);
    }
    let _lock = lock(&parent.join(format!(".{key}.lock")), key)?;
    // The process that held the lock may have made it meanwhile.
    if seal.holds(hashes) {
        return Ok(target);
    }
    let partial = parent.join(format!(".{key}.partial"));
    let unwritable = || format!("can't write '{}'", target.display());
    let _ = fs::remove_dir_all(&partial);
    fs::create_dir(&partial).with_context(unwritable)?;
    let names =
        make(&partial).and_then(|()| move_files(&partial, &target).with_context(unwritable));
    let _ = fs::remove_dir_all(&partial);
    seal.write(&names?, hashes).map(|()| target)
}

/// Gives their names. A damaged folder is not replaced whole, as it may hold the user's files too.
fn move_files(partial: &Path, target: &Path) -> io::Result<Vec<String>> {
    let name = |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().display().to_string());
    let names = fs::read_dir(partial)?.map(name).collect::<io::Result<Vec<_>>>()?;
    if target.is_dir() {
        names.iter().try_for_each(|name| rename(&partial.join(name), &target.join(name)))?;
    } else {
        rename(partial, target)?;
    }
    Ok(names)
}

/// Syncs first, or a power cut could leave the right names and sizes over the wrong contents.
fn rename(partial: &Path, target: &Path) -> io::Result<()> {
    sync(partial)?;
    fs::rename(partial, target)
}

fn sync(path: &Path) -> io::Result<()> {
    let kind = fs::symlink_metadata(path)?.file_type();
    if kind.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| sync(&entry?.path()))
    } else if kind.is_file() {
        File::options().write(true).open(path)?.sync_all()
    } else {
        Ok(())
    }
}
