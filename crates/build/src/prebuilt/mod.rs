//! Libraries that an engine takes ready-made from their publisher's package.

mod client;
#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::io::{self, Cursor};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use log::{info, warn};
use pocketbench_device::hash_parts;
use pocketbench_device::lookup::files_in;
use pocketbench_device::sdk::path_variable;
use pocketbench_manifest::Library;
use pocketbench_protocol::Backend;
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use zip::ZipArchive;

/// An archive is held in memory, so that what is unpacked is what was checked.
const ARCHIVE_BYTES: u64 = 2 << 30;

/// Those of the `declared` libraries that are for `triple`, as files in `cache`.
pub(crate) fn fetch(
    declared: &[Library],
    triple: &str,
    backend: Option<&Backend>,
    cache: &Path,
) -> Result<Vec<PathBuf>> {
    let libraries = select(declared, triple, backend);
    if libraries.is_empty() {
        if !declared.is_empty() {
            let file = pocketbench_manifest::FILE;
            warn!("the engine's {file} has no library for {triple}: supply your own");
        }
        return Ok(Vec::new());
    }
    let scratch = (fs::create_dir_all(cache).and_then(|()| TempDir::new_in(cache)))
        .with_context(|| format!("cannot write in {}", cache.display()))?;
    let fetch = |library: &Library| {
        let Library { name, package, version, .. } = library;
        let is_plain = Path::new(name).file_name() == Some(name.as_ref());
        ensure!(is_plain, "the name {name:?} must be a file's, with no folder");
        cached(library, cache, || archive(library, scratch.path()))
            .with_context(|| format!("cannot get {name} from {package} {version}"))
    };
    libraries.into_iter().map(fetch).collect()
}

fn select<'a>(
    declared: &'a [Library],
    triple: &str,
    backend: Option<&Backend>,
) -> Vec<&'a Library> {
    let for_target = declared.iter().filter(|library| library.target == triple);
    let (mut shared, mut own): (Vec<_>, Vec<_>) =
        for_target.partition(|library| library.backend.is_none());
    own.retain(|library| library.backend.as_ref() == backend);
    shared.retain(|library| own.iter().all(|other| other.name != library.name));
    shared.into_iter().chain(own).collect()
}

/// `archive` is called only if the library is not in the cache. The library
/// gets its place there once it is checked and whole.
fn cached(
    library: &Library,
    cache: &Path,
    archive: impl FnOnce() -> Result<PathBuf>,
) -> Result<PathBuf> {
    let folder = cache.join(hash_parts([library.sha256.as_bytes(), library.member.as_bytes()]));
    let path = folder.join(&library.name);
    if path.is_file() {
        return Ok(path);
    }
    let (archive, scratch) = (archive()?, TempDir::new_in(cache)?);
    let partial = scratch.path().join("library");
    extract(library, &archive, &partial)?;
    fs::create_dir_all(folder)?;
    fs::rename(partial, &path)?;
    Ok(path)
}

/// Many libraries may come from one archive, which stays in `scratch` for the next.
fn archive(library: &Library, scratch: &Path) -> Result<PathBuf> {
    let variable = &library.variable;
    let Some(given) = path_variable(variable) else {
        let folder = scratch.join(hash_parts([library.sha256.as_bytes()]));
        fs::create_dir_all(&folder)?;
        if let Some(archive) = files_in(&folder)?.pop() {
            return Ok(archive);
        }
        info!("Fetching {} {} for {}", library.package, library.version, library.target);
        return (client::download(&library.client, &library.package, &library.version, &folder))
            .map_err(|error| anyhow!("{error:#}, or set {variable} to its archive"));
    };
    let shown = given.display();
    ensure!(given.is_file(), "{variable} is {shown}, which is not a file: correct or unset it");
    Ok(given)
}

fn extract(library: &Library, archive: &Path, destination: &Path) -> Result<()> {
    let Library { sha256: expected, member, target, variable, .. } = library;
    let name = archive.file_name().unwrap_or_default().display();
    let bytes = pocketbench_files::read_file(archive, ARCHIVE_BYTES)
        .with_context(|| format!("cannot read {name}"))?;
    let found = hex::encode(Sha256::digest(&bytes));
    ensure!(
        found.eq_ignore_ascii_case(expected),
        "{name} has the SHA-256 {found}, not {expected}: set {variable} to the publisher's own \
             archive of this version for {target}"
    );
    let mut zip =
        ZipArchive::new(Cursor::new(bytes)).with_context(|| format!("{name} is not a zip file"))?;
    let mut entry = zip.by_name(member).with_context(|| format!("{name} holds no {member}"))?;
    let mut file = File::create(destination)?;
    io::copy(&mut entry, &mut file).with_context(|| format!("cannot unpack {member}"))?;
    Ok(file.sync_all()?)
}
