//! What goes with a cell's model: a projector and its file, or a drafter.

use pocketbench_protocol::{Bytes, DraftMethod, MediaFacts};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ModelInfo;

/// The file that is in each of a cell's prompts. Its name and contents are never stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Media {
    /// Only its kind, if the model couldn't take it.
    #[serde(flatten)]
    pub facts: MediaFacts,
    pub sha256: String,
    /// The image or the recording that comes with pocketbench.
    pub built_in: bool,
    /// `None` if the model has none.
    pub projector: Option<ProjectorInfo>,
}

/// The encoder that turns media into the model's embeddings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProjectorInfo {
    pub sha256: String,
    pub bytes: Bytes,
    /// Random weights, made by pocketbench.
    pub synthetic: bool,
}

/// How a cell speculates. The same run has the same cell without it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Speculation {
    /// `None` for the heads that are built into the model.
    pub drafter: Option<Drafter>,
    pub draft_tokens: u32,
    /// The prompts were cut or repeated to exact lengths, and repeated text is easy to draft.
    pub sized_prompts: bool,
    /// `None` if the cell was never loaded.
    pub method: Option<DraftMethod>,
    /// `None` if the output was not compared with plain decoding.
    pub fidelity: Option<Fidelity>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Drafter {
    pub model: String,
    pub quant: String,
    pub weights: ModelInfo,
}

/// What plain greedy decoding makes of each token that speculation generated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Fidelity {
    pub tokens: u32,
    /// Those for which it would have chosen another.
    pub differing: u32,
    /// The furthest that such a token's logit is below the largest, in standard deviations.
    pub largest_gap: f64,
}
