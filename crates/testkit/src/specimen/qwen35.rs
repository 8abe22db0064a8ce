//! Qwen 3.5: gated delta-net layers between attention layers, then a multi-token prediction head.

use pocketbench_models::gguf::{Value, ValueType};
use pocketbench_models::synthetic::vocabulary;

use super::decoder::{self, HEAD_SIZE, HEADS, KV_HEADS, SCORE_DEVIATION, TOKENS, WIDTH};
use super::sketch::Sketch;
use super::succession;

/// Without the head's.
const LAYERS: u32 = 4;
/// Every second layer attends, and the others are recurrent.
const ATTENTION_INTERVAL: u32 = 2;

const KERNEL: u32 = 4;
const STATE: u32 = 32;
const KEY_HEADS: u32 = 2;
const VALUE_HEADS: u32 = 4;
/// The logarithm of what each head's state keeps at a typical step. The slow heads remember for
/// dozens of tokens, so a rejected draft that stays in the state goes on showing.
const DECAYS: [f32; VALUE_HEADS as usize] = [-0.01, -0.03, -0.1, -0.3];

/// The branches' scales. In llama.cpp they overrule a token's successor about a quarter of the
/// time, and about half of the tokens are accepted when three are drafted at once.
const RECURRENT: f32 = 1.0;
const ATTENTION: f32 = 1.2;
const FEED_FORWARD: f32 = 0.3;
/// Of the head's own branches and its use of the hidden state, which can only spoil its guess.
const HEAD_NOISE: f32 = 0.2;

pub(super) fn with_head() -> Sketch {
    let mut model = decoder::begin("qwen35", LAYERS + 1, WIDTH, vocabulary::bpe(TOKENS as usize));
    model.set("nextn_predict_layers", 1u32);
    model.set("full_attention_interval", ATTENTION_INTERVAL);
    // Pairs of a head's dimensions, for time, height and width.
    model.set("rope.dimension_sections", Value::array(ValueType::I32, vec![11, 11, 10, 0]));
    model.set("ssm.conv_kernel", KERNEL);
    model.set("ssm.state_size", STATE);
    model.set("ssm.group_count", KEY_HEADS);
    model.set("ssm.time_step_rank", VALUE_HEADS);
    model.set("ssm.inner_size", VALUE_HEADS * STATE);

    model.halves("token_embd.weight", &[WIDTH, TOKENS], succession::embedding());
    model.norm("output_norm", WIDTH, 1.0);
    model.halves("output.weight", &[WIDTH, TOKENS], succession::output(WIDTH));
    for layer in 0..LAYERS {
        if (layer + 1).is_multiple_of(ATTENTION_INTERVAL) {
            attention(&mut model, layer, ATTENTION);
        } else {
            recurrence(&mut model, layer);
        }
        norms_and_feed_forward(&mut model, layer, FEED_FORWARD);
    }
    head(&mut model);
    model
}

fn head(model: &mut Sketch) {
    let name = |part| format!("blk.{LAYERS}.nextn.{part}");
    attention(model, LAYERS, HEAD_NOISE);
    norms_and_feed_forward(model, LAYERS, HEAD_NOISE);
    // Its input is the token's embedding, then the hidden state.
    model.passage(&name("eh_proj"), 2 * WIDTH, WIDTH, HEAD_NOISE);
    for norm in ["enorm", "hnorm", "shared_head_norm"] {
        model.norm(&name(norm), WIDTH, 1.0);
    }
}

fn attention(model: &mut Sketch, layer: u32, scale: f32) {
    let name = |part| format!("blk.{layer}.{part}");
    let [queries, keys] = [HEADS, KV_HEADS].map(|heads| heads * HEAD_SIZE);
    // Each head's query is followed by a gate for its output.
    model.matrix(&name("attn_q"), WIDTH, 2 * queries, 1.0);
    model.matrix(&name("attn_k"), WIDTH, keys, 1.0);
    model.matrix(&name("attn_v"), WIDTH, keys, 1.0);
    model.norm(&name("attn_q_norm"), HEAD_SIZE, SCORE_DEVIATION);
    model.norm(&name("attn_k_norm"), HEAD_SIZE, 1.0);
    model.matrix(&name("attn_output"), queries, WIDTH, scale);
}

fn recurrence(model: &mut Sketch, layer: u32) {
    let name = |part| format!("blk.{layer}.{part}");
    let values = VALUE_HEADS * STATE;
    let channels = 2 * KEY_HEADS * STATE + values;
    model.matrix(&name("attn_qkv"), WIDTH, channels, 1.0);
    model.matrix(&name("attn_gate"), WIDTH, values, 1.0);
    // Small enough that SiLU is nearly linear after it. Its mean would otherwise fill the state.
    model.noise(&name("ssm_conv1d.weight"), &[KERNEL, channels], 0.15);
    model.noise(&name("ssm_dt.bias"), &[VALUE_HEADS], 0.25);
    model.floats(&name("ssm_a"), &[VALUE_HEADS], DECAYS.to_vec());
    model.matrix(&name("ssm_alpha"), WIDTH, VALUE_HEADS, 1.0);
    model.matrix(&name("ssm_beta"), WIDTH, VALUE_HEADS, 1.0);
    model.norm(&name("ssm_norm"), STATE, 1.0);
    model.matrix(&name("ssm_out"), values, WIDTH, RECURRENT);
}

fn norms_and_feed_forward(model: &mut Sketch, layer: u32, scale: f32) {
    model.norm(&format!("blk.{layer}.attn_norm"), WIDTH, 1.0);
    model.norm(&format!("blk.{layer}.post_attention_norm"), WIDTH, 1.0);
    decoder::feed_forward(model, layer, WIDTH, scale);
}
