//! Speculative decoding: something cheap drafts a few tokens, and the model checks them in one step.

use std::fmt;

use serde::{Deserialize, Serialize};

/// In a `load` job: every generation then speculates.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Drafting {
    /// The file that drafts. `None` is the heads that are built into the model.
    pub model: Option<String>,
    /// Further files that the engine will find by itself.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub companions: Vec<String>,
    /// The most tokens that are drafted for one step.
    pub tokens: u32,
}

impl Drafting {
    /// Far more than any drafter gets right in a row.
    pub const MOST_TOKENS: u32 = 32;
}

/// How the engine drafts with what it was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "json-schema", schemars(transform = crate::open_set))]
#[serde(rename_all = "snake_case")]
pub enum DraftMethod {
    /// Multi-token prediction heads, which go on from the model's hidden state.
    MtpHeads,
    /// A small model that shares the model's KV cache, as Gemma 4's does.
    Assistant,
    /// A model of its own, with the same vocabulary.
    DraftModel,
    /// One that this release doesn't know.
    #[serde(other)]
    Other,
}

impl fmt::Display for DraftMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::MtpHeads => "MTP heads",
            Self::Assistant => "assistant",
            Self::DraftModel => "draft model",
            Self::Other => "other",
        })
    }
}

/// What one generation drafted. The shared runner counts it, not the engine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Drafts {
    pub drafted: u32,
    /// Drafted tokens that became output.
    pub accepted: u32,
    /// Generated after the first end-of-sequence token, where text is no longer natural. `None` if
    /// the engine doesn't know its end-of-sequence tokens.
    pub tokens_past_end: Option<u32>,
}
