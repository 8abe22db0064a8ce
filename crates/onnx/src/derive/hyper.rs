//! A model's hyperparameters, read as llama.cpp reads them.

use anyhow::{Context, Result, ensure};
use pocketbench_models::gguf::{Metadata, Value, key};

use super::source::{Source, unsupported};

pub(super) const EMBEDDING: &str = "token_embd.weight";

/// Far above any real model's sizes, and low enough that sums of a few can't overflow.
const MAX_SIZE: u64 = 1 << 24;

/// Four times the largest published. The rotary tables grow with it, and are made before tensors are checked.
const MAX_HEAD_SIZE: u32 = 2048;

/// GroupQueryAttention's fused rotary takes only heads, and rotated parts of heads, in these steps.
const HEAD_STEP: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Architecture {
    Llama,
    Qwen2,
    Qwen3,
    Phi3,
}

impl Architecture {
    pub fn name(self) -> &'static str {
        match self {
            Architecture::Llama => "llama",
            Architecture::Qwen2 => "qwen2",
            Architecture::Qwen3 => "qwen3",
            Architecture::Phi3 => "phi3",
        }
    }

    fn read(metadata: &Metadata) -> Result<Architecture> {
        use Architecture::*;
        let name = metadata.text(key::ARCHITECTURE).unwrap_or_default();
        [Llama, Qwen2, Qwen3, Phi3].into_iter().find(|known| known.name() == name).ok_or_else(
            || unsupported(format!("the {name} architecture (only llama, qwen2, qwen3 and phi3)")),
        )
    }
}

/// The metadata under one architecture's prefix.
pub(super) struct Keys<'a>(pub &'a Metadata, pub Architecture);

impl Keys<'_> {
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(&format!("{}.{key}", self.1.name()))
    }

    pub fn number(&self, key: &str) -> Option<u64> {
        self.get(key)?.as_number()
    }

    pub fn float(&self, key: &str) -> Option<f32> {
        match self.get(key)? {
            &Value::F32(number) => Some(number),
            _ => None,
        }
    }

    fn size(&self, key: &str, default: Option<u32>) -> Result<u32> {
        let number = match self.get(key) {
            Some(Value::Array(..)) => return Err(unsupported(format!("a {key} for each layer"))),
            Some(value) => value.as_number(),
            None => default.map(u64::from),
        };
        size(number, key)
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
        let architecture = Architecture::read(&source.metadata)?;
        let keys = Keys(&source.metadata, architecture);
        if keys.number("expert_count").is_some_and(|experts| experts > 0) {
            return Err(unsupported("a mixture of experts".into()));
        }
        let width = keys.size("embedding_length", None)?;
        let heads = keys.size("attention.head_count", None)?;
        let kv_heads = keys.size("attention.head_count_kv", Some(heads))?;
        let head_size = keys.size("attention.key_length", Some(width / heads))?;
        let rotated = keys.size("rope.dimension_count", Some(head_size))?;
        size(Some(u64::from(heads) * u64::from(head_size)), "attention width")?;
        ensure!(heads.is_multiple_of(kv_heads), missing("attention.head_count_kv"));
        ensure!(head_size <= MAX_HEAD_SIZE, missing("attention.key_length"));
        ensure!(rotated <= head_size, missing("rope.dimension_count"));
        if keys.size("attention.value_length", Some(width / heads))? != head_size {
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
            layers: keys.size("block_count", None)?,
            width,
            feed_forward: keys.size("feed_forward_length", None)?,
            heads,
            kv_heads,
            head_size,
            rotated,
            vocabulary: size(source.dimensions(EMBEDDING)?.get(1).copied(), EMBEDDING)?,
            epsilon: keys.float(epsilon).with_context(|| missing(epsilon))?,
        })
    }
}
