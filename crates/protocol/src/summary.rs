use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Bytes, Case, Cell, FailureKind};

/// The result of one cell. It stands alone: no other record is needed to use it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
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
    #[serde(default)]
    pub noise: Noise,
    #[serde(default)]
    pub cases: Vec<CaseSummary>,
    /// Why each null figure of an `ok` summary is null, by its field's name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub missing: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
pub struct Speed {
    pub decode_tps: Option<f64>,
    pub prefill_tps: Option<f64>,
    pub ttft_ms: Option<f64>,
    pub decode_cpu_percent: Option<f64>,
    pub prefill_cpu_percent: Option<f64>,
}

/// Half the width of a figure's 95% interval from rounds, as a fraction of the figure.
/// One round gives none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
pub struct Noise {
    pub decode_tps: Option<f64>,
    pub prefill_tps: Option<f64>,
    pub ttft_ms: Option<f64>,
    pub load_ms: Option<f64>,
}

/// One case's medians over rounds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
pub struct CaseSummary {
    #[serde(flatten)]
    pub case: Case,
    #[serde(flatten)]
    pub speed: Speed,
}
