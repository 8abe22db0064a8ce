//! A decoder's shape, from transformers' `config.json`.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::upstream::unsupported;
use crate::shape::{Architecture, RopeScaling, Shape};

/// What transformers takes where the file says nothing.
const DEFAULT_ROPE_BASE: f32 = 10_000.0;
const DEFAULT_QWEN3_HEAD_SIZE: u32 = 128;

pub(super) struct Decoder {
    pub shape: Shape,
    pub family: Family,
}

/// What the decoder is part of.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Family {
    Text,
    Idefics3,
}

impl Family {
    /// Of the names of the decoder's tensors.
    pub fn prefix(self) -> &'static str {
        match self {
            Family::Text => "model",
            Family::Idefics3 => "model.text_model",
        }
    }
}

#[derive(Deserialize)]
struct Config {
    hidden_act: Option<String>,
    num_hidden_layers: u32,
    hidden_size: u32,
    intermediate_size: u32,
    num_attention_heads: u32,
    num_key_value_heads: Option<u32>,
    head_dim: Option<u32>,
    vocab_size: u32,
    max_position_embeddings: u32,
    rope_theta: Option<f32>,
    #[serde(default)]
    rope_scaling: Value,
    /// transformers 5 has this in place of the two above.
    #[serde(default)]
    rope_parameters: Value,
    rms_norm_eps: f32,
    #[serde(default)]
    tie_word_embeddings: bool,
}

#[derive(Deserialize)]
struct Llama3 {
    factor: f32,
    low_freq_factor: f32,
    high_freq_factor: f32,
    original_max_position_embeddings: u32,
}

pub(super) fn parse(json: &str) -> Result<Decoder> {
    let whole: Value = serde_json::from_str(json)?;
    let (decoder, family) = match &whole["text_config"] {
        text if whole["model_type"] == "idefics3" => (text, Family::Idefics3),
        _ => (&whole, Family::Text),
    };
    let named = decoder["model_type"].as_str().context("it names no model_type")?;
    let architecture = Architecture::named(named)
        .filter(|&known| known != Architecture::Phi3)
        .ok_or_else(|| unsupported(format!("the architecture '{}'", named.escape_debug())))?;
    ensure!(
        whole["quantization_config"].is_null(),
        unsupported("weights that are already quantised, as by GPTQ, AWQ or bitsandbytes")
    );
    let config = Config::deserialize(decoder)?;
    if let Some(other) = config.hidden_act.filter(|name| name != "silu") {
        bail!(unsupported(format!("the activation '{}'", other.escape_debug())));
    }
    let heads = config.num_attention_heads;
    let usual_head_size = match architecture {
        Architecture::Qwen3 => DEFAULT_QWEN3_HEAD_SIZE,
        _ => config.hidden_size.checked_div(heads).unwrap_or(0),
    };
    // People add the older key to newer files, and transformers then goes by it.
    let rope =
        if config.rope_scaling.is_null() { &config.rope_parameters } else { &config.rope_scaling };
    let bases = [rope, &config.rope_parameters].map(|keys| keys["rope_theta"].as_f64());
    let base = bases.into_iter().flatten().next().map(|base| base as f32);
    let shape = Shape {
        architecture,
        layers: config.num_hidden_layers,
        width: config.hidden_size,
        feed_forward: config.intermediate_size,
        heads,
        kv_heads: config.num_key_value_heads.unwrap_or(heads),
        head_size: config.head_dim.unwrap_or(usual_head_size),
        vocabulary: config.vocab_size,
        context: config.max_position_embeddings,
        rope_base: base.or(config.rope_theta).unwrap_or(DEFAULT_ROPE_BASE),
        rope_scaling: scaling(rope, architecture)?,
        norm_epsilon: config.rms_norm_eps,
        tied: config.tie_word_embeddings,
    };
    shape.check().context("its sizes are impossible")?;
    Ok(Decoder { shape, family })
}

fn scaling(rope: &Value, architecture: Architecture) -> Result<Option<RopeScaling>> {
    match rope["rope_type"].as_str().or(rope["type"].as_str()) {
        Some("default") => Ok(None),
        None if rope["factor"].is_null() => Ok(None),
        Some("llama3") if architecture == Architecture::Llama => {
            let given = Llama3::deserialize(rope)?;
            Ok(Some(RopeScaling::Llama3 {
                factor: given.factor,
                low_frequency: given.low_freq_factor,
                high_frequency: given.high_freq_factor,
                original_context: given.original_max_position_embeddings,
            }))
        }
        kind => {
            bail!(unsupported(format!("{} RoPE scaling", kind.unwrap_or("this").escape_debug())))
        }
    }
}
