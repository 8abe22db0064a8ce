use std::collections::HashMap;
use std::fs;

use half::{bf16, f16};
use pocketbench_testkit::{damaged_bytes, damaged_json};
use proptest::prelude::*;
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::json;

use super::*;
use crate::catalog::Catalog;
use crate::gguf;
use crate::gguf::{Header, TensorType, Value, ValueType, key};

pub type Files = HashMap<&'static str, Vec<u8>>;

pub const TENSORS: [(&str, &[usize]); 11] = [
    ("model.embed_tokens.weight", &[6, 8]),
    ("model.norm.weight", &[8]),
    ("model.layers.0.input_layernorm.weight", &[8]),
    ("model.layers.0.post_attention_layernorm.weight", &[8]),
    ("model.layers.0.self_attn.q_proj.weight", &[8, 8]),
    ("model.layers.0.self_attn.k_proj.weight", &[4, 8]),
    ("model.layers.0.self_attn.v_proj.weight", &[4, 8]),
    ("model.layers.0.self_attn.o_proj.weight", &[8, 8]),
    ("model.layers.0.mlp.gate_proj.weight", &[12, 8]),
    ("model.layers.0.mlp.up_proj.weight", &[12, 8]),
    ("model.layers.0.mlp.down_proj.weight", &[8, 12]),
];

/// Every weight is its row's number times `scale`.
pub fn safetensors(tensors: &[(&str, &[usize])], scale: f32) -> Vec<u8> {
    let data = |shape: &[usize]| -> Vec<u8> {
        let rows = (0..shape.iter().product()).map(|index: usize| index / shape.last().unwrap());
        rows.flat_map(|row| bf16::from_f32(row as f32 * scale).to_le_bytes()).collect()
    };
    let data: Vec<_> = tensors.iter().map(|(_, shape)| data(shape)).collect();
    let views = tensors.iter().zip(&data);
    let views = views.map(|((name, shape), data)| {
        (*name, TensorView::new(Dtype::BF16, shape.to_vec(), data).unwrap())
    });
    safetensors::serialize(views, None).unwrap()
}

/// A one-layer model, as a hub repository would hold it.
pub fn checkpoint() -> Files {
    let config = json!({
        "model_type": "llama", "hidden_act": "silu", "num_hidden_layers": 1, "hidden_size": 8,
        "intermediate_size": 12, "num_attention_heads": 2, "num_key_value_heads": 1, "vocab_size": 6,
        "max_position_embeddings": 64, "rope_theta": 100000, "rope_scaling": null, "rms_norm_eps": 1e-5,
        "tie_word_embeddings": true,
    });
    let tokenizer = json!({
        "model": { "vocab": { "<end>": 0, "a": 1, "b": 2, "ab": 3 }, "merges": [["a", "b"]] },
        "added_tokens": [
            { "id": 0, "content": "<end>", "special": true },
            { "id": 4, "content": "<think>", "special": false },
        ],
    });
    let tokenizer_config =
        json!({ "eos_token": { "content": "<end>" }, "chat_template": "{{ eos_token }}" });
    let mut files = Files::from(
        [(CONFIG, config), (TOKENIZER, tokenizer), (TOKENIZER_CONFIG, tokenizer_config)]
            .map(|(name, json)| (name, json.to_string().into_bytes())),
    );
    files.insert(WEIGHTS, safetensors(&TENSORS, 1.0));
    files
}

fn convert(files: &Files) -> Result<(Header, Vec<u8>)> {
    let folder = tempfile::tempdir()?;
    for (name, contents) in files {
        fs::write(folder.path().join(name), contents)?;
    }
    let target = folder.path().join("out.gguf");
    to_f16(&Catalog::built_in()?.entries[0], folder.path(), &target)?;
    Ok((gguf::open(&target)?, fs::read(target)?))
}

#[test]
fn only_query_and_key_rows_are_interleaved_within_each_head() {
    let (header, bytes) = convert(&checkpoint()).unwrap();
    let rows = |name: &str| -> Vec<f32> {
        let tensor = header.tensors.iter().find(|tensor| tensor.spec.name == name).unwrap();
        let data = &bytes[tensor.position as usize..][..tensor.spec.bytes().unwrap() as usize];
        data.chunks(16).map(|row| f16::from_le_bytes([row[0], row[1]]).to_f32()).collect()
    };
    assert_eq!(rows("blk.0.attn_q.weight"), [0., 2., 1., 3., 4., 6., 5., 7.]);
    assert_eq!(rows("blk.0.attn_k.weight"), [0., 2., 1., 3.]);
    assert_eq!(rows("blk.0.attn_v.weight"), [0., 1., 2., 3.]);
}

#[test]
fn norms_are_f32_and_a_tied_model_has_no_output_matrix() {
    let (header, _) = convert(&checkpoint()).unwrap();
    for gguf::Tensor { spec, .. } in &header.tensors {
        assert_eq!(
            spec.kind,
            if spec.name.contains("norm") { TensorType::F32 } else { TensorType::F16 }
        );
        assert_ne!(spec.name, "output.weight");
    }
    assert_eq!(header.tensors.len(), TENSORS.len());
}

#[test]
fn the_vocabulary_is_typed_and_padded_to_the_embedding() {
    let metadata = convert(&checkpoint()).unwrap().0.metadata;
    let expected = [
        (
            key::TOKENS,
            Value::array(ValueType::Text, vec!["<end>", "a", "b", "ab", "<think>", "[PAD5]"]),
        ),
        ("tokenizer.ggml.token_type", Value::array(ValueType::I32, vec![3, 1, 1, 1, 4, 5])),
        ("tokenizer.ggml.merges", Value::array(ValueType::Text, vec!["a b"])),
        ("tokenizer.ggml.pre", "smollm".into()),
        ("tokenizer.ggml.add_bos_token", false.into()),
        (key::EOS, 0u32.into()),
    ];
    for (key, value) in expected {
        assert_eq!(metadata.get(key), Some(&value));
    }
}

#[test]
fn a_checkpoint_that_would_convert_wrongly_is_refused() {
    let config = |from, to| {
        String::from_utf8(checkpoint()[CONFIG].clone()).unwrap().replace(from, to).into_bytes()
    };
    let bias = [&TENSORS[..], &[("model.layers.0.self_attn.q_proj.bias", &[8])]].concat();
    let whole = safetensors(&TENSORS, 1.0);
    let cases = [
        (CONFIG, config("null", "{\"factor\":8}"), "RoPE scaling"),
        (CONFIG, config(":12", ":16"), "config.json implies"),
        (CONFIG, config("heads\":2", "heads\":0"), "impossible"),
        (WEIGHTS, safetensors(&bias, 1.0), "q_proj.bias"),
        (WEIGHTS, safetensors(&TENSORS[1..], 1.0), "no model.embed_tokens"),
        (WEIGHTS, safetensors(&TENSORS, 1e6), "f16 can't"),
        (WEIGHTS, whole[..whole.len() - 1].to_vec(), "downloaded again"),
    ];
    for (name, contents, expected) in cases {
        let mut files = checkpoint();
        files.insert(name, contents);
        let error = format!("{:#}", convert(&files).unwrap_err());
        assert!(error.contains(expected), "{error}");
    }
}

/// `files`, with one of `names` damaged.
pub fn damaged(files: Files, names: &[&'static str]) -> impl Strategy<Value = Files> + use<> {
    prop::sample::select(names.to_vec()).prop_flat_map(move |name| {
        let contents = match name {
            WEIGHTS => damaged_weights(&files[name]).boxed(),
            _ => damaged_json(&files[name]).boxed(),
        };
        (Just(files.clone()), contents).prop_map(move |(mut files, contents)| {
            files.insert(name, contents);
            files
        })
    })
}

fn damaged_weights(file: &[u8]) -> impl Strategy<Value = Vec<u8>> + use<> {
    let (length, rest) = file.split_first_chunk().unwrap();
    let (header, data) = rest.split_at(u64::from_le_bytes(*length) as usize);
    let reframed = (damaged_json(header), Just(data.to_vec())).prop_map(|(header, data)| {
        [(header.len() as u64).to_le_bytes().to_vec(), header, data].concat()
    });
    prop_oneof![reframed, damaged_bytes(file.to_vec())]
}

proptest! {
    #![proptest_config(pocketbench_testkit::seeded())]

    #[test]
    fn a_damaged_checkpoint_is_refused_or_loses_no_tensor(files in damaged(checkpoint(), &FILES)) {
        match convert(&files) {
            Ok((header, _)) => prop_assert_eq!(header.tensors.len(), TENSORS.len()),
            // Only a fault in what was written names the model.
            Err(error) => prop_assert!(!error.to_string().starts_with("model '"), "{:#}", error),
        }
    }
}
