//! The genai_config.json of a derived model, with which it passes for an onnxruntime-genai export.

use pocketbench_models::gguf::{Metadata, key};
use serde_json::{Value, json};

use super::hyper::Hyper;
use crate::files::GRAPH_FILE;

pub(super) fn config(metadata: &Metadata, hyper: &Hyper, context: u32) -> Value {
    let eos = metadata.number(key::EOS).unwrap_or(0);
    json!({
        "model": {
            "type": hyper.architecture.name(),
            "context_length": context,
            "vocab_size": hyper.vocabulary,
            "bos_token_id": metadata.number(key::BOS).unwrap_or(eos),
            "eos_token_id": eos,
            "pad_token_id": metadata.number(key::PADDING).unwrap_or(eos),
            "decoder": {
                "filename": GRAPH_FILE,
                "session_options": { "provider_options": [] },
                "head_size": hyper.head_size,
                "hidden_size": hyper.width,
                "num_attention_heads": hyper.heads,
                "num_hidden_layers": hyper.layers,
                "num_key_value_heads": hyper.kv_heads,
                "inputs": {
                    "input_ids": "input_ids",
                    "attention_mask": "attention_mask",
                    "past_key_names": "past_key_values.%d.key",
                    "past_value_names": "past_key_values.%d.value",
                },
                "outputs": {
                    "logits": "logits",
                    "present_key_names": "present.%d.key",
                    "present_value_names": "present.%d.value",
                },
            },
        },
        "search": { "max_length": context, "past_present_share_buffer": true },
    })
}
