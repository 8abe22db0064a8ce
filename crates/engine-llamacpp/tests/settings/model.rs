//! The least that llama.cpp takes for a model: one layer of f32 weights, and no tokenizer.

use std::path::PathBuf;

const WIDTH: u64 = 64;
const VOCABULARY: u64 = 32;
const ALIGNMENT: usize = 32;

// GGUF's codes for the types of values, and of tensors.
const U32: u32 = 4;
const F32: u32 = 6;
const STRING: u32 = 8;
const F32_TENSOR: u32 = 0;

fn string(text: &str) -> Vec<u8> {
    [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat()
}

pub fn write(heads: u32) -> PathBuf {
    write_as("llama", heads)
}

/// Each test has a file of its own, as they run at once.
pub fn write_as(architecture: &str, heads: u32) -> PathBuf {
    let number = |value: u64| (U32, (value as u32).to_le_bytes().to_vec());
    let keys = [
        ("general.architecture", (STRING, string(architecture))),
        ("tokenizer.ggml.model", (STRING, string("none"))),
        ("llama.vocab_size", number(VOCABULARY)),
        ("llama.context_length", number(256)),
        ("llama.block_count", number(1)),
        ("llama.embedding_length", number(WIDTH)),
        ("llama.feed_forward_length", number(WIDTH)),
        ("llama.attention.head_count", number(heads.into())),
        ("llama.attention.layer_norm_rms_epsilon", (F32, 1e-5f32.to_le_bytes().to_vec())),
    ];
    let mut tensors = vec![("token_embd".to_owned(), vec![WIDTH, VOCABULARY])];
    for name in ["output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"] {
        tensors.push((name.into(), vec![WIDTH]));
    }
    for name in ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"] {
        tensors.push((format!("blk.0.{name}"), vec![WIDTH, WIDTH]));
    }

    let mut file = b"GGUF\x03\0\0\0".to_vec();
    file.extend([tensors.len(), keys.len()].iter().flat_map(|&count| (count as u64).to_le_bytes()));
    for (name, (kind, value)) in keys {
        let name = name.replace("llama", architecture);
        file.extend([string(&name), kind.to_le_bytes().into(), value].concat());
    }
    let mut values = 0u64;
    for (name, shape) in tensors {
        file.extend(string(&format!("{name}.weight")));
        file.extend((shape.len() as u32).to_le_bytes());
        file.extend(shape.iter().flat_map(|length| length.to_le_bytes()));
        file.extend(F32_TENSOR.to_le_bytes());
        file.extend((4 * values).to_le_bytes());
        values += shape.iter().product::<u64>();
    }
    file.resize(file.len().next_multiple_of(ALIGNMENT), 0);
    let scattered = |index: u64| ((index * index) as f64).sin() as f32 / 2.0;
    file.extend((0..values).flat_map(|index| scattered(index).to_le_bytes()));

    let name = format!("{}.gguf", std::thread::current().name().unwrap());
    let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
    std::fs::write(&path, file).unwrap();
    path
}
