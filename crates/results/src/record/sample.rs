//! What a round leaves behind: raw counts and times.

use pocketbench_protocol::{
    Bytes, ColdStart, Drafts, Memory, Nanos, Paging, Placement, Stages, Trace, is_default,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Case, CellKey, Conditions, Reported};
/// A fresh runner process that has loaded the model and warmed up. Its samples follow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Round {
    #[serde(flatten)]
    pub key: CellKey,
    /// From 1.
    pub round: u32,
    pub load_ns: Nanos,
    pub warmup_ns: Nanos,
    pub placement: Placement,
    /// Of another process, just before.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cold_start: Option<ColdStart>,
}

/// One case, run once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sample {
    #[serde(flatten)]
    pub key: CellKey,
    pub round: u32,
    pub case: String,
    pub trace: Trace,
    pub memory: Memory,
    #[serde(default, skip_serializing_if = "is_default")]
    pub paging: Paging,
    /// A hash of the generated ids, which shows equal answers without giving away any text.
    pub output_hash: String,
    /// How many spoilt samples of this case and round came before. Only the last one counts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repeat: u32,
    /// On the first sample of a process that took over from one which was cut short.
    #[serde(default, skip_serializing_if = "is_default")]
    pub restart: Option<Restart>,
    /// The device's available memory just before the runner was started.
    #[serde(default, skip_serializing_if = "is_default")]
    pub available_bytes: Option<Bytes>,
    /// `None` on the host, which isn't watched.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conditions: Option<Conditions>,
    /// On the host: the share of its cores' time that the runner lost to other work, if that was
    /// enough to spoil the sample.
    #[serde(default, skip_serializing_if = "is_default")]
    pub disturbed: Option<f64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub drafts: Option<Drafts>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stages: Option<Stages>,
    /// After a long case: its start again, at once and from an empty cache. The device is then as
    /// hot as at the end of the case, and the context as short as at its start.
    #[serde(default, skip_serializing_if = "is_default")]
    pub control: Option<Trace>,
    /// For an outside cell, whose trace has no times.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reported: Option<Reported>,
}

impl Sample {
    /// One that has no times. The format has a trace and a hash even where a tool gives neither.
    pub fn untimed(key: CellKey, round: u32, case: &Case) -> Self {
        let trace = Trace { prompt_tokens: case.prompt_tokens, ..Trace::default() };
        Self { key, round, case: case.name.clone(), trace, ..Self::default() }
    }

    /// Takes what a tool or a server told, in place of times.
    pub fn report(&mut self, reported: Reported) {
        self.trace.prompt_tokens = reported.prompt_tokens.unwrap_or(self.trace.prompt_tokens);
        self.reported = Some(reported);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Restart {
    /// By a signal from outside, as when memory runs out.
    Killed,
    Disconnected,
    Resumed,
}
