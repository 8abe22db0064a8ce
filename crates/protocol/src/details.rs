//! What is stored beside a cell, a sample and a summary. Every field has a default, which is what
//! a file that lacks it means.

use serde::{Deserialize, Serialize};

use crate::figures::{DraftTotals, Latency, PerToken, RoundFigures, TtftSplit};
use crate::{
    Bytes, Conditions, ConditionsSummary, Drafts, Energy, Evidence, Media, Outside, Placement,
    RealCounts, Reported, Settings, Speculation, Stages, Trace,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct CellDetails {
    #[serde(flatten)]
    pub launch: Launch,
    #[serde(flatten)]
    pub settings: Settings,
    /// Where the work went, for any backend but `cpu`. Every round showed the same.
    #[serde(skip_serializing_if = "is_default")]
    pub evidence: Option<Evidence>,
    /// The check is an earlier run's, of the same files and settings since the device last started.
    #[serde(skip_serializing_if = "is_default")]
    pub check_reused: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub memory_need: Option<MemoryNeed>,
    #[serde(skip_serializing_if = "is_default")]
    pub speculation: Option<Speculation>,
    #[serde(skip_serializing_if = "is_default")]
    pub media: Option<Media>,
    /// Rounds were added to bring the `noise` of decode and prefill down to this.
    #[serde(skip_serializing_if = "is_default")]
    pub precision: Option<f64>,
    /// Rounds were added for as long as it was open whether this is its model's best route.
    #[serde(skip_serializing_if = "is_default")]
    pub run_off: bool,
    /// For a cell on the CPU whose weights are too large for its caches.
    #[serde(skip_serializing_if = "is_default")]
    pub bandwidth: Option<Bandwidth>,
    /// For a cell that no runner timed.
    #[serde(skip_serializing_if = "is_default")]
    pub outside: Option<Outside>,
    /// The number of an unfinished cell of this run that was measured afresh as this one. That
    /// cell's records no longer count.
    #[serde(skip_serializing_if = "is_default")]
    pub supersedes: Option<u32>,
    /// The most memory that can't be evicted, plus the mapped pages that generating reads, with the
    /// context full. Measured once, before the rounds.
    #[serde(skip_serializing_if = "is_default")]
    pub working_set_bytes: Option<Bytes>,
}

/// The settings of a cell that are fixed when its runner is started.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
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
    /// The variable that hands `cpu_variant` to a runner, which loads its kernels before any job.
    pub const CPU_VARIANT_VARIABLE: &str = "POCKETBENCH_CPU_VARIANT";
    /// A runner that has variants lists the one in use among its kernels, after this.
    pub const VARIANT_PREFIX: &str = "variant=";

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
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct SampleDetails {
    /// How many spoilt samples of this case and round came before. Only the last one counts.
    #[serde(skip_serializing_if = "is_default")]
    pub repeat: u32,
    /// On the first sample of a process that took over from one which was cut short.
    #[serde(skip_serializing_if = "is_default")]
    pub restart: Option<Restart>,
    /// The device's available memory just before the runner was started.
    #[serde(skip_serializing_if = "is_default")]
    pub available_bytes: Option<Bytes>,
    /// `None` on the host, which isn't watched.
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: Option<Conditions>,
    /// On the host: the share of its cores' time that the runner lost to other work, if that was
    /// enough to spoil the sample.
    #[serde(skip_serializing_if = "is_default")]
    pub disturbed: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    pub drafts: Option<Drafts>,
    #[serde(skip_serializing_if = "is_default")]
    pub stages: Option<Stages>,
    /// After a long case: its start again, at once and from an empty cache. The device is then as
    /// hot as at the end of the case, and the context as short as at its start.
    #[serde(skip_serializing_if = "is_default")]
    pub control: Option<Trace>,
    /// For an outside cell, whose trace has no times.
    #[serde(skip_serializing_if = "is_default")]
    pub reported: Option<Reported>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Restart {
    /// By a signal from outside, as when memory runs out.
    Killed,
    Disconnected,
    Resumed,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct SummaryDetails {
    #[serde(flatten)]
    pub cell: CellDetails,
    /// That of the first round.
    #[serde(skip_serializing_if = "is_default")]
    pub placement: Option<Placement>,
    /// How many samples came after their runner had been killed and started again.
    #[serde(skip_serializing_if = "is_default")]
    pub kills: u32,
    /// How many of the samples that count lost their cores to other work, even on their last try.
    #[serde(skip_serializing_if = "is_default")]
    pub disturbed: u32,
    /// The least memory that was available when a runner was started.
    #[serde(skip_serializing_if = "is_default")]
    pub available_bytes: Option<Bytes>,
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: Option<ConditionsSummary>,
    /// `None` for a cell that is not `ok`.
    #[serde(skip_serializing_if = "is_default")]
    pub energy: Option<Energy>,
    /// Like all that follow, only for a cell that is `ok`.
    #[serde(skip_serializing_if = "is_default")]
    pub by_round: Vec<RoundFigures>,
    /// Over rounds x cases. `None` if no case decoded.
    #[serde(skip_serializing_if = "is_default")]
    pub latency: Option<Latency>,
    /// One for each case that decoded.
    #[serde(skip_serializing_if = "is_default")]
    pub per_token: Vec<PerToken>,
    /// Accepted / drafted, from 0 to 1. If a cell speculates and has none, `missing` says why.
    #[serde(skip_serializing_if = "is_default")]
    pub acceptance_rate: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    pub drafts: Option<DraftTotals>,
    /// For a cell with media.
    #[serde(skip_serializing_if = "is_default")]
    pub ttft_split: Option<TtftSplit>,
    /// For a vendor's tool, whose phases can't be told apart: from its start to its end, of all cores.
    #[serde(skip_serializing_if = "is_default")]
    pub process_cpu_percent: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    pub real_counts: Vec<RealCounts>,
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
