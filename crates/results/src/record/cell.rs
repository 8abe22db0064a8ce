//! What is measured, and what is learnt of it before its rounds.

use pocketbench_protocol::{Backend, Bytes, Engine, EngineInfo, Evidence, Settings, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Check, DeviceProfile, Drafter, External, Media, ModelInfo, ProjectorInfo, Speculation, TimedBy,
};
/// Names one cell of one run, in any file that it is merged into.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct CellKey {
    pub run: String,
    /// The cell's place in the run's plan, from 1.
    pub cell: u32,
}

/// What is measured: device x engine x backend x model x settings. Written before its first round,
/// so that the samples of a run that was cut short can still be summarised.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cell {
    #[serde(flatten)]
    pub key: CellKey,
    pub engine: Engine,
    pub backend: Backend,
    pub model: String,
    /// Like the next two, `None` where a tool or a server doesn't tell.
    pub quant: Option<String>,
    pub threads: Option<u32>,
    pub context: Option<u32>,
    pub planned_rounds: u32,
    pub workload: Vec<Case>,
    pub device: DeviceProfile,
    pub weights: ModelInfo,
    /// `None` if the runner never started.
    pub runner: Option<EngineInfo>,
    /// `None` if the cell ended before its answers could be checked.
    #[serde(default)]
    pub check: Option<Check>,
    #[serde(flatten)]
    pub launch: Launch,
    #[serde(flatten)]
    pub settings: Settings,
    /// Where the work went, for any backend but `cpu`. Every round showed the same.
    #[serde(default, skip_serializing_if = "is_default")]
    pub evidence: Option<Evidence>,
    /// The check is an earlier run's, of the same files and settings since the device last started.
    #[serde(default, skip_serializing_if = "is_default")]
    pub check_reused: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub memory_need: Option<MemoryNeed>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub speculation: Option<Speculation>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub media: Option<Media>,
    /// Rounds were added to bring the `noise` of decode and prefill down to this.
    #[serde(default, skip_serializing_if = "is_default")]
    pub precision: Option<f64>,
    /// Rounds were added for as long as it was open whether this is its model's best route.
    #[serde(default, skip_serializing_if = "is_default")]
    pub run_off: bool,
    /// For a cell on the CPU whose weights are too large for its caches.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bandwidth: Option<Bandwidth>,
    /// For a cell that no runner timed.
    #[serde(rename = "outside", default, skip_serializing_if = "is_default")]
    pub external: Option<External>,
    /// The number of an unfinished cell of this run that was measured afresh as this one. That
    /// cell's records no longer count.
    #[serde(default, skip_serializing_if = "is_default")]
    pub supersedes: Option<u32>,
    /// The most memory that can't be evicted, plus the mapped pages that generating reads, with the
    /// context full. Measured once, before the rounds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub working_set_bytes: Option<Bytes>,
    /// It has no working set, as the device's memory couldn't hold it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub short_of_memory: bool,
}

impl Cell {
    /// One of which nothing else is known.
    pub fn new(key: CellKey, engine: Engine, backend: Backend, device: DeviceProfile) -> Self {
        Self {
            key,
            engine,
            backend,
            model: String::new(),
            quant: None,
            threads: None,
            context: None,
            planned_rounds: 1,
            workload: Vec::new(),
            device,
            weights: ModelInfo::default(),
            runner: None,
            check: None,
            launch: Launch::default(),
            settings: Settings::default(),
            evidence: None,
            check_reused: false,
            memory_need: None,
            speculation: None,
            media: None,
            precision: None,
            run_off: false,
            bandwidth: None,
            external: None,
            supersedes: None,
            working_set_bytes: None,
            short_of_memory: false,
        }
    }

    /// No process needs nothing, so a runner that gives 0 could not tell.
    pub fn working_set(&self) -> Option<Bytes> {
        self.working_set_bytes.filter(|bytes| bytes.0 > 0)
    }

    pub fn drafter(&self) -> Option<&Drafter> {
        self.speculation.as_ref()?.drafter.as_ref()
    }

    pub fn projector(&self) -> Option<&ProjectorInfo> {
        self.media.as_ref()?.projector.as_ref()
    }

    /// The same for a GGUF and for an exact copy of it in another format.
    pub fn weights_hash(&self) -> Option<&str> {
        self.weights.fingerprint.as_deref().or(self.weights.sha256.as_deref())
    }

    /// The name of its quantisation is then a release's choice, and not the user's.
    pub fn is_requantised(&self) -> bool {
        self.weights.approximation.is_some()
    }

    pub fn has_random_weights(&self) -> bool {
        self.weights.synthetic || self.drafter().is_some_and(|drafter| drafter.weights.synthetic)
    }

    pub fn is_imported(&self) -> bool {
        self.external.as_ref().is_some_and(|external| external.imported)
    }

    pub fn is_served(&self) -> bool {
        self.external.as_ref().is_some_and(|external| external.timing == TimedBy::ClientTimed)
    }

    /// The tokens that were in the context when an imported test began.
    pub fn depth(&self) -> Option<u32> {
        self.external.as_ref()?.options.get(External::DEPTH)?.parse().ok()
    }
}

/// A prompt and an output length.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Case {
    /// Unique in its cell, and never taken from the prompt's text.
    pub name: String,
    pub prompt_tokens: u32,
    pub gen_tokens: u32,
}

/// The settings of a cell that are fixed when its runner is started.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Launch {
    /// The cores that the runner is held to, in order. Empty if the system chooses.
    #[serde(skip_serializing_if = "is_default")]
    pub cpus: Vec<u32>,
    /// The CPU kernels that were forced. `None` if the runner chose.
    #[serde(skip_serializing_if = "is_default")]
    pub cpu_variant: Option<String>,
}

impl Launch {
    /// `cpus` as `--cpus` takes them, such as `0,4-7`. `None` if the system chooses.
    pub fn cores(&self) -> Option<String> {
        let runs = self.cpus.chunk_by(|a, b| a.checked_add(1) == Some(*b)).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            alone => alone.iter().map(u32::to_string).collect(),
        });
        (!self.cpus.is_empty()).then(|| runs.collect::<Vec<_>>().join(","))
    }
}

/// How fast the cell's threads can read memory, and how much of it a decode step must read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Bandwidth {
    /// The best of several passes, measured before the rounds on the cell's own cores.
    pub read_bytes_per_s: f64,
    /// The weights that one token is multiplied by, as the model's file stores them.
    pub weights_bytes: Bytes,
    /// For each token that is already in the context.
    pub kv_bytes_per_token: Bytes,
}

/// An estimate from the model's shapes, made before it is loaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MemoryNeed {
    pub weights_bytes: Bytes,
    /// The second copy of its matrices that an engine may make for its kernels.
    pub repack_bytes: Bytes,
    pub kv_cache_bytes: Bytes,
}

impl MemoryNeed {
    /// With less, no engine can hold the model.
    pub fn least(&self) -> Bytes {
        Bytes(self.weights_bytes.0.saturating_add(self.kv_cache_bytes.0))
    }

    pub fn with_repacking(&self) -> Bytes {
        Bytes(self.least().0.saturating_add(self.repack_bytes.0))
    }
}
