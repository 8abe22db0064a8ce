//! A summary's figures beyond its medians. Each `missing` says why a figure beside it is null, by its
//! field's name.

use std::collections::BTreeMap;

use pocketbench_protocol::is_default;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::stats::Ratio;

/// The gaps between one token and the next. Percentiles are by nearest rank, so each is a real gap.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Latency {
    pub gaps: u32,
    pub mean_ms: Option<f64>,
    pub p50_ms: Option<f64>,
    pub p90_ms: Option<f64>,
    pub p99_ms: Option<f64>,
    /// Speculation gave several tokens at once, with next to no gap between them. Only the mean
    /// can then be compared with plain decoding.
    #[serde(skip_serializing_if = "is_default")]
    pub bursts: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub missing: BTreeMap<String, String>,
}

/// How one case's tokens came, over all its rounds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PerToken {
    pub case: String,
    pub latency: Latency,
    pub windows: Vec<Window>,
    /// For a long case.
    #[serde(skip_serializing_if = "is_default")]
    pub slowdown: Option<Slowdown>,
}

/// A stretch of generated tokens.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Window {
    /// From 1.
    pub first_token: u32,
    pub last_token: u32,
    /// The median over rounds.
    pub decode_tps: Option<f64>,
    /// The highest in any round.
    #[serde(skip_serializing_if = "is_default")]
    pub cpu_temp_c: Option<f64>,
    /// The lowest in any round.
    #[serde(skip_serializing_if = "is_default")]
    pub clock_cap: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    pub missing: BTreeMap<String, String>,
}

/// How a long case's speed changed, and why. Speeds are geometric means over rounds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Slowdown {
    /// The length of the control, and so of the start and the end.
    pub window_tokens: u32,
    pub rounds: u32,
    pub start_tps: Option<f64>,
    pub end_tps: Option<f64>,
    pub control_tps: Option<f64>,
    /// End / start.
    pub whole: Option<Ratio>,
    /// Control / start: heat, or on an unwatched host any other load.
    pub device: Option<Ratio>,
    /// End / control.
    pub context: Option<Ratio>,
    pub verdict: Cause,
    /// What a single round points to. Its verdict is always inconclusive.
    #[serde(skip_serializing_if = "is_default")]
    pub suggests: Option<Cause>,
    #[serde(skip_serializing_if = "is_default")]
    pub cpu_temp_c: Option<Witness>,
    #[serde(skip_serializing_if = "is_default")]
    pub clock_cap: Option<Witness>,
    #[serde(skip_serializing_if = "is_default")]
    pub missing: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(transform = pocketbench_protocol::open_set)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// It didn't slow down.
    Steady,
    Context,
    Heat,
    Both,
    /// Also one that this release doesn't know.
    #[default]
    #[serde(other)]
    Inconclusive,
}

/// What a sensor read at the start and the end of a long case: medians over rounds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Witness {
    pub start: f64,
    pub end: f64,
    /// With the verdict, or with what one round suggests. `None` if it speaks for neither side.
    pub agrees: Option<bool>,
}

/// Sums over the samples that count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DraftTotals {
    pub samples: u32,
    pub generated: u64,
    pub drafted: u64,
    pub accepted: u64,
    /// Both `None` if the engine doesn't know its end-of-sequence tokens.
    pub samples_past_end: Option<u32>,
    pub tokens_past_end: Option<u64>,
}

/// Where the time to the first token went, for a prompt with media.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TtftSplit {
    /// These three are of the samples whose TTFT is the row's, and add up to it.
    pub preprocess_ms: Option<f64>,
    pub encoder_ms: Option<f64>,
    /// Its prefill, and the choice of the first token.
    pub decoder_ms: Option<f64>,
    /// These are medians of the cases' own medians.
    pub preprocess_cpu_percent: Option<f64>,
    pub encoder_cpu_percent: Option<f64>,
    pub decoder_cpu_percent: Option<f64>,
    /// Unlike the summary's `prefill_tps`, it leaves out preprocessing and the encoder.
    pub decoder_prefill_tps: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    pub missing: BTreeMap<String, String>,
}
