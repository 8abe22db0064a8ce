//! Gets the files that a name stands for.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Store, publish};
use crate::catalog::Entry;
use crate::gguf::Shards;
use crate::hub::Hub;
use crate::projector::ProjectorHeader;
use crate::shape::Shape;
use crate::{Quant, Quantizer, convert, gguf, hash, progress, synthetic};

impl Store {
    /// A damaged file counts as missing, and so is made again.
    pub(super) fn holds(&self, entry: &Entry, quant: Quant) -> bool {
        match entry.files.get(&quant) {
            Some(file) => Hub::new(&self.hub).cached_gguf(&entry.repo, file).is_some(),
            None => check(&self.path(entry, quant), quant).is_ok(),
        }
    }

    pub(super) fn download(&self, repo: &str, file: &str) -> Result<Shards> {
        let hub = Hub::new(&self.hub);
        if let Some(shards) = hub.cached_gguf(repo, file) {
            return Ok(shards);
        }
        let path =
            hub.download_gguf(repo, file).with_context(|| format!("can't download {repo}"))?;
        gguf::open_shards(&path)
    }

    pub(super) fn build(
        &self,
        entry: &Entry,
        quant: Quant,
        quantizer: &dyn Quantizer,
    ) -> Result<Shards> {
        if let Some(file) = entry.files.get(&quant) {
            return self.download(&entry.repo, file);
        }
        let (name, target) = (&entry.name, self.path(entry, quant));
        if let Ok(shards) = check(&target, quant) {
            return Ok(shards);
        }
        let _lock = publish::lock(&target.with_file_name(".lock"), name)?;
        let source = match entry.unquantised() {
            Some(file) => self.download(&entry.repo, file)?.first().to_owned(),
            None => self.convert(entry)?,
        };
        // It may be that very file, or the process that held the lock may have made it meanwhile.
        if !self.holds(entry, quant) {
            let _step = progress::waiting(format!("Quantising {name} to {quant}"));
            write(&target, quant, |partial| quantizer.quantize(&source, partial, quant))
                .with_context(|| format!("can't quantise {name} to {quant}"))?;
        }
        check(&target, quant)
    }

    pub(super) fn generate(&self, name: &str, shape: &Shape, quant: Quant) -> Result<Shards> {
        let target = self.synthetic_path(name, shape, quant);
        if let Ok(shards) = check(&target, quant) {
            return Ok(shards);
        }
        let _lock = publish::lock(&target.with_file_name(".synthetic.lock"), name)?;
        if check(&target, quant).is_err() {
            let step = format!("Generating synthetic {name} in {quant}");
            let bar = progress::bytes(step, synthetic::bytes(shape, quant));
            write(&target, quant, |partial| {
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

    pub(super) fn path(&self, entry: &Entry, quant: Quant) -> PathBuf {
        self.folder.join(entry.folder()).join(format!("{}-{quant}.gguf", entry.name))
    }

    pub(super) fn projector_path(&self, entry: &Entry) -> PathBuf {
        self.folder.join(entry.folder()).join(format!("mmproj-{}-f16.gguf", entry.name))
    }

    pub(super) fn convert_projector(&self, entry: &Entry) -> Result<PathBuf> {
        let (name, target) = (&entry.name, self.projector_path(entry));
        let check = |path: &Path| ProjectorHeader::open(path).map(drop);
        if check(&target).is_ok() {
            return Ok(target);
        }
        let _lock = publish::lock(&target.with_file_name(".lock"), name)?;
        if check(&target).is_err() {
            let snapshot = self.fetch(entry, &convert::PROJECTOR_FILES)?;
            publish::file(&target, |partial| {
                convert::to_projector(entry, &snapshot, partial).and_then(|()| check(partial))
            })
            .with_context(|| {
                format!("can't convert {name}'s projector from '{}'", snapshot.display())
            })?;
        }
        Ok(target)
    }

    fn fetch(&self, Entry { repo, .. }: &Entry, files: &[&str]) -> Result<PathBuf> {
        Hub::new(&self.hub).fetch(repo, files).with_context(|| format!("can't download {repo}"))
    }

    /// The caller holds the entry's lock.
    fn convert(&self, entry: &Entry) -> Result<PathBuf> {
        let f16 = self.path(entry, Quant::F16);
        if !self.holds(entry, Quant::F16) {
            let snapshot = self.fetch(entry, &convert::FILES)?;
            write(&f16, Quant::F16, |partial| convert::to_f16(entry, &snapshot, partial))
                .with_context(|| {
                    format!("can't convert {} from '{}'", entry.name, snapshot.display())
                })?;
        }
        Ok(f16)
    }
}

fn write(target: &Path, quant: Quant, make: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    publish::file(target, |partial| make(partial).and_then(|()| check(partial, quant).map(drop)))
}

fn check(path: &Path, quant: Quant) -> Result<Shards> {
    let shards = gguf::open_shards(path)?;
    let found = shards.header.quant();
    ensure!(found == quant.name(), "'{}' holds {found}, not {quant}", path.display());
    Ok(shards)
}
