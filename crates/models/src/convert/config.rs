//! A decoder's shape, from transformers' `config.json`.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::shape::{Architecture, Shape};

pub(super) struct Decoder {
    pub shape: Shape,
    pub family: Family,
}

/// What the decoder is part of.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Family {
    Llama,
    Idefics3,
}

#[derive(Deserialize)]
struct Whole {
    model_type: String,
    text_config: Option<serde_json::Value>,
}

#[derive(Deserialize)]
struct Config {
    model_type: String,
    hidden_act: String,
    num_hidden_layers: u32,
    hidden_size: u32,
    intermediate_size: u32,
    num_attention_heads: u32,
    num_key_value_heads: Option<u32>,
    head_dim: Option<u32>,
    vocab_size: u32,
    max_position_embeddings: u32,
    rope_theta: f32,
    rope_scaling: Option<IgnoredAny>,
    rms_norm_eps: f32,
    #[serde(default)]
    tie_word_embeddings: bool,
}

pub(super) fn parse(json: &str) -> Result<Decoder> {
    let (config, family): (Config, _) = match serde_json::from_str(json)? {
        Whole { model_type, text_config: Some(text) } if model_type == "idefics3" => {
            (serde_json::from_value(text).context("text_config")?, Family::Idefics3)
        }
        _ => (serde_json::from_str(json)?, Family::Llama),
    };
    ensure!(
        config.model_type == "llama"
            && config.hidden_act == "silu"
            && config.rope_scaling.is_none(),
        "only plain llama models, without RoPE scaling, can be converted: use a published GGUF"
    );
    let heads = config.num_attention_heads;
    let head_size = config.head_dim.or(config.hidden_size.checked_div(heads)).unwrap_or(0);
    let shape = Shape {
        architecture: Architecture::Llama,
        layers: config.num_hidden_layers,
        width: config.hidden_size,
        feed_forward: config.intermediate_size,
        heads,
        kv_heads: config.num_key_value_heads.unwrap_or(heads),
        head_size,
        vocabulary: config.vocab_size,
        context: config.max_position_embeddings,
        rope_base: config.rope_theta,
        rope_scaling: None,
        norm_epsilon: config.rms_norm_eps,
        tied: config.tie_word_embeddings,
    };
    shape
        .check()
        .context("its sizes are impossible (delete it, and it will be downloaded again)")?;
    Ok(Decoder { shape, family })
}
