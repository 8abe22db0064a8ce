//! Gets the files that a name stands for.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::original::Shelf;
use super::seal::Seal;
use super::{Store, publish};
use crate::catalog::CatalogEntry;
use crate::gguf::Shards;
use crate::projector::ProjectorHeader;
use crate::quant::is_full_precision;
use crate::shape::Shape;
use crate::source::{Recipe, already_quantised};
use crate::{Quant, Quantizer, convert, gguf, hash, progress, synthetic};

impl Store {
    pub(super) fn download(&self, repo: &str, file: &str) -> Result<Shards> {
        let download = || {
            let path = self.hub.download_gguf(repo, file);
            gguf::open_shards(&path.with_context(|| format!("can't download {repo}"))?)
        };
        let shards = self.hub.cached_gguf(repo, file).map_or_else(download, Ok)?;
        shards.paths().iter().try_for_each(|path| self.check_download(path))?;
        Ok(shards)
    }

    /// What [`build`](Self::build) would download.
    pub(super) fn download_for(&self, recipe: &Recipe) -> Result<()> {
        let shelf = self.shelf(recipe)?;
        let has = |quant| self.sound(&shelf.path(quant), quant).is_some();
        if has(recipe.quant) || (recipe.original.is_checkpoint() && has(Quant::F16)) {
            return Ok(());
        }
        self.obtain(recipe).map(drop)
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

    pub(super) fn build(&self, recipe: &Recipe, quantizer: &dyn Quantizer) -> Result<Shards> {
        let (Recipe { name, quant, .. }, shelf) = (recipe, self.shelf(recipe)?);
        let (quant, target) = (*quant, shelf.path(*quant));
        if let Some(shards) = self.sound(&target, quant) {
            return Ok(shards);
        }
        let _lock = publish::lock(&target.with_file_name(".lock"), name)?;
        let original = if recipe.original.is_checkpoint() {
            self.convert(recipe, &shelf)?
        } else {
            gguf::open_shards(&self.obtain(recipe)?[0])?
        };
        let own = original.header.quant();
        if own == quant.name() {
            return Ok(original);
        }
        ensure!(is_full_precision(&own), already_quantised(name, &own, quant));
        // The process that held the lock may have made it meanwhile.
        if self.sound(&target, quant).is_none() {
            let _step = progress::waiting(format!("Quantising {name} to {quant}"));
            self.write(&target, quant, |partial| {
                quantizer.quantize(original.first(), partial, quant)?;
                self.check_unchanged(recipe, &shelf)
            })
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
            let snapshot = self.snapshot(&entry.repo, &convert::PROJECTOR_FILES)?;
            self.publish(&target, |partial| {
                convert::to_projector(entry, &snapshot, partial).and_then(|()| check(partial))
            })
            .with_context(|| {
                format!("can't convert {name}'s projector from '{}'", snapshot.display())
            })?;
        }
        Ok(target)
    }

    /// The caller holds the shelf's lock.
    fn convert(&self, recipe: &Recipe, shelf: &Shelf) -> Result<Shards> {
        let f16 = shelf.path(Quant::F16);
        if self.sound(&f16, Quant::F16).is_none() {
            let folder = self.obtain(recipe)?[0].with_file_name("");
            self.write(&f16, Quant::F16, |partial| {
                convert::to_f16(recipe, &folder, partial)?;
                self.check_unchanged(recipe, shelf)
            })
            .with_context(|| {
                format!("can't convert {} from '{}'", recipe.name, folder.display())
            })?;
        }
        check(&f16, Quant::F16)
    }

    /// A training run may save again at any time, and its new weights must not pass for the old.
    fn check_unchanged(&self, recipe: &Recipe, shelf: &Shelf) -> Result<()> {
        ensure!(
            self.shelf(recipe)? == *shelf,
            "it changed while being read: wait until it is fully written"
        );
        Ok(())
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

pub(super) fn check(path: &Path, quant: Quant) -> Result<Shards> {
    let shards = gguf::open_shards(path)?;
    let found = shards.header.quant();
    ensure!(found == quant.name(), "'{}' holds {found}, not {quant}", path.display());
    Ok(shards)
}
