use std::collections::BTreeMap;

use pocketbench_protocol::{Bytes, Failure, FailureKind, Placement, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Case, Cell, ConditionsSummary, DraftTotals, Energy, Latency, PerToken, RealCounts, TtftSplit,
};

/// The result of one cell. It stands alone: no other record is needed to use it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Summary {
    #[serde(flatten)]
    pub cell: Cell,
    pub status: Status,
    /// Given for every status but `ok`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Rounds in which every case finished. Only these count towards the figures.
    pub rounds: u32,
    /// The median of the cases' own medians.
    #[serde(flatten)]
    pub speed: Speed,
    /// Medians over rounds, as are the next five.
    pub load_ms: Option<f64>,
    pub warmup_ms: Option<f64>,
    pub peak_rss_bytes: Option<Bytes>,
    pub anon_bytes: Option<Bytes>,
    pub file_bytes: Option<Bytes>,
    pub swap_bytes: Option<Bytes>,
    /// That of the round which held the most.
    #[serde(default, skip_serializing_if = "is_default")]
    pub most_anon_bytes: Option<Bytes>,
    /// From starting the process, with the model's files out of the page cache, to the first token.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cold_start_ms: Option<f64>,
    #[serde(default)]
    pub noise: Noise,
    #[serde(default)]
    pub cases: Vec<CaseSummary>,
    /// Why each null figure of an `ok` summary is null, by its field's name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub missing: BTreeMap<String, String>,
    /// That of the first round.
    #[serde(default, skip_serializing_if = "is_default")]
    pub placement: Option<Placement>,
    /// How many samples came after their runner had been killed and started again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub kills: u32,
    /// How many of the samples that count lost their cores to other work, even on their last try.
    #[serde(default, skip_serializing_if = "is_default")]
    pub disturbed: u32,
    /// How many of them were paging, even on their last try.
    #[serde(default, skip_serializing_if = "is_default")]
    pub paged: u32,
    /// The least memory that was available when a runner was started.
    #[serde(default, skip_serializing_if = "is_default")]
    pub available_bytes: Option<Bytes>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub conditions: Option<ConditionsSummary>,
    /// `None` for a cell that is not `ok`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub energy: Option<Energy>,
    /// Like all that follow, only for a cell that is `ok`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub by_round: Vec<RoundFigures>,
    /// Over rounds x cases. `None` if no case decoded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub latency: Option<Latency>,
    /// One for each case that decoded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub per_token: Vec<PerToken>,
    /// Accepted / drafted, from 0 to 1. If a cell speculates and has none, `missing` says why.
    #[serde(default, skip_serializing_if = "is_default")]
    pub acceptance_rate: Option<f64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub drafts: Option<DraftTotals>,
    /// For a cell with media.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ttft_split: Option<TtftSplit>,
    /// For a vendor's tool, whose phases can't be told apart: from its start to its end, of all cores.
    #[serde(default, skip_serializing_if = "is_default")]
    pub process_cpu_percent: Option<f64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub real_counts: Vec<RealCounts>,
}

impl Summary {
    /// One that has no figures yet. `failure` is `None` for an ok cell.
    pub fn blank(cell: Cell, failure: Option<&Failure>) -> Self {
        let cases = cell
            .workload
            .iter()
            .map(|case| CaseSummary { case: case.clone(), speed: Speed::default() });
        Self {
            status: failure.map_or(Status::Ok, |failure| failure.kind.into()),
            reason: failure.map(|failure| failure.message.clone()),
            rounds: 0,
            speed: Speed::default(),
            load_ms: None,
            warmup_ms: None,
            peak_rss_bytes: None,
            anon_bytes: None,
            most_anon_bytes: None,
            file_bytes: None,
            swap_bytes: None,
            cold_start_ms: None,
            noise: Noise::default(),
            cases: cases.collect(),
            missing: BTreeMap::new(),
            placement: None,
            kills: 0,
            disturbed: 0,
            paged: 0,
            available_bytes: None,
            conditions: None,
            energy: None,
            by_round: Vec::new(),
            latency: None,
            per_token: Vec::new(),
            acceptance_rate: None,
            drafts: None,
            ttft_split: None,
            process_cpu_percent: None,
            real_counts: Vec::new(),
            cell,
        }
    }

    pub fn is_ok(&self) -> bool {
        self.status == Status::Ok
    }

    /// Its run stopped before its last round.
    pub fn is_incomplete(&self) -> bool {
        self.is_ok() && self.rounds < self.cell.planned_rounds
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    Unsupported,
    Failed,
    WrongOutput,
}

impl From<FailureKind> for Status {
    fn from(kind: FailureKind) -> Self {
        match kind {
            FailureKind::Unsupported => Self::Unsupported,
            FailureKind::Failed => Self::Failed,
            FailureKind::WrongOutput => Self::WrongOutput,
        }
    }
}

/// The figures that each sample gives. CPU use is a percentage of all the device's cores.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Speed {
    pub decode_tps: Option<f64>,
    pub prefill_tps: Option<f64>,
    pub ttft_ms: Option<f64>,
    pub decode_cpu_percent: Option<f64>,
    pub prefill_cpu_percent: Option<f64>,
}

/// Half the width of a figure's 95% interval from rounds, as a fraction of the figure.
/// One round gives none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Noise {
    pub decode_tps: Option<f64>,
    pub prefill_tps: Option<f64>,
    pub ttft_ms: Option<f64>,
    pub load_ms: Option<f64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cold_start_ms: Option<f64>,
}

/// One case's medians over rounds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CaseSummary {
    #[serde(flatten)]
    pub case: Case,
    #[serde(flatten)]
    pub speed: Speed,
}

/// One finished round. Rounds are the independent unit, so ratios and their intervals need these.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RoundFigures {
    pub round: u32,
    pub load_ms: Option<f64>,
    pub peak_rss_bytes: Option<Bytes>,
    #[serde(skip_serializing_if = "is_default")]
    pub cold_start_ms: Option<f64>,
    pub cases: Vec<CaseFigures>,
    /// Only the reasons that the summary's own `missing` lacks.
    #[serde(skip_serializing_if = "is_default")]
    pub missing: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CaseFigures {
    pub name: String,
    pub decode_tps: Option<f64>,
    pub prefill_tps: Option<f64>,
    pub ttft_ms: Option<f64>,
}
