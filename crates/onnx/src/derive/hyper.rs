//! A model's hyperparameters, read as llama.cpp reads them.

use anyhow::{Context, Result, ensure};
use pocketbench_models::gguf::{Metadata, Value, key};
use pocketbench_models::shape::Architecture;

use super::source::{Source, unsupported};

pub(super) const EMBEDDING: &str = "token_embd.weight";

/// Far above any real model's sizes, and low enough that sums of a few can't overflow.
const MAX_SIZE: u64 = 1 << 24;

/// Four times the largest published. The rotary tables grow with it, and are made before tensors are checked.
const MAX_HEAD_SIZE: u32 = 2048;

/// GroupQueryAttention's fused rotary takes only heads, and rotated parts of heads, in these steps.
const HEAD_STEP: u32 = 16;

pub(super) fn float(metadata: &Metadata, name: &str) -> Option<f32> {
    match metadata.of_architecture(name)? {
        &Value::F32(number) => Some(number),
        _ => None,
    }
}

fn size(number: Option<u64>, what: &str) -> Result<u32> {
    let usable = number.filter(|number| (1..=MAX_SIZE).contains(number));
    usable.map(|number| number as u32).with_context(|| missing(what))
}

fn missing(what: &str) -> String {
    format!("the GGUF has no usable {what}: convert the model again")
}

pub(super) struct Hyper {
    pub architecture: Architecture,
    pub layers: u32,
    pub width: u32,
    pub feed_forward: u32,
    pub heads: u32,
    pub kv_heads: u32,
    pub head_size: u32,
    /// How much of each head is rotated.
    pub rotated: u32,
    pub vocabulary: u32,
    pub epsilon: f32,
}

impl Hyper {
    pub fn read(source: &Source) -> Result<Hyper> {
        let metadata = &source.metadata;
        let name = metadata.text(key::ARCHITECTURE).unwrap_or_default();
        let architecture = Architecture::named(name).ok_or_else(|| {
            unsupported(format!("the {name} architecture (only llama, qwen2, qwen3 and phi3)"))
        })?;
        if metadata.size("expert_count").is_some_and(|experts| experts > 0) {
            return Err(unsupported("a mixture of experts".into()));
        }
        let stated = |key: &str, default: Option<u32>| match metadata.of_architecture(key) {
            Some(Value::Array(..)) => Err(unsupported(format!("a {key} for each layer"))),
            Some(value) => size(value.as_number(), key),
            None => size(default.map(u64::from), key),
        };
        let width = stated("embedding_length", None)?;
        let heads = stated("attention.head_count", None)?;
        let kv_heads = stated("attention.head_count_kv", Some(heads))?;
        let head_size = stated("attention.key_length", Some(width / heads))?;
        let rotated = stated("rope.dimension_count", Some(head_size))?;
        size(Some(u64::from(heads) * u64::from(head_size)), "attention width")?;
        ensure!(heads.is_multiple_of(kv_heads), missing("attention.head_count_kv"));
        ensure!(head_size <= MAX_HEAD_SIZE, missing("attention.key_length"));
        ensure!(rotated <= head_size, missing("rope.dimension_count"));
        if stated("attention.value_length", Some(width / heads))? != head_size {
            return Err(unsupported("keys and values of different sizes".into()));
        }
        if !head_size.is_multiple_of(HEAD_STEP) || !rotated.is_multiple_of(HEAD_STEP) {
            return Err(unsupported(format!(
                "heads of {head_size}, {rotated} of it rotated (both must be multiples of {HEAD_STEP})"
            )));
        }
        let epsilon = "attention.layer_norm_rms_epsilon";
        Ok(Hyper {
            architecture,
            layers: stated("block_count", None)?,
            width,
            feed_forward: stated("feed_forward_length", None)?,
            heads,
            kv_heads,
            head_size,
            rotated,
            vocabulary: size(source.dimensions(EMBEDDING)?.get(1).copied(), EMBEDDING)?,
            epsilon: float(metadata, epsilon).with_context(|| missing(epsilon))?,
        })
    }
}
