//! Gets the files that a name stands for.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::seal::Seal;
use super::{Store, publish};
use crate::catalog::CatalogEntry;
use crate::gguf::Shards;
use crate::projector::ProjectorHeader;
use crate::shape::Shape;
use crate::{Quant, Quantizer, convert, gguf, hash, progress, synthetic};

impl Store {
    /// Goes by the header alone, so that nothing is hashed.
    pub(super) fn holds(&self, entry: &CatalogEntry, quant: Quant) -> bool {
        match entry.files.get(&quant) {
            Some(file) => self.hub.cached_gguf(&entry.repo, file).is_some(),
            None => check(&self.path(entry, quant), quant).is_ok(),
        }
    }

    pub(super) fn download(&self, repo: &str, file: &str) -> Result<Shards> {
        let download = || {
            let path = self.hub.download_gguf(repo, file);
            gguf::open_shards(&path.with_context(|| format!("can't download {repo}"))?)
        };
        let shards = self.hub.cached_gguf(repo, file).map_or_else(download, Ok)?;
        shards.paths().iter().try_for_each(|path| self.check_download(path))?;
        Ok(shards)
    }

    pub(super) fn download_chosen(&self, repo: &str, quant: Option<&str>) -> Result<Shards> {
        let file =
            self.hub.choose_gguf(repo, quant).with_context(|| format!("model 'hf:{repo}'"))?;
        self.download(repo, &file)
    }

    /// What [`build`](Self::build) would download.
    pub(super) fn download_for(&self, entry: &CatalogEntry, quant: Quant) -> Result<()> {
        let has = |quant| self.sound(&self.path(entry, quant), quant).is_some();
        match (entry.files.get(&quant), entry.unquantised()) {
            (Some(file), _) => self.download(&entry.repo, file).map(drop),
            _ if has(quant) => Ok(()),
            (_, Some(file)) => self.download(&entry.repo, file).map(drop),
            _ if has(Quant::F16) => Ok(()),
            _ => self.snapshot(entry, &convert::FILES).map(drop),
        }
    }

    /// The hub's cache names a large file after its hash. Other programs share it, so a damaged file
    /// is left for the user to delete.
    pub(super) fn check_download(&self, path: &Path) -> Result<()> {
        let blob = path.canonicalize().unwrap_or_default();
        let name = blob.file_name().unwrap_or_default().to_string_lossy();
        ensure!(
            !hash::is_sha256(&name) || self.sha256(path)?.eq_ignore_ascii_case(&name),
            "the download '{}' no longer has the hub's SHA-256: delete '{}' to fetch it again",
            path.file_name().unwrap_or_default().display(),
            blob.display()
        );
        Ok(())
    }

    pub(super) fn build(
        &self,
        entry: &CatalogEntry,
        quant: Quant,
        quantizer: &dyn Quantizer,
    ) -> Result<Shards> {
        if let Some(file) = entry.files.get(&quant) {
            return self.download(&entry.repo, file);
        }
        let (name, target) = (&entry.name, self.path(entry, quant));
        if let Some(shards) = self.sound(&target, quant) {
            return Ok(shards);
        }
        let _lock = publish::lock(&target.with_file_name(".lock"), name)?;
        let source = match entry.unquantised() {
            Some(file) => self.download(&entry.repo, file)?.first().to_owned(),
            None => self.convert(entry)?,
        };
        // It may be that very file, or the process that held the lock may have made it meanwhile.
        if self.sound(&target, quant).is_none() {
            let _step = progress::waiting(format!("Quantising {name} to {quant}"));
            self.write(&target, quant, |partial| quantizer.quantize(&source, partial, quant))
                .with_context(|| format!("can't quantise {name} to {quant}"))?;
        }
        check(&target, quant)
    }

    pub(super) fn generate(&self, name: &str, shape: &Shape, quant: Quant) -> Result<Shards> {
        let target = self.synthetic_path(name, shape, quant);
        if let Some(shards) = self.sound(&target, quant) {
            return Ok(shards);
        }
        let _lock = publish::lock(&target.with_file_name(".synthetic.lock"), name)?;
        if self.sound(&target, quant).is_none() {
            let step = format!("Generating synthetic {name} in {quant}");
            let bar = progress::bytes(step, synthetic::bytes(shape, quant));
            self.write(&target, quant, |partial| {
                synthetic::write(partial, shape, quant, |bytes| bar.inc(bytes))
            })
            .with_context(|| format!("can't generate {name}"))?;
        }
        check(&target, quant)
    }

    pub(super) fn synthetic_path(&self, name: &str, shape: &Shape, quant: Quant) -> PathBuf {
        // A user can change a model's shape.
        let recipe = hash::short(format!("{} {shape:?}", synthetic::SEED).as_bytes());
        self.folder.join(name).join(format!("{name}-{quant}-synthetic-{recipe}.gguf"))
    }

    pub(super) fn path(&self, entry: &CatalogEntry, quant: Quant) -> PathBuf {
        self.folder.join(entry.folder()).join(format!("{}-{quant}.gguf", entry.name))
    }

    pub(super) fn projector_path(&self, entry: &CatalogEntry) -> PathBuf {
        self.folder.join(entry.folder()).join(format!("mmproj-{}-f16.gguf", entry.name))
    }

    pub(super) fn convert_projector(&self, entry: &CatalogEntry) -> Result<PathBuf> {
        let (name, target) = (&entry.name, self.projector_path(entry));
        let check = |path: &Path| ProjectorHeader::open(path).map(drop);
        let is_sound = || check(&target).is_ok() && self.is_unaltered(&target);
        if is_sound() {
            return Ok(target);
        }
        let _lock = publish::lock(&target.with_file_name(".lock"), name)?;
        if !is_sound() {
            let snapshot = self.snapshot(entry, &convert::PROJECTOR_FILES)?;
            self.publish(&target, |partial| {
                convert::to_projector(entry, &snapshot, partial).and_then(|()| check(partial))
            })
            .with_context(|| {
                format!("can't convert {name}'s projector from '{}'", snapshot.display())
            })?;
        }
        Ok(target)
    }

    fn snapshot(
        &self,
        CatalogEntry { repo, .. }: &CatalogEntry,
        files: &[&str],
    ) -> Result<PathBuf> {
        let snapshot = self.hub.fetch(repo, files);
        let snapshot = snapshot.with_context(|| format!("can't download {repo}"))?;
        files.iter().try_for_each(|file| self.check_download(&snapshot.join(file)))?;
        Ok(snapshot)
    }

    /// The caller holds the entry's lock.
    fn convert(&self, entry: &CatalogEntry) -> Result<PathBuf> {
        let f16 = self.path(entry, Quant::F16);
        if self.sound(&f16, Quant::F16).is_none() {
            let snapshot = self.snapshot(entry, &convert::FILES)?;
            self.write(&f16, Quant::F16, |partial| convert::to_f16(entry, &snapshot, partial))
                .with_context(|| {
                    format!("can't convert {} from '{}'", entry.name, snapshot.display())
                })?;
        }
        Ok(f16)
    }

    /// `None` if the file is missing or damaged, and so has to be made.
    fn sound(&self, path: &Path, quant: Quant) -> Option<Shards> {
        check(path, quant).ok().filter(|_| self.is_unaltered(path))
    }

    /// A file from before seals is taken as it is, since making it again may need the network.
    fn is_unaltered(&self, file: &Path) -> bool {
        let seal = Seal::of_file(file);
        if seal.exists() {
            return seal.holds(&self.hashes());
        }
        // The home may be read-only.
        let _ = self.seal(file);
        true
    }

    fn seal(&self, file: &Path) -> Result<()> {
        let name = file.file_name().unwrap_or_default().display().to_string();
        Seal::of_file(file).write(&[name], &self.hashes())
    }

    fn publish(&self, target: &Path, make: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        publish::file(target, make).and_then(|()| self.seal(target))
    }

    fn write(
        &self,
        target: &Path,
        quant: Quant,
        make: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<()> {
        self.publish(target, |partial| make(partial).and_then(|()| check(partial, quant).map(drop)))
    }
}

fn check(path: &Path, quant: Quant) -> Result<Shards> {
    let shards = gguf::open_shards(path)?;
    let found = shards.header.quant();
    ensure!(found == quant.name(), "'{}' holds {found}, not {quant}", path.display());
    Ok(shards)
}
