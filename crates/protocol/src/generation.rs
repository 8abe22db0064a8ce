//! What goes beside a `generate` or `score` job, and beside their answers.

use serde::{Deserialize, Serialize};

use crate::details::is_default;
use crate::{Drafts, Stages};

/// Beside a `generate` or `score` job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PromptDetails {
    /// The file that was last [opened](crate::Query::OpenMedia) comes after this many of the
    /// prompt's ids. A trace's `prompt_tokens` then counts its tokens too.
    #[serde(skip_serializing_if = "is_default")]
    pub media_at: Option<u32>,
}

/// Beside a `generated` event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct GeneratedDetails {
    /// From a runner that speculates.
    #[serde(skip_serializing_if = "is_default")]
    pub drafts: Option<Drafts>,
    /// For a prompt with media.
    #[serde(skip_serializing_if = "is_default")]
    pub stages: Option<Stages>,
}

/// Beside a `scored` event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ScoredDetails {
    /// For each step, how far the forced token's logit is below the largest, in standard deviations
    /// of that step's logits. `None` where that is not a number.
    #[serde(skip_serializing_if = "is_default")]
    pub gaps: Vec<Option<f32>>,
}
