//! Results that no runner timed: those of a vendor's tool, of a server, or of an imported file.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Span;
use crate::details::is_default;

/// Beside such a cell. Like all details it may gain fields: build it with `..Default::default()`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Outside {
    pub timing: Timing,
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

impl Outside {
    /// The option for the tokens that were in the context when a test began.
    pub const DEPTH: &str = "depth";
}

/// Whose clock it was.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "json-schema", schemars(transform = crate::json_schema::open_set))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Timing {
    /// Ours, at the far end of a server's stream.
    ClientTimed,
    /// The tool's own.
    #[default]
    #[serde(other)]
    EngineReported,
}

/// One case of such a cell, in place of a trace. What the tool doesn't tell is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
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
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct RealCounts {
    pub case: String,
    /// The least and the most, over rounds.
    pub prompt_tokens: Option<(u32, u32)>,
    pub gen_tokens: Option<(u32, u32)>,
}

/// For a field that every runner's cell has, and that an outside one may lack. Its type is older
/// than that, so it is then zero or empty in Rust, and `null` in a file.
pub(crate) mod null_if_unknown {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::details::is_default;

    pub(crate) fn serialize<T, S>(value: &T, serializer: S) -> Result<S::Ok, S::Error>
    where
        T: Default + PartialEq + Serialize,
        S: Serializer,
    {
        (!is_default(value)).then_some(value).serialize(serializer)
    }

    pub(crate) fn deserialize<'de, T, D>(deserializer: D) -> Result<T, D::Error>
    where
        T: Default + Deserialize<'de>,
        D: Deserializer<'de>,
    {
        Option::deserialize(deserializer).map(Option::unwrap_or_default)
    }
}
