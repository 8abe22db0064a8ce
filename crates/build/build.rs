//! Lists the source that an installed copy builds its runners from.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use walkdir::WalkDir;

const WORKSPACE_FILES: [&str; 4] =
    ["Cargo.toml", "Cargo.lock", ".cargo/config.toml", "scripts/install-packages.sh"];

fn main() -> Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").context("no OUT_DIR")?);
    // Paths stay relative to this package, as a build folder can outlive the checkout.
    Ok(fs::write(out.join("source.rs"), source_table(Path::new("../.."))?)?)
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

/// Rust for a slice of each file's path and contents.
fn source_table(root: &Path) -> Result<String> {
    let mut files: Vec<String> = WORKSPACE_FILES.map(String::from).into();
    let mut empty = Vec::new();
    for package in WalkDir::new(root.join("crates")).min_depth(1).max_depth(1).sort_by_file_name() {
        let package = package?;
        let name = package.file_name().to_string_lossy();
        if !package.path().join("Cargo.toml").is_file() {
            continue;
        }
        if name.starts_with("engine-") || name == "protocol" || name == "runner" {
            watch(package.path());
            files.extend(package_files(root, package.path())?);
        } else {
            // The lock file holds only while every member has its manifest, and some target.
            files.push(format!("crates/{name}/Cargo.toml"));
            empty.push(format!("crates/{name}/src/lib.rs"));
        }
    }
    let mut table = String::from("&[\n");
    for file in &files {
        watch(&root.join(file));
        let path = format!("concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/../../\", {file:?})");
        writeln!(table, "({file:?}, include_bytes!({path})),")?;
    }
    empty.iter().try_for_each(|file| writeln!(table, "({file:?}, b\"\"),"))?;
    Ok(table + "]")
}

fn package_files(root: &Path, package: &Path) -> Result<Vec<String>> {
    let entries = WalkDir::new(package).sort_by_file_name().into_iter().filter_entry(|entry| {
        let name = entry.file_name().to_string_lossy();
        !name.starts_with('.') && (entry.depth() != 1 || (name != "tests" && name != "examples"))
    });
    let mut files = Vec::new();
    for entry in entries {
        let entry = entry?;
        if entry.file_type().is_file() {
            files.push(entry.path().strip_prefix(root)?.to_string_lossy().replace('\\', "/"));
        }
    }
    Ok(files)
}
