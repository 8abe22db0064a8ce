//! This machine: its models and caches, and its reference runner, which tokenizes and quantises for
//! every engine and device.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use pocketbench_device::{Device, RunnerFiles, Session, Stop, WorkLimits};
use pocketbench_models::{Model, ModelFile, Projector, Quant, Quantizer, Store};
use pocketbench_protocol::{
    Backend, Event, Failure, Inspection, Job, LoadSpec, MediaFacts, TokenId,
};

use crate::answers::{self, wrong_event};
use crate::{Cache, CacheKind, home, interrupt};

/// Long enough for a slow engine to read a long prompt on a slow phone.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

pub struct Host {
    pub home: PathBuf,
    pub device: Device,
    pub store: Store,
    pub cache: Cache,
    pub(crate) limits: WorkLimits,
}

impl Host {
    /// `timeout` is for every runner of this command.
    pub fn open(timeout: Duration) -> Result<Arc<Self>> {
        let home = home::find()?;
        let (device, store, cache) =
            (Device::host(&home)?, Store::new(home.clone()), Cache::new(&home));
        Ok(Arc::new(Self { home, device, store, cache, limits: interrupt::limits(timeout) }))
    }

    /// The same, with its models in another folder.
    pub(crate) fn at(&self, home: PathBuf) -> Self {
        Self {
            store: Store::new(home.clone()),
            home,
            device: self.device.clone(),
            cache: self.cache.clone(),
            limits: self.limits.clone(),
        }
    }

    /// Puts files that belong together on `device`, and gives their paths there.
    pub(crate) fn install(&self, device: &Device, files: &[ModelFile]) -> Result<Vec<String>> {
        // A push checks what it sends.
        if device.serial().is_none() {
            self.check_unchanged(files)?;
        }
        device.install_model(&pairs(files))
    }

    /// Tokens, logits and derived models are kept under a file's hash, which may be minutes old.
    pub(crate) fn check_unchanged(&self, files: &[ModelFile]) -> Result<()> {
        for ModelFile { path, sha256 } in files {
            ensure!(
                self.store.sha256(path)? == *sha256,
                "{} has changed since it was read: run again",
                path.display()
            );
        }
        Ok(())
    }

    /// For the reference runner.
    pub(crate) fn load_spec(&self, model: &Model, threads: u32, context: u32) -> Result<LoadSpec> {
        Ok(LoadSpec::new(
            &self.install(&self.device, &model.files)?,
            Backend::cpu(),
            threads,
            context,
        ))
    }

    fn path_of(&self, files: &[ModelFile]) -> Result<String> {
        self.install(&self.device, files)?.into_iter().next().context("the model has no file")
    }

    pub(crate) fn tokenize(&self, model: &Model, texts: Vec<String>) -> Result<Vec<Vec<TokenId>>> {
        let (mut session, count) = (self.start_for(model)?, texts.len());
        // Loading a large vocabulary takes most of a second.
        let slot =
            self.cache.slot(CacheKind::Tokens, &(session.engine(), &model.info.sha256, &texts))?;
        if let Some(ids) = slot.get::<Vec<_>>().filter(|ids| ids.len() == count) {
            return Ok(ids);
        }
        let model = self.path_of(&model.files)?;
        match session.ask(&Job::Tokenize { model, texts })? {
            Event::Tokenized { ids } if ids.len() == count => {
                slot.put(&ids);
                Ok(ids)
            }
            _ => Err(wrong_event("tokenize").into()),
        }
    }

    /// Each as an answer, or else `verbatim`.
    pub(crate) fn detokenize(
        &self,
        model: &Model,
        answers: &[&[TokenId]],
        verbatim: bool,
    ) -> Result<Vec<String>> {
        let (mut session, model) = (self.start_for(model)?, self.path_of(&model.files)?);
        let text = |ids: &&[TokenId]| match session.ask(&Job::Detokenize {
            model: model.clone(),
            ids: ids.to_vec(),
            verbatim,
        })? {
            Event::Detokenized { text } => Ok(text),
            _ => Err(wrong_event("detokenize").into()),
        };
        answers.iter().map(text).collect()
    }

    pub(crate) fn inspect(&self, model: &Model) -> Result<Inspection> {
        let job = Job::Inspect { model: self.path_of(&model.files)? };
        match self.start_for(model)?.ask(&job)? {
            Event::Inspected(found) => Ok(found),
            _ => Err(wrong_event("inspect").into()),
        }
    }

    /// What `model` makes of an image or a recording. The inner error is that of opening the file.
    pub(crate) fn open_media(
        &self,
        model: &Model,
        projector: &Projector,
        file: &ModelFile,
    ) -> Result<Result<MediaFacts, Failure>> {
        let mut session = self.start()?;
        let hashes = (&model.info.sha256, &projector.file.sha256, &file.sha256);
        let slot = self.cache.slot(CacheKind::Media, &(session.engine(), hashes))?;
        if let Some(facts) = slot.get() {
            return Ok(Ok(facts));
        }
        let path = |file| self.path_of(std::slice::from_ref(file));
        // Nothing is computed, so the least of each will do.
        let spec =
            LoadSpec { projector: Some(path(&projector.file)?), ..self.load_spec(model, 1, 1)? };
        ensure!(
            matches!(session.ask(&Job::Load(spec))?, Event::Loaded(loaded) if loaded.projector),
            Failure::unsupported(
                "the llama.cpp runner is too old for images and audio: build it again"
            )
        );
        Stop::apart(
            answers::open_media(&mut session, &path(file)?).inspect(|facts| slot.put(facts)),
        )
    }

    /// Each job gets a process of its own, so that none is left holding memory during a measurement.
    fn ask(&self, job: &Job) -> Result<Event> {
        Ok(self.start()?.ask(job)?)
    }

    pub fn start(&self) -> Result<Session> {
        self.start_runner(
            &self.device.find_runner(pocketbench_manifest::reference(), &Backend::cpu())?,
        )
    }

    /// The runner that reads the model's format.
    pub(crate) fn reader_of(&self, model: &Model) -> Result<RunnerFiles> {
        let engine = pocketbench_manifest::default_for(&model.info.format);
        let engine = engine.context("no runner on this machine reads the model's format")?;
        self.device.find_runner(engine, &Backend::cpu())
    }

    fn start_for(&self, model: &Model) -> Result<Session> {
        self.start_runner(&self.reader_of(model)?)
    }

    fn start_runner(&self, files: &RunnerFiles) -> Result<Session> {
        Ok(self.device.start(&self.device.install_runner(files)?, self.limits.clone())?)
    }
}

impl Quantizer for Host {
    fn quantize(&self, source: &Path, target: &Path, quant: Quant) -> Result<()> {
        let text = |path: &Path| {
            path.to_str().map(String::from).with_context(|| {
                format!("{} is not UTF-8: set POCKETBENCH_HOME to a folder that is", path.display())
            })
        };
        let (source, target, quant) = (text(source)?, text(target)?, quant.to_string());
        match self.ask(&Job::Quantize { source, target, quant })? {
            Event::Quantized => Ok(()),
            _ => Err(wrong_event("quantize").into()),
        }
    }
}

pub(crate) fn pairs(files: &[ModelFile]) -> Vec<(&Path, &str)> {
    files.iter().map(|file| (file.path.as_path(), file.sha256.as_str())).collect()
}
