//! A model as the user named it, and the form of it that each engine runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use pocketbench_external::Bundle;
use pocketbench_models::{
    Forecast, HubFile, Model, Projector, ProjectorSource, Source, Store, is_checkpoint,
};
use pocketbench_onnx::Export;
use pocketbench_protocol::{Engine, EngineInfo, Failure, Generated, ModelFormat, TokenId};
use pocketbench_results::MemoryNeed;

use crate::own_format::{self, OwnFile};
use crate::{Declared, Host};

/// In place of a draft model: whatever multi-token prediction the model comes with.
const MTP: &str = "mtp";

/// A name that has passed the quick checks.
#[derive(Clone)]
pub enum ModelSource {
    Gguf(Source),
    Onnx(PathBuf, Arc<Export>),
    OnnxOnHub(HubFile),
    Own(OwnFile),
    /// Any of the last three.
    Declared(Box<Self>, Box<Declared>),
}

/// Found, and perhaps not yet downloaded.
#[derive(Clone, PartialEq)]
pub struct ModelRequest {
    pub source: ModelSource,
    /// Only if it is to be given media.
    pub projector: Option<ProjectorSource>,
}

pub struct PreparedModel {
    pub model: Model,
    /// What a file in an engine's own format is declared to be. Its tokenizer and template serve.
    pub(crate) known: Option<Model>,
    /// What the file's own engine puts before every text, which `known`'s tokenizer may not.
    start_token: Option<TokenId>,
    /// An export brings its own tokenizer; any other is read by a runner.
    export: Option<Arc<Export>>,
    pub(crate) projector: Option<Projector>,
}

impl PartialEq for ModelSource {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Onnx(own, _), Self::Onnx(other, _)) => own == other,
            (Self::OnnxOnHub(own), Self::OnnxOnHub(other)) => own == other,
            (Self::Own(own), Self::Own(other)) => own == other,
            (Self::Declared(own, model), Self::Declared(other, same)) => {
                (own, model) == (other, same)
            }
            _ => self.gguf().is_some() && self.gguf() == other.gguf(),
        }
    }
}

impl ModelSource {
    pub fn resolve(store: &Store, name: &str, synthetic: bool) -> Result<Self> {
        let (name, declared) = if synthetic { (name, None) } else { Declared::split(store, name)? };
        let own = Self::resolve_plain(store, name, synthetic, declared.is_some())?;
        let Some(declared) = declared else { return Ok(own) };
        ensure!(
            own.gguf().is_none(),
            "'{name}' says itself what it is: leave out the = and what follows"
        );
        Ok(Self::Declared(own.into(), declared.into()))
    }

    fn resolve_plain(
        store: &Store,
        name: &str,
        synthetic: bool,
        is_declared: bool,
    ) -> Result<Self> {
        // A folder that happens to have a catalog model's name must not hide that model.
        let gguf = if synthetic { store.resolve_synthetic(name) } else { store.resolve(name) };
        ensure!(
            gguf.is_ok() || !Bundle::claims(Path::new(name)),
            "'{name}' is a vendor's bundle, which only its own tool reads: use `pocketbench run \
             --tool DIR`, without --synthetic"
        );
        if gguf.is_err()
            && !synthetic
            && let Some(file) = OwnFile::find(name, is_declared)?
        {
            return Ok(Self::Own(file));
        }
        if gguf.is_ok() || is_checkpoint(Path::new(name)) || !Export::claims(name) {
            return gguf.map(Self::Gguf);
        }
        ensure!(
            !synthetic,
            "--synthetic needs a catalog name, not '{name}': see `pocketbench models list`"
        );
        if let Some(graph) = Export::on_hub(name)? {
            return Ok(Self::OnnxOnHub(graph));
        }
        Ok(Self::Onnx(std::path::absolute(name)?, Arc::new(Export::open(Path::new(name))?)))
    }

    pub fn gguf(&self) -> Option<&Source> {
        if let Self::Gguf(source) = self { Some(source) } else { None }
    }

    /// The GGUF that it is, or is declared to be.
    pub fn known_as(&self) -> Option<&Source> {
        if let Self::Declared(_, declared) = self { Some(&declared.source) } else { self.gguf() }
    }

    /// That, if it has to be fetched or made.
    pub fn gguf_to_prepare(&self) -> Option<&Source> {
        self.known_as().filter(|_| self.format() != ModelFormat::Onnx)
    }

    pub fn format(&self) -> ModelFormat {
        match self {
            Self::Gguf(_) => ModelFormat::Gguf,
            Self::Onnx(..) | Self::OnnxOnHub(_) => ModelFormat::Onnx,
            Self::Own(file) => file.format.clone(),
            Self::Declared(own, _) => own.format(),
        }
    }

    /// For one that is not a GGUF, before it is read.
    pub fn described(&self) -> String {
        match self {
            Self::Own(file) => file.name(),
            Self::Declared(own, declared) => format!("{} as {}", own.described(), declared.name),
            _ => "an ONNX export".into(),
        }
    }

    /// The engine to use when none is named.
    pub fn usual_engine(&self) -> Result<&'static Engine> {
        let format = self.format();
        pocketbench_manifest::default_for(&format).with_context(|| {
            format!("no built-in engine reads .{format} files: name your runner with --engine")
        })
    }

    /// The file of one that is not a GGUF, if it is on the hub.
    pub fn on_hub(&self) -> Option<&HubFile> {
        match self {
            Self::Gguf(_) | Self::Onnx(..) => None,
            Self::OnnxOnHub(graph) => Some(graph),
            Self::Own(file) => file.on_hub(),
            Self::Declared(own, _) => own.on_hub(),
        }
    }

    /// Downloads that, with what it needs.
    pub(crate) fn fetch(&self, store: &Store) -> Result<()> {
        match self {
            Self::Gguf(_) | Self::Onnx(..) => Ok(()),
            Self::OnnxOnHub(graph) => Export::fetch(store, graph).map(drop),
            Self::Own(file) => file.fetch(store).map(drop),
            Self::Declared(own, _) => own.fetch(store),
        }
    }

    fn prepare(&self, host: &Host, known: Option<&Model>) -> Result<(Model, Option<Arc<Export>>)> {
        Ok(match self {
            Self::Gguf(source) => (host.store.prepare(source, host)?, None),
            Self::Onnx(_, export) => (export.model(&host.store)?, Some(export.clone())),
            Self::OnnxOnHub(graph) => {
                let export = Export::fetch(&host.store, graph)?;
                (export.model(&host.store)?, Some(Arc::new(export)))
            }
            Self::Own(file) => (file.model(host, known)?, None),
            Self::Declared(own, declared) => {
                let (mut model, export) = own.prepare(host, known)?;
                let mut quant = Some(model.quant).filter(|quant| !quant.is_empty());
                let mut declared = declared.clone();
                declared.parameters =
                    known.map_or(declared.parameters, |known| known.info.parameters);
                declared.apply(&mut model.name, &mut quant, &mut model.info)?;
                (Model { quant: quant.unwrap_or_default(), ..model }, export)
            }
        })
    }

    /// What `--draft NAME` is for this model. `None` is its own heads.
    pub fn drafter(&self, store: &Store, name: &str, synthetic: bool) -> Result<Option<Source>> {
        match self.gguf() {
            own if name.eq_ignore_ascii_case(MTP) => {
                own.map_or(Ok(None), |source| store.assistant_of(source))
            }
            _ if synthetic => store.resolve_synthetic(name).map(Some),
            _ => store.resolve(name).map(Some),
        }
    }
}

impl ModelRequest {
    pub fn text_only(source: ModelSource) -> Self {
        Self { source, projector: None }
    }

    /// With the projector of this name, or else its own.
    pub fn with_projector(source: ModelSource, store: &Store, name: Option<&str>) -> Result<Self> {
        let projector = match (source.gguf(), name) {
            (Some(_), Some(name)) => Some(store.resolve_projector(name)?),
            (Some(source), None) => store.projector_of(source)?,
            (None, _) => None,
        };
        Ok(Self { source, projector })
    }

    /// Downloads and converts what is missing.
    pub fn prepare(&self, host: &Host) -> Result<PreparedModel> {
        let known = self.source.gguf_to_prepare().filter(|_| self.source.gguf().is_none());
        let known = known.map(|source| host.store.prepare(source, host)).transpose()?;
        let prepared = PreparedModel::new(host, self.source.prepare(host, known.as_ref())?, known)?;
        let projector = self.projector.as_ref().map(|source| host.store.prepare_projector(source));
        Ok(PreparedModel { projector: projector.transpose()?.flatten(), ..prepared })
    }

    /// Without its projector, and only if nothing has to be downloaded, made or built. The `forecast`
    /// is of the GGUF that it has to prepare.
    pub(crate) fn at_hand(
        &self,
        host: &Host,
        forecast: Option<&Forecast>,
    ) -> Result<PreparedModel> {
        ensure!(self.source.on_hub().is_none(), "its files are on the hub");
        let gguf = forecast.map(|forecast| host.store.ready_model(forecast)).transpose()?;
        let prepared = match (&self.source, gguf) {
            (ModelSource::Gguf(_), gguf) => {
                PreparedModel::new(host, (gguf.context("it is not prepared")?, None), None)?
            }
            (source, known) => {
                PreparedModel::new(host, source.prepare(host, known.as_ref())?, known)?
            }
        };
        if prepared.export.is_none() {
            host.reader_of(prepared.tokenizer())?;
        }
        Ok(prepared)
    }
}

impl PreparedModel {
    fn new(
        host: &Host,
        (model, export): (Model, Option<Arc<Export>>),
        known: Option<Model>,
    ) -> Result<Self> {
        let start_token =
            if known.is_some() { own_format::start_token(host, &model)? } else { None };
        Ok(Self { model, known, start_token, export, projector: None })
    }

    pub(crate) fn tokenize(&self, host: &Host, texts: Vec<String>) -> Result<Vec<Vec<TokenId>>> {
        let mut all = match &self.export {
            Some(export) => export.tokenize(&texts)?,
            None => host.tokenize(self.tokenizer(), texts)?,
        };
        for ids in &mut all {
            ids.splice(..0, self.start_token.filter(|start| ids.first() != Some(start)));
        }
        Ok(all)
    }

    /// What each says, up to its first end-of-sequence token.
    pub(crate) fn texts(&self, host: &Host, answers: &[Generated]) -> Result<Vec<String>> {
        if let Some(texts) = answers.iter().map(|answer| answer.text.clone()).collect() {
            return Ok(texts);
        }
        let ids = Vec::from_iter(answers.iter().map(|answer| &answer.output_ids[..]));
        match &self.export {
            Some(export) => ids.iter().map(|ids| export.detokenize(ids)).collect(),
            None => host.detokenize(self.tokenizer(), &ids, false),
        }
    }

    /// The texts that tokenize to these ids, special tokens and all.
    pub(crate) fn spell(&self, host: &Host, ids: &[&[TokenId]]) -> Result<Vec<String>> {
        match &self.export {
            Some(export) => export.spell(ids),
            None => host.detokenize(self.tokenizer(), ids, true),
        }
    }

    fn tokenizer(&self) -> &Model {
        self.known.as_ref().unwrap_or(&self.model)
    }

    /// `None` if the header doesn't tell: an estimate that can't be made must not stop a run.
    pub(crate) fn memory_need(&self, context: u32) -> Option<MemoryNeed> {
        match &self.export {
            Some(export) => Some(export.memory_need(context)),
            None if self.model.info.format.is_own() => {
                Some(MemoryNeed { weights_bytes: self.model.info.bytes?, ..MemoryNeed::default() })
            }
            None => self.model.memory_need(context).ok(),
        }
    }

    /// The same weights, or the nearest, in a format that `engine` reads. The error is a [`Failure`] if
    /// there is none.
    pub(crate) fn for_engine(
        &self,
        store: &Store,
        engine: &EngineInfo,
        context: u32,
    ) -> Result<Model> {
        match &self.model.info.format {
            format if engine.formats.contains(format) => Ok(self.model.clone()),
            ModelFormat::Gguf if engine.formats.contains(&ModelFormat::Onnx) => {
                pocketbench_onnx::derive(store, &self.model, context)
            }
            format => Err(cant_read(engine.name.as_str(), format).into()),
        }
    }
}

pub(crate) fn cant_read(reader: &str, format: &ModelFormat) -> Failure {
    let name =
        if format.is_own() { format!(".{format}") } else { format.to_string().to_uppercase() };
    Failure::unsupported(format!("{reader} can't read {name} models"))
}
