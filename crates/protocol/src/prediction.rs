//! How likely a model finds the next token of a text. A whole row of logits would be too much to send.

use serde::{Deserialize, Serialize};

use crate::TokenId;

/// One step. Probabilities are natural logarithms, of a softmax over the whole vocabulary.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prediction {
    /// The id of the largest logit; `None` if any is NaN or plus infinity.
    pub top: Option<TokenId>,
    /// That of the token which does come next.
    pub next: f32,
    /// Those of the tokens that were asked for, or drawn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub asked: Vec<f32>,
    /// Every token that is at least as likely as [`GRAIN`](Self::GRAIN), and any other with a
    /// chance of its probability over that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub drawn: Vec<TokenId>,
}

impl Prediction {
    /// A step of running text then draws about 50 tokens, and never more than 257.
    pub const GRAIN: f64 = 1.0 / 256.0;
    /// Stands for any smaller logarithm, as JSON has no infinity.
    pub const LEAST: f32 = -100.0;
}
