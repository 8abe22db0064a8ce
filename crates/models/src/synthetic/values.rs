//! How large each tensor's random values are.
//!
//! The embedding has a variance of 1, and all the layers together add a few times that, however many
//! there are. With much less, a fault in attention would not show in the logits. With much more,
//! rounding errors would grow from layer to layer until they looked like a fault. With these
//! values, on 36 layers of width 256 in Q4_0 and up to 512 tokens, llama.cpp's rounding moves the logits
//! by 0.025 of their size, and the wrong RoPE layout by more than 0.5.

use std::io::Write;

use anyhow::Result;
use fastrand::Rng;

use super::blocks;
use crate::gguf::TensorType;
use crate::shape::{Role, Shape, Weight};

/// Of the scaled products of queries and keys: each position attends to a few others, not one or all.
const SCORE_DEVIATION: f32 = 1.5;
/// The variance that all attention branches would add if each attended to one position. Averaging
/// over many leaves far less, except of what all positions share, which a larger value lets take over.
const ATTENTION_VARIANCE: f32 = 6.0;
/// The variance that all feed-forward branches add.
const FEED_FORWARD_VARIANCE: f32 = 2.0;
/// The variance of silu(gate) × up, when both are standard normal.
pub const GATED_VARIANCE: f32 = 0.356;
/// Norms and biases vary enough that an engine which skipped them would be noticed.
const NORM_DEVIATION: f32 = 0.2;
const BIAS_DEVIATION: f32 = 0.25;

pub(super) fn write(
    shape: &Shape,
    weight: &Weight,
    rng: &mut Rng,
    output: &mut dyn Write,
) -> Result<()> {
    let length = weight.spec.row_length();
    let rows: u64 = weight.spec.dimensions.iter().skip(1).product();
    // A matrix of this deviation keeps its input's variance.
    let unit = (length as f32).sqrt().recip();
    let query_or_key = SCORE_DEVIATION.sqrt();
    let branch = |variance: f32| unit * (variance / shape.layers as f32).sqrt();

    let mut matrix =
        |rows, deviation| blocks::write(weight.spec.kind, length, rows, deviation, rng, output);
    let vector = match &weight.role {
        Role::Embedding => return matrix(rows, 1.0),
        Role::QueryOrKey => return matrix(rows, unit * query_or_key),
        Role::Value | Role::GateOrUp | Role::Output => return matrix(rows, unit),
        Role::QueryKeyValue => {
            let value_rows = u64::from(shape.kv_heads) * u64::from(shape.head_size);
            matrix(rows - value_rows, unit * query_or_key)?;
            return matrix(value_rows, unit);
        }
        Role::AttentionOutput => return matrix(rows, branch(ATTENTION_VARIANCE)),
        Role::Down => {
            return matrix(rows, branch(FEED_FORWARD_VARIANCE / GATED_VARIANCE));
        }
        Role::Bias => (0..length).map(|_| BIAS_DEVIATION * standard(rng)).collect(),
        Role::HeadNorm => (0..length).map(|_| query_or_key * gain(rng)).collect(),
        // Scaled for the embedding. Without the signs, each token would always predict itself.
        Role::OutputNorm if shape.tied => {
            (0..length).map(|_| gain(rng) * if rng.bool() { unit } else { -unit }).collect()
        }
        Role::Norm | Role::OutputNorm => (0..length).map(|_| gain(rng)).collect(),
        Role::RopeFactors(factors) => factors.clone(),
    };
    Ok(output.write_all(&TensorType::F32.encode(&vector)?)?)
}

pub fn gain(rng: &mut Rng) -> f32 {
    1.0 + NORM_DEVIATION * standard(rng)
}

/// Uniform, with a mean of 0 and a variance of 1.
pub fn standard(rng: &mut Rng) -> f32 {
    (rng.f32() - 0.5) * 12f32.sqrt()
}
