//! A cell as it was asked for. Its tokens, its default context and its weights are known only once it
//! has been prepared.

use std::sync::Arc;

use anyhow::{Result, ensure};
use pocketbench_device::Device;
use pocketbench_external::{Bundle, Found, Server, Weights};
use pocketbench_models::{ProjectorSource, Source};
use pocketbench_protocol::{Backend, Engine, Failure, Settings};
use pocketbench_results::rates::LONG_CASE;
use pocketbench_results::{Cell, CellKey, Launch, Quality};

use crate::model::cant_read;
use crate::progress::warn_once;
use crate::{Declared, MediaRequest, ModelRequest, Prompts, QualitySpec, RoundPlan};

/// Long enough to average out single slow tokens, and too short for a device to cool down in.
const CONTROL_TOKENS: u32 = 64;

#[derive(Clone)]
pub struct CellSpec {
    /// `None` where they are not ours to set.
    pub threads: Option<u32>,
    pub settings: Settings,
    pub launch: Launch,
    pub engine: Engine,
    pub backend: Backend,
    pub rounds: RoundPlan,
    pub workload: WorkloadSpec,
    pub draft: Option<Draft>,
    pub model: ModelSpec,
    pub worker: Worker,
    pub checks_answers: bool,
    pub ignores_memory: bool,
    pub quality: Option<QualitySpec>,
    /// Each round begins with a cold start.
    pub cold: bool,
}

/// What does the work.
#[derive(Clone, PartialEq)]
pub enum Worker {
    Runner,
    Tool(Arc<Found>),
    Server(Arc<Server>),
}

#[derive(Clone, PartialEq)]
pub enum ModelSpec {
    Ours(ModelRequest),
    Bundle(Arc<Bundle>, Option<Declared>),
    /// By the server's name for it. `None` is the one that it lists.
    Served(Option<String>),
}

#[derive(Clone, PartialEq)]
pub struct WorkloadSpec {
    pub gen_tokens: u32,
    /// `None` fits the longest case.
    pub context: Option<u32>,
    /// So many tokens are in the cache before each prompt.
    pub depth: u32,
    pub media: Option<MediaRequest>,
    pub prompts: Arc<Prompts>,
}

#[derive(Clone, PartialEq)]
pub struct Draft {
    pub tokens: u32,
    /// `None` for the model's own heads.
    pub model: Option<Source>,
}

impl CellSpec {
    /// One checked round on a runner, with every choice left to the engine.
    pub fn new(engine: Engine, backend: Backend, model: ModelSpec, workload: WorkloadSpec) -> Self {
        Self {
            threads: None,
            settings: Settings::default(),
            launch: Launch::default(),
            engine,
            backend,
            rounds: RoundPlan::exactly(1),
            workload,
            draft: None,
            model,
            worker: Worker::Runner,
            checks_answers: true,
            ignores_memory: false,
            quality: None,
            cold: false,
        }
    }

    pub fn drafter(&self) -> Option<&Source> {
        self.draft.as_ref()?.model.as_ref()
    }

    pub fn reference(&self) -> Option<&Source> {
        self.quality.as_ref()?.reference.as_ref()
    }

    /// Equal for cells that measure the same. The parts that are quick to compare come first.
    pub(crate) fn subject(&self) -> impl PartialEq {
        let route = (self.threads, &self.settings, &self.launch, &self.engine, &self.backend);
        let rounds = (self.rounds.planned, self.rounds.precision);
        let extras = (self.cold, &self.quality);
        (route, rounds, &self.workload, &self.draft, &self.model, &self.worker, extras)
    }

    /// Its record, with no number yet and no more than was asked for.
    pub(crate) fn blank(&self, run: &str, device: &Device) -> Cell {
        let key = CellKey { run: run.into(), cell: 0 };
        let RoundPlan { planned, precision, run_off } = self.rounds;
        Cell {
            threads: self.threads,
            launch: self.launch.clone(),
            settings: self.settings.clone(),
            planned_rounds: planned,
            precision,
            run_off,
            depth: Some(self.workload.depth).filter(|&tokens| tokens > 0),
            cold: self.cold,
            quality: self.quality.as_ref().map(|_| Quality::lacking("no runner gave its logits")),
            ..Cell::new(key, self.engine.clone(), self.backend.clone(), device.profile().clone())
        }
    }

    /// `None` for a tool's or a server's cell, and for a bundle, which no runner reads.
    pub(crate) fn runners_model(&self) -> Option<&ModelRequest> {
        self.model.ours().filter(|_| matches!(self.worker, Worker::Runner))
    }
}

impl WorkloadSpec {
    /// The most that any case has in the cache, as far as is known without a tokenizer.
    pub fn most_cached(&self) -> u32 {
        let history = self.prompts.known_lengths().into_iter().map(|case| case.cached_tokens).max();
        history.unwrap_or(0).saturating_add(self.depth)
    }
}

impl ModelSpec {
    pub fn ours(&self) -> Option<&ModelRequest> {
        if let Self::Ours(request) = self { Some(request) } else { None }
    }

    /// As a tool would be given it.
    pub fn weights(&self) -> Result<Weights<'_>, Failure> {
        match self {
            Self::Ours(request) if request.source.gguf().is_some() => Ok(Weights::Gguf),
            Self::Bundle(bundle, _) => Ok(Weights::Bundle(bundle)),
            Self::Ours(request) => Err(cant_read("this tool", &request.source.format())),
            Self::Served(_) => Err(Failure::unsupported("a tool can't read a server's model")),
        }
    }
}

/// Each that these cells need, once.
pub fn projectors_of<'a>(cells: impl Iterator<Item = &'a CellSpec>) -> Vec<&'a ProjectorSource> {
    let mut projectors = Vec::new();
    for projector in cells.filter_map(|cell| cell.model.ours()?.projector.as_ref()) {
        if !projectors.contains(&projector) {
            projectors.push(projector);
        }
    }
    projectors
}

/// The length of the control that follows a case, if one does. Speculation's speed changes with the
/// text, so there a control would prove nothing.
pub fn control_for(gen_tokens: u32, speculates: bool) -> Option<u32> {
    (gen_tokens >= LONG_CASE && !speculates).then_some(CONTROL_TOKENS)
}

/// The context size to use: the one asked for, or else just enough. The model of this `name` was
/// `trained` for so many tokens.
pub fn context_for(
    name: &str,
    trained: Option<u32>,
    prompt: u32,
    workload: &WorkloadSpec,
) -> Result<u32> {
    let output = workload.gen_tokens;
    let (needed, trained) = (prompt.saturating_add(output), trained.unwrap_or(u32::MAX));
    let case = format!("a prompt of {prompt} tokens and {output} more to generate");
    let Some(context) = workload.context else {
        ensure!(
            needed <= trained,
            "{case} don't fit {name}'s context of {trained}: use a shorter prompt or fewer --gen-tokens"
        );
        return Ok(needed);
    };
    ensure!(
        needed <= context,
        "{case} don't fit a context of {context}: use --context {needed}, or leave it out"
    );
    if context > trained {
        warn_once(format!(
            "{name} was made for {trained} tokens, so its answers may be poor in a context of {context}"
        ));
    }
    Ok(context)
}
