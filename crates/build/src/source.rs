//! The runners' source, which is built in so that a copy with no checkout can compile them.
//!
//! `cargo install` can't make a fair runner: it ignores `.cargo/config.toml`, so an engine would
//! get none of this CPU's kernels, and it installs no libraries.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use walkdir::WalkDir;

use crate::Builder;

const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/source.rs"));

/// Whether `cargo install` put this program here, and so a Rust compiler can be counted on.
pub(crate) fn is_installed_by_cargo() -> bool {
    let program = std::env::current_exe().and_then(fs::canonicalize).unwrap_or_default();
    let root = program.parent().filter(|folder| folder.ends_with("bin")).and_then(Path::parent);
    let list = root.and_then(|root| fs::read_to_string(root.join(".crates.toml")).ok());
    list.is_some_and(|list| list.contains("\"pocketbench "))
}

/// The source, written out under a home folder.
pub struct BuiltInSource {
    folder: PathBuf,
}

impl BuiltInSource {
    pub fn unpack(home: &Path) -> Result<Self> {
        let folder = home.join("source");
        unpack(&folder, FILES)
            .with_context(|| format!("can't write the runners' source to {}", folder.display()))?;
        Ok(Self { folder })
    }

    pub fn builder(&self) -> Result<Builder> {
        Builder::new(&self.folder)
    }

    /// Checks for the system's packages that these engines and backends need, and installs nothing.
    /// Where the script can't run, the compilers say what they lack.
    pub fn check_packages<'a>(
        &self,
        for_android: bool,
        names: impl IntoIterator<Item = &'a str>,
    ) -> Result<()> {
        if cfg!(windows) {
            return Ok(());
        }
        let mut script = Command::new("bash");
        script.arg(self.folder.join("scripts/install-packages.sh"));
        script.arg(if for_android { "android" } else { "build" }).args(names);
        let Ok(output) = script.env("POCKETBENCH_NO_INSTALL", "1").stdin(Stdio::null()).output()
        else {
            return Ok(());
        };
        let said = String::from_utf8_lossy(&output.stderr);
        match said.lines().find_map(|line| line.strip_prefix("error: ")) {
            Some(remedy) => bail!("{remedy}"),
            None => Ok(()),
        }
    }
}

/// A file that is already right keeps its time, so that Cargo compiles only what an upgrade changed.
fn unpack(folder: &Path, files: &[(&str, &[u8])]) -> Result<()> {
    fs::create_dir_all(folder)?;
    // Files here are overwritten and removed, so the folder must be one that we made.
    let is_empty = folder.read_dir()?.next().is_none();
    if !is_empty && !folder.join(".lock").exists() {
        bail!("it holds other files: move them, or set POCKETBENCH_HOME to another folder");
    }
    let lock = File::create(folder.join(".lock"))?;
    // Some network file systems have no locks, and only two copies at once need one.
    let _ = lock.lock();
    let mut wanted = HashSet::new();
    for (name, contents) in files {
        let path = folder.join(name);
        if !fs::read(&path).is_ok_and(|old| old == *contents) {
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            fs::write(&path, contents)?;
        }
        wanted.insert(path);
    }
    for entry in WalkDir::new(folder.join("crates")).contents_first(true) {
        let entry = entry?;
        if entry.file_type().is_dir() {
            // Cargo takes each folder for a package. One that holds anything stays.
            let _ = fs::remove_dir(entry.path());
        } else if !wanted.contains(entry.path()) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use itertools::Itertools;

    use super::*;

    #[test]
    fn an_upgrade_rewrites_what_changed_drops_what_went_and_keeps_the_build() {
        let root = tempfile::tempdir().unwrap();
        let path = |name: &str| root.path().join(name);
        let (same, changed) = ("crates/a/same.rs", "crates/a/changed.rs");
        unpack(root.path(), &[(same, b"1"), (changed, b"1"), ("crates/gone/Cargo.toml", b"1")])
            .unwrap();
        let file = File::options().write(true).open(path(same)).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        fs::create_dir(path("target")).unwrap();

        unpack(root.path(), &[(same, b"1"), (changed, b"2")]).unwrap();
        assert_eq!(fs::metadata(path(same)).unwrap().modified().unwrap(), SystemTime::UNIX_EPOCH);
        assert_eq!(fs::read(path(changed)).unwrap(), b"2");
        assert!(!path("crates/gone").exists());
        assert!(path("target").exists());
    }

    #[test]
    fn a_users_own_folder_of_that_name_is_left_alone() {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("Cargo.toml"), "mine").unwrap();
        assert!(unpack(root.path(), &[("Cargo.toml", b"ours")]).is_err());
        assert_eq!(fs::read(root.path().join("Cargo.toml")).unwrap(), b"mine");
    }

    #[test]
    fn the_source_is_a_workspace_that_cargo_accepts_with_its_lock_file() {
        let root = tempfile::tempdir().unwrap();
        unpack(root.path(), FILES).unwrap();

        let mut tree = Command::new(env!("CARGO"));
        tree.args(["tree", "--locked", "--offline", "--depth", "0", "-p", "pocketbench-runner"]);
        let output = tree.current_dir(root.path()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        assert_eq!(
            Builder::new(root.path()).unwrap().engines().unwrap(),
            Vec::from_iter(pocketbench_manifest::engines().cloned().sorted())
        );
    }
}
