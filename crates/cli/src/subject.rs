//! A model as the user named it, and the form of it that each engine runs.

use std::path::Path;

use anyhow::{Result, ensure};
use pocketbench_models::{Model, ModelFile, Projector, Source, Store};
use pocketbench_onnx::Export;
use pocketbench_peers::Bundle;
use pocketbench_protocol::{Engine, EngineInfo, Failure, MemoryNeed, ModelFormat, TokenId};

use crate::reference::Reference;

const ONNX_ENGINE: &str = "ort";

/// A name that has passed the quick checks.
pub(crate) enum Named {
    Gguf(Source),
    Onnx(Box<Export>),
}

pub(crate) struct Subject {
    pub(crate) model: Model,
    /// An export brings its own tokenizer; a GGUF's is read by llama.cpp.
    export: Option<Box<Export>>,
    /// What it is to speculate with, in turn. `None` is its own heads.
    pub(crate) drafters: Vec<Option<Model>>,
    /// Only if it is to be given media.
    pub(crate) projector: Option<Projector>,
}

impl Named {
    pub(crate) fn resolve(store: &Store, name: &str, synthetic: bool) -> Result<Self> {
        // A folder that happens to have a catalog model's name must not hide that model.
        let gguf = if synthetic { store.resolve_synthetic(name) } else { store.resolve(name) };
        ensure!(
            gguf.is_ok() || !Bundle::claims(Path::new(name)),
            "'{name}' is a vendor's bundle, which only its own tool reads: use `pocketbench run \
             --tool DIR`, without --synthetic"
        );
        if gguf.is_ok() || !Export::claims(name) {
            return gguf.map(Self::Gguf);
        }
        ensure!(
            !synthetic,
            "--synthetic needs a catalog name, not '{name}': see `pocketbench models list`"
        );
        Ok(Self::Onnx(Box::new(Export::open(Path::new(name))?)))
    }

    /// What has to be fetched or made for it, if anything may.
    pub(crate) fn source(&self) -> Option<&Source> {
        match self {
            Self::Gguf(source) => Some(source),
            Self::Onnx(_) => None,
        }
    }

    /// The engine to use when none is named.
    pub(crate) fn usual_engine(&self) -> Result<Engine> {
        Ok(match self {
            Self::Gguf(_) => Engine::reference(),
            Self::Onnx(_) => ONNX_ENGINE.parse()?,
        })
    }

    pub(crate) fn prepare(self, store: &Store, reference: &Reference) -> Result<Subject> {
        let (model, export) = match self {
            Self::Gguf(source) => (store.prepare(&source, reference)?, None),
            Self::Onnx(export) => (export.model(store)?, Some(export)),
        };
        Ok(Subject { model, export, drafters: Vec::new(), projector: None })
    }
}

impl Subject {
    pub(crate) fn files(&self) -> impl Iterator<Item = &ModelFile> {
        let models = [&self.model].into_iter().chain(self.drafters.iter().flatten());
        models.flat_map(|model| &model.files).chain(self.projector.iter().map(|it| &it.file))
    }

    pub(crate) fn tokenize(
        &self,
        reference: &Reference,
        texts: Vec<String>,
    ) -> Result<Vec<Vec<TokenId>>> {
        match &self.export {
            Some(export) => export.tokenize(&texts),
            None => reference.tokenize(&self.model, texts),
        }
    }

    pub(crate) fn detokenize(&self, reference: &Reference, ids: &[TokenId]) -> Result<String> {
        match &self.export {
            Some(export) => export.detokenize(ids),
            None => reference.detokenize(&self.model, ids),
        }
    }

    /// `None` if the header doesn't tell: an estimate that can't be made must not stop a run.
    pub(crate) fn memory_need(&self, context: u32) -> Option<MemoryNeed> {
        match &self.export {
            Some(export) => Some(export.memory_need(context)),
            None => self.model.memory_need(context).ok(),
        }
    }

    /// A GGUF of the numbers in its derived ONNX model, unless they are its own.
    pub(crate) fn requantised(&self, store: &Store) -> Result<Option<Model>> {
        pocketbench_onnx::requantised_gguf(store, &self.model)
    }

    /// The same weights, or the nearest, in a format that `engine` reads. The error is a [`Failure`] if
    /// there is none.
    pub(crate) fn for_engine(
        &self,
        store: &Store,
        engine: &EngineInfo,
        context: u32,
    ) -> Result<Model> {
        match self.model.info.format {
            format if engine.formats.contains(&format) => Ok(self.model.clone()),
            ModelFormat::Gguf if engine.formats.contains(&ModelFormat::Onnx) => {
                pocketbench_onnx::derive(store, &self.model, context)
            }
            format => {
                let format = format!("{format:?}").to_uppercase();
                Err(Failure::unsupported(format!("{} can't read {format} models", engine.name))
                    .into())
            }
        }
    }
}
