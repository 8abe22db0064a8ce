//! The llama.cpp runner on this machine, which tokenizes and quantises for every engine and device.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use pocketbench_device::{Device, Limits, Session};
use pocketbench_models::{Model, ModelFile, Projector, Quant, Quantizer};
use pocketbench_protocol::{Backend, Engine, Event, Failure, Job, LoadDetails, MediaFacts, TokenId};

use crate::answers::{self, wrong_event};
use crate::cache::{Cache, Shelf};
use crate::runners::{self, Installed};

pub(crate) struct Reference<'a> {
    pub(crate) host: &'a Device,
    pub(crate) limits: Limits,
    pub(crate) cache: Cache,
}

impl Reference<'_> {
    pub(crate) fn tokenize(&self, model: &Model, texts: Vec<String>) -> Result<Vec<Vec<TokenId>>> {
        let (mut session, count) = (self.start()?, texts.len());
        // Loading a large vocabulary takes most of a second.
        let slot =
            self.cache.slot(Shelf::Tokens, &(session.engine(), &model.info.sha256, &texts))?;
        if let Some(ids) = slot.get::<Vec<_>>().filter(|ids| ids.len() == count) {
            return Ok(ids);
        }
        let model = Installed::new(self.host, &model.files)?.path();
        match session.ask(&Job::Tokenize { model, texts }, &mut || ())? {
            Event::Tokenized { ids } if ids.len() == count => {
                slot.put(&ids);
                Ok(ids)
            }
            _ => Err(wrong_event("tokenize").into()),
        }
    }

    pub(crate) fn detokenize(&self, model: &Model, ids: &[TokenId]) -> Result<String> {
        let model = Installed::new(self.host, &model.files)?.path();
        match self.ask(&Job::Detokenize { model, ids: ids.to_vec() })? {
            Event::Detokenized { text } => Ok(text),
            _ => Err(wrong_event("detokenize").into()),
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
        let hashes = [&model.info.sha256, &projector.file.sha256, &file.sha256];
        let slot = self.cache.slot(Shelf::Media, &(session.engine(), hashes))?;
        if let Some(facts) = slot.get() {
            return Ok(Ok(facts));
        }
        let path = |file| Installed::new(self.host, std::slice::from_ref(file)).map(|it| it.path());
        // Nothing is computed, so the least of each will do.
        let spec = Installed::new(self.host, &model.files)?.load_spec(&Backend::cpu(), 1, 1);
        let details = LoadDetails { projector: Some(path(&projector.file)?), ..Default::default() };
        ensure!(
            session.load(&spec, &details, &mut || ())?.details.projector,
            Failure::unsupported("the llama.cpp runner is too old for images and audio: build it again")
        );
        Ok(answers::open_media(&mut session, &path(file)?, &mut || ()).inspect(|facts| slot.put(facts)))
    }

    /// Each job gets a process of its own, so that none is left holding memory during a measurement.
    fn ask(&self, job: &Job) -> Result<Event> {
        Ok(self.start()?.ask(job, &mut || ())?)
    }

    pub(crate) fn start(&self) -> Result<Session> {
        let runner = runners::install(self.host, &Engine::reference(), &Backend::cpu())?;
        Ok(self.host.start(&runner, self.limits.clone())?)
    }
}

impl Quantizer for Reference<'_> {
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
