//! Gemma 4, and the assistant that drafts from its embedding and its KV cache.

use pocketbench_models::gguf::{Value, ValueType};
use pocketbench_models::synthetic::vocabulary;

use super::decoder::{self, HEAD_SIZE, HEADS, KV_HEADS, SCORE_DEVIATION, TOKENS, WIDTH};
use super::sketch::Sketch;
use super::succession;

/// Short enough that the briefest case slides it.
const WINDOW: u32 = 32;
/// Sliding layers have smaller heads than full ones, as in the published models.
const SLIDING_HEAD_SIZE: u32 = HEAD_SIZE / 2;

const LAYERS: u32 = 4;
/// The last layers read the keys and values of the two before them, as in the models for phones.
const SHARING_LAYERS: u32 = 2;
/// The branches' deviations. In llama.cpp they overrule a token's successor about a quarter of the
/// time, and about half of the tokens are accepted when three are drafted at once.
const ATTENTION: f32 = 0.45;
const FEED_FORWARD: f32 = 0.25;

const ASSISTANT_LAYERS: u32 = 2;
/// llama.cpp refuses an assistant that is as wide as its target.
const ASSISTANT_WIDTH: u32 = 96;
/// Of the assistant's own branches and its use of the hidden state, which can only spoil its guess.
const ASSISTANT_NOISE: f32 = 0.15;

pub(super) fn target() -> Sketch {
    let mut model = begin("gemma4", LAYERS, WIDTH);
    model.set("attention.shared_kv_layers", SHARING_LAYERS);
    // The engine multiplies the embedding by the root of the width.
    let embedding = succession::embedding().into_iter().map(|value| value / (WIDTH as f32).sqrt());
    model.halves("token_embd.weight", &[WIDTH, TOKENS], embedding.collect());
    model.halves("output.weight", &[WIDTH, TOKENS], succession::output(WIDTH));
    for layer in 0..LAYERS {
        block(&mut model, layer, WIDTH, ATTENTION, FEED_FORWARD);
    }
    for layer in 0..LAYERS - SHARING_LAYERS {
        let name = |part| format!("blk.{layer}.{part}");
        let head = head_size(layer);
        model.matrix(&name("attn_k"), WIDTH, KV_HEADS * head, 1.0);
        model.matrix(&name("attn_v"), WIDTH, KV_HEADS * head, 1.0);
        model.norm(&name("attn_k_norm"), head, 1.0);
    }
    model
}

pub(super) fn assistant() -> Sketch {
    let width = ASSISTANT_WIDTH;
    let mut model = begin("gemma4-assistant", ASSISTANT_LAYERS, width);
    model.set("attention.shared_kv_layers", ASSISTANT_LAYERS);
    model.set("nextn_predict_layers", ASSISTANT_LAYERS);
    model.set("embedding_length_out", WIDTH);
    // Only ever its output matrix. Its input is the target's embedding, then the hidden state.
    model.halves("token_embd.weight", &[width, TOKENS], succession::output(width));
    model.passage("nextn.pre_projection", 2 * WIDTH, width, ASSISTANT_NOISE);
    model.matrix("nextn.post_projection", width, WIDTH, 1.0);
    for layer in 0..ASSISTANT_LAYERS {
        block(&mut model, layer, width, ASSISTANT_NOISE, ASSISTANT_NOISE);
    }
    model
}

fn begin(architecture: &'static str, layers: u32, width: u32) -> Sketch {
    let vocabulary = vocabulary::sentence_piece(TOKENS as usize);
    let mut model = decoder::begin(architecture, layers, width, vocabulary);
    let pattern = Value::array(ValueType::Bool, (0..layers).map(slides).collect());
    model.set("attention.sliding_window_pattern", pattern);
    model.set("attention.sliding_window", WINDOW);
    model.set("attention.key_length_swa", SLIDING_HEAD_SIZE);
    model.set("attention.value_length_swa", SLIDING_HEAD_SIZE);
    model.set("rope.dimension_count_swa", SLIDING_HEAD_SIZE);
    model.set("rope.freq_base_swa", 10_000f32);
    model.set("embedding_length_per_layer_input", 0u32);
    let pairs = HEAD_SIZE / 2;
    model.floats("rope_freqs.weight", &[pairs], vec![1.0; pairs as usize]);
    model.norm("output_norm", width, 1.0);
    model
}

/// A layer, but for its keys and values. A norm ends each branch, and sets its deviation.
fn block(model: &mut Sketch, layer: u32, width: u32, attention: f32, feed_forward: f32) {
    let name = |part| format!("blk.{layer}.{part}");
    let head = head_size(layer);
    model.norm(&name("attn_norm"), width, 1.0);
    model.matrix(&name("attn_q"), width, HEADS * head, 1.0);
    // This architecture leaves the scaling of scores to the weights.
    model.norm(&name("attn_q_norm"), head, SCORE_DEVIATION / (head as f32).sqrt());
    model.matrix(&name("attn_output"), HEADS * head, width, 1.0);
    model.norm(&name("post_attention_norm"), width, attention);
    model.norm(&name("ffn_norm"), width, 1.0);
    decoder::feed_forward(model, layer, width, 1.0);
    model.norm(&name("post_ffw_norm"), width, feed_forward);
    model.floats(&name("layer_output_scale.weight"), &[1], vec![1.0]);
}

/// An assistant takes its target's last layer to be full, and the one before it to slide.
fn slides(layer: u32) -> bool {
    layer.is_multiple_of(2)
}

fn head_size(layer: u32) -> u32 {
    if slides(layer) { SLIDING_HEAD_SIZE } else { HEAD_SIZE }
}
