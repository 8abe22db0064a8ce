//! Gathers a built runner, and every library that it needs, where it will be found.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use log::warn;
use pocketbench_device::lookup::library_list;
use tempfile::TempDir;

use crate::cargo::Built;
use crate::contents::Contents;
use crate::toolchain::Toolchain;

pub(crate) fn for_host(executable: &Path, destination: &Path) -> Result<()> {
    if destination.canonicalize().ok() == Some(executable.canonicalize()?) {
        return Ok(());
    }
    // A running program can be renamed over, but not written to.
    let scratch = scratch_beside(destination)?;
    let copy = scratch.path().join("runner");
    fs::copy(executable, &copy)?;
    Ok(fs::rename(copy, destination)?)
}

/// Copies prebuilt libraries to a host runner's folder, and lists them as that runner's.
pub(crate) fn beside_host_runner(libraries: &[PathBuf], runner: &Path) -> Result<()> {
    let mut names = String::new();
    for library in libraries {
        let name = library.file_name().unwrap_or_default();
        for_host(library, &runner.with_file_name(name))?;
        names += &format!("{}\n", name.display());
    }
    let list = library_list(runner);
    if !names.is_empty() || list.exists() {
        fs::write(list, names)?;
    }
    Ok(())
}

pub(crate) fn for_device(
    built: &Built,
    prebuilt: &[PathBuf],
    toolchain: &Toolchain,
    destination: &Path,
) -> Result<()> {
    let contents = Contents::gather(built, prebuilt, &toolchain.runtime_folders)?;
    if let Some(system) = &toolchain.android_libraries {
        for warning in contents.check_for_android(system, &toolchain.vendor_libraries)? {
            warn!("{warning}");
        }
    }
    replace(destination, |folder| {
        for file in contents.0.values() {
            let copy = copy_into(folder, &file.path)?;
            if let Some(strip) = toolchain.strip.as_ref().filter(|_| file.may_be_stripped()) {
                let status = Command::new(strip).arg("--strip-debug").arg(&copy).status();
                let stripped = status.is_ok_and(|status| status.success());
                ensure!(stripped, "{} failed on {}", strip.display(), file.path.display());
            }
        }
        Ok(())
    })
}

/// For this machine, whose own loader finds whatever else they need.
pub(crate) fn as_they_are<'a>(
    mut files: impl Iterator<Item = &'a PathBuf>,
    destination: &Path,
) -> Result<()> {
    replace(destination, |folder| files.try_for_each(|path| copy_into(folder, path).map(drop)))
}

fn copy_into(folder: &Path, path: &Path) -> Result<PathBuf> {
    let copy = folder.join(path.file_name().unwrap_or_default());
    fs::copy(path, &copy).with_context(|| format!("cannot copy {}", path.display()))?;
    pocketbench_device::make_executable(&copy)?;
    Ok(copy)
}

fn replace(destination: &Path, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let scratch = scratch_beside(destination)?;
    let folder = scratch.path().join("new");
    fs::create_dir(&folder)?;
    fill(&folder)?;
    // The folder is replaced whole, so that no library of an earlier build stays to be loaded.
    if destination.exists() {
        fs::rename(destination, scratch.path().join("old"))?;
    }
    Ok(fs::rename(folder, destination)?)
}

fn scratch_beside(destination: &Path) -> Result<TempDir> {
    let parent = destination.parent().context("it has no folder")?;
    fs::create_dir_all(parent)?;
    Ok(TempDir::new_in(parent)?)
}
