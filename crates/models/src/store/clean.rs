//! Removes what the store has made. The user may keep files in any of its folders, so a file goes only
//! if it has a name that the store gives, in the place where the store gives it.

use std::fs::{self, FileType};
use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context, Result};

use super::seal::{self, Seal};
use super::{DERIVED, HASHES, Store};
use crate::Quant;
use crate::catalog::{Catalog, CatalogEntry};
use crate::hash::{is_sha256, is_short};

/// What a derived folder can hold if it is from before seals, which list a folder's files.
const UNSEALED_FILES: [&str; 6] =
    ["model.onnx", "model.onnx.data", "genai_config.json", "image.png", "speech.flac", "completed"];

impl Store {
    pub fn clean(&self) -> Result<()> {
        let catalog = Catalog::built_in()?;
        for (name, _) in list(&self.folder)?.iter().filter(|(_, kind)| kind.is_dir()) {
            let folder = self.folder.join(name);
            match name.as_str() {
                DERIVED => clean_derived(&folder)?,
                HASHES => remove_own_files(&folder, is_remembered_hash)?,
                _ => clean_model(&folder, name, &catalog)?,
            }
        }
        remove_own_files(&self.folder, |_| false)
    }
}

/// Removes the files of `folder` that `is_ours` knows by name, and then the folder if it is empty.
pub fn remove_own_files(folder: &Path, is_ours: impl Fn(&str) -> bool) -> Result<()> {
    for (name, _) in list(folder)?.iter().filter(|(name, kind)| kind.is_file() && is_ours(name)) {
        remove(&folder.join(name), |path| fs::remove_file(path))?;
    }
    let _ = fs::remove_dir(folder);
    Ok(())
}

fn clean_model(folder: &Path, folder_name: &str, catalog: &Catalog) -> Result<()> {
    let users = folder_name.rsplit_once('@').filter(|(_, origin)| is_short(origin));
    let built_in = catalog.entries.iter().find(|entry| entry.name == folder_name);
    let name = users.map_or(folder_name, |(name, _)| name);
    let is_known = users.is_some() || built_in.is_some();

    // Published files are never copied here.
    let is_made = |quant: &Quant| built_in.is_none_or(|entry| !entry.files.contains_key(quant));
    let converts_projector = |entry: &CatalogEntry| {
        entry.projector.as_ref().is_some_and(|projector| projector.file.is_none())
    };
    let made = Quant::ALL.into_iter().filter(is_made).map(|quant| format!("{name}-{quant}"));
    let projector = built_in.is_none_or(converts_projector).then(|| format!("mmproj-{name}-f16"));
    let made: Vec<_> = made.chain(projector).filter(|_| is_known).collect();

    let is_synthetic = |stem: &str| {
        stem.rsplit_once("-synthetic-").is_some_and(|(model, recipe)| {
            is_short(recipe) && Quant::ALL.iter().any(|quant| model == format!("{name}-{quant}"))
        })
    };
    let is_ours = |file: &str| {
        let model = hidden(file, seal::ENDING).unwrap_or(file);
        let stem = model.strip_suffix(".gguf").or(file.strip_suffix(".partial"));
        stem.is_some_and(|stem| made.iter().any(|made| made == stem) || is_synthetic(stem))
            || file == ".synthetic.lock"
            || (file == ".lock" && is_known)
    };
    if is_known || list(folder)?.iter().any(|(file, _)| is_ours(file)) {
        remove_own_files(folder, is_ours)?;
    }
    Ok(())
}

fn clean_derived(parent: &Path) -> Result<()> {
    let is_key = |name: &str| name.split('-').nth(1).is_some_and(is_sha256);
    for (name, _) in list(parent)?.iter().filter(|(_, kind)| kind.is_dir()) {
        let folder = parent.join(name);
        if hidden(name, ".partial").is_some_and(is_key) {
            remove(&folder, |path| fs::remove_dir_all(path))?;
        } else if is_key(name) {
            let sealed = Seal::of_folder(&folder).names();
            remove_own_files(&folder, |file| {
                UNSEALED_FILES.contains(&file) || sealed.iter().any(|name| name == file)
            })?;
        }
    }
    remove_own_files(parent, |file| {
        hidden(file, ".lock").or(hidden(file, seal::ENDING)).is_some_and(is_key)
    })
}

/// Or one that a killed process was writing.
fn is_remembered_hash(file: &str) -> bool {
    match file.split('.').collect::<Vec<_>>()[..] {
        [hash] => is_sha256(hash),
        [hash, process, "partial"] => is_sha256(hash) && process.parse::<u32>().is_ok(),
        _ => false,
    }
}

/// The name in `.<name><ending>`.
fn hidden<'a>(file: &'a str, ending: &str) -> Option<&'a str> {
    file.strip_prefix('.')?.strip_suffix(ending)
}

/// Links are not followed. A name that is not UTF-8 is none of ours.
fn list(folder: &Path) -> Result<Vec<(String, FileType)>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(Vec::new());
        }
        entries => entries.with_context(|| format!("can't list '{}'", folder.display()))?,
    };
    let described = |entry: fs::DirEntry| {
        Some((entry.file_name().into_string().ok()?, entry.file_type().ok()?))
    };
    Ok(entries.flatten().filter_map(described).collect())
}

fn remove(path: &Path, how: fn(&Path) -> io::Result<()>) -> Result<()> {
    match how(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.with_context(|| format!("can't remove '{}'", path.display())),
    }
}
