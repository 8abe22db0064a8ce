//! What is measured, and what is learnt of it before its rounds.

use pocketbench_protocol::{
    Backend, Bytes, ColdStart, Engine, EngineInfo, Evidence, Settings, is_default,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Check, DeviceProfile, Drafter, Expected, External, Media, ModelInfo, ProjectorInfo, Quality,
    Screening, Speculation, TimedBy, Verdict,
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

impl CellKey {
    /// Ends the id of a tuning's first run.
    pub const SEARCH: &str = "-search";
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
    /// The tokens that `--depth` put in the cache before each case.
    #[serde(default, skip_serializing_if = "is_default")]
    pub depth: Option<u32>,
    /// Only if it was asked for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub quality: Option<Quality>,
    /// For a checked GGUF with real weights, given text alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub screening: Option<Screening>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub expected: Option<Expected>,
    /// Each round begins with a cold start.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cold: bool,
    /// A cold start before the cell's every other launch, in which a driver may build its caches.
    #[serde(default, skip_serializing_if = "is_default")]
    pub first_start: Option<ColdStart>,
    /// For a cell that has a runner.
    #[serde(default, skip_serializing_if = "is_default")]
    pub to_ship: Option<ToShip>,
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
            depth: None,
            quality: None,
            screening: None,
            expected: None,
            cold: false,
            first_start: None,
            to_ship: None,
        }
    }

    /// No process needs nothing, so a runner that gives 0 could not tell.
    pub fn working_set(&self) -> Option<Bytes> {
        self.working_set_bytes.filter(|bytes| bytes.0 > 0)
    }

    /// Its speed is true, but of other answers than the model's.
    pub fn deviates(&self) -> bool {
        self.check.as_ref().is_some_and(|check| check.verdict == Verdict::Deviation)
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

    /// A tuning's search gives it a round or a few, and then picks the luckiest.
    pub fn is_of_a_search(&self) -> bool {
        self.key.run.ends_with(CellKey::SEARCH)
    }

    pub fn takes_text(&self) -> bool {
        self.runner.as_ref().is_some_and(|runner| runner.takes_text)
    }

    pub fn is_imported(&self) -> bool {
        self.external.as_ref().is_some_and(|external| external.imported)
    }

    pub fn is_served(&self) -> bool {
        self.external.as_ref().is_some_and(|external| external.timing == TimedBy::ClientTimed)
    }

    /// The tokens that were in the context when each case, or an imported test, began.
    pub fn depth(&self) -> Option<u32> {
        self.depth.or_else(|| self.external.as_ref()?.options.get(External::DEPTH)?.parse().ok())
    }

    pub fn kl_divergence(&self) -> Option<f64> {
        self.quality.as_ref()?.kl_divergence
    }
}

/// A prompt and an output length.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Case {
    /// Unique in its cell, and never taken from the prompt's text.
    pub name: String,
    /// Those that are read while the clock runs.
    pub prompt_tokens: u32,
    pub gen_tokens: u32,
    /// Those that come before the prompt, and are in the cache already.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cached_tokens: u32,
}

impl Case {
    /// From an empty cache.
    pub fn new(name: impl Into<String>, prompt_tokens: u32, gen_tokens: u32) -> Self {
        Self { name: name.into(), prompt_tokens, gen_tokens, cached_tokens: 0 }
    }

    /// All that come before its answer.
    pub fn tokens_in(&self) -> u32 {
        self.cached_tokens.saturating_add(self.prompt_tokens)
    }
}

/// The files that an app would carry, as they are on disk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ToShip {
    /// The runner, which holds the engine, and the libraries beside it.
    pub library_bytes: Bytes,
    /// With any drafter and projector.
    pub model_bytes: Bytes,
}

impl ToShip {
    pub fn total(self) -> Bytes {
        Bytes(self.library_bytes.0.saturating_add(self.model_bytes.0))
    }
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
