//! Results that no runner timed: those of a vendor's tool, of a server, or of an imported file.

use std::collections::BTreeMap;

use pocketbench_protocol::{Span, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What such a cell says of its timing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct External {
    pub timing: TimedBy,
    /// How that clock differs from a runner's.
    pub clock: String,
    /// The engine's, where only running the tool tells it.
    #[serde(skip_serializing_if = "is_default")]
    pub version: Option<String>,
    /// Read from a file that the tool wrote, under conditions that pocketbench didn't see.
    #[serde(skip_serializing_if = "is_default")]
    pub imported: bool,
    /// The tool's settings that no other field holds, under its own names.
    #[serde(skip_serializing_if = "is_default")]
    pub options: BTreeMap<String, String>,
}

impl External {
    /// The option for the tokens that were in the context when a test began.
    pub const DEPTH: &str = "depth";
}

/// Whose clock it was.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(transform = pocketbench_protocol::open_set)]
#[serde(rename_all = "kebab-case")]
pub enum TimedBy {
    /// Ours, at the far end of a server's stream.
    ClientTimed,
    /// The tool's own.
    #[default]
    #[serde(other)]
    EngineReported,
}

/// One case of such a cell, in place of a trace. What the tool doesn't tell is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Reported {
    /// The counts that really ran, which the rates are of.
    pub prompt_tokens: Option<u32>,
    pub gen_tokens: Option<u32>,
    pub prefill_tps: Option<f64>,
    pub decode_tps: Option<f64>,
    pub ttft_ms: Option<f64>,
    pub load_ms: Option<f64>,
    /// Our own measure of the tool's processes, from start to end.
    pub process: Option<Span>,
    /// There is no prefill rate, as it couldn't be found how much of the prompt a server had cached.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_unknown: bool,
}

/// A case that didn't run at the lengths that were asked for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RealCounts {
    pub case: String,
    /// The least and the most, over rounds.
    pub prompt_tokens: Option<(u32, u32)>,
    pub gen_tokens: Option<(u32, u32)>,
}
