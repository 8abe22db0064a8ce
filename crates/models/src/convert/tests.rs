use std::collections::HashMap;
use std::fs;

use half::{bf16, f16};
use pocketbench_testkit::{damaged_bytes, damaged_json};
use proptest::prelude::*;
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::json;

use super::files::{ADAPTER_CONFIG, INDEX, TOKENIZER, TOKENIZER_CONFIG};
use super::*;
use crate::gguf::{Header, TensorType};
use crate::{Quant, gguf};

pub type Files = HashMap<&'static str, Vec<u8>>;

const SHARDS: [&str; 2] = ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"];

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
        "pre_tokenizer": { "type": "Sequence", "pretokenizers": [
            { "type": "Digits", "individual_digits": true },
            { "type": "ByteLevel", "add_prefix_space": false },
        ] },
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

/// The same model in two shards.
pub fn sharded() -> Files {
    let mut files = checkpoint();
    files.remove(WEIGHTS);
    let mut homes = HashMap::new();
    for (shard, tensors) in SHARDS.into_iter().zip(TENSORS.chunks(6)) {
        files.insert(shard, safetensors(tensors, 1.0));
        homes.extend(tensors.iter().map(|(name, _)| (name, shard)));
    }
    files.insert(INDEX, json!({ "weight_map": homes }).to_string().into());
    files
}

pub fn edited(name: &'static str, from: &str, to: &str) -> Files {
    let text = String::from_utf8(checkpoint()[name].clone()).unwrap();
    replaced(checkpoint(), name, Some(text.replace(from, to).into()))
}

fn replaced(mut files: Files, name: &'static str, contents: Option<Vec<u8>>) -> Files {
    files.remove(name);
    files.extend(contents.map(|contents| (name, contents)));
    files
}

/// Adds or replaces `keys` in a JSON file.
pub fn set(files: &mut Files, name: &'static str, keys: serde_json::Value) {
    let mut object: serde_json::Map<_, _> = serde_json::from_slice(&files[name]).unwrap();
    object.extend(keys.as_object().unwrap().clone());
    files.insert(name, serde_json::to_vec(&object).unwrap());
}

/// With other keys in its configuration, and more tensors.
fn variant(keys: serde_json::Value, more: &[(&str, &[usize])]) -> Files {
    let mut files = checkpoint();
    set(&mut files, CONFIG, keys);
    replaced(files, WEIGHTS, Some(safetensors(&[&TENSORS, more].concat(), 1.0)))
}

pub fn save(folder: &Path, files: &Files) {
    for (name, contents) in files {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
}

pub fn convert(files: &Files) -> Result<(Header, Vec<u8>)> {
    let root = tempfile::tempdir()?;
    let (folder, target) = (root.path().join("my model"), root.path().join("out.gguf"));
    save(&folder, files);
    to_f16(
        &Recipe::new("my model", Original::Folder(folder.clone()), Quant::F16),
        &folder,
        &target,
    )?;
    Ok((gguf::open(&target)?, fs::read(target)?))
}

fn error(files: &Files) -> String {
    format!("{:#}", convert(files).unwrap_err())
}

/// The first value of each row of a matrix, or all of a vector's. `None` if there is no such tensor.
fn values(files: &Files, name: &str) -> Option<Vec<f32>> {
    let (header, bytes) = convert(files).unwrap();
    let gguf::Tensor { spec, position } =
        header.tensors.into_iter().find(|tensor| tensor.spec.name == name)?;
    let data = &bytes[position as usize..][..spec.bytes().unwrap() as usize];
    Some(match spec.kind {
        TensorType::F32 => data.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect(),
        _ => data.chunks(16).map(|row| f16::from_le_bytes([row[0], row[1]]).to_f32()).collect(),
    })
}

#[test]
fn only_query_and_key_rows_are_interleaved_within_each_head() {
    let rows = |name| values(&checkpoint(), name).unwrap();
    assert_eq!(rows("blk.0.attn_q.weight"), [0., 2., 1., 3., 4., 6., 5., 7.]);
    assert_eq!(rows("blk.0.attn_k.weight"), [0., 2., 1., 3.]);
    assert_eq!(rows("blk.0.attn_v.weight"), [0., 1., 2., 3.]);
}

#[test]
fn qwen_keeps_the_order_of_its_rows_and_gains_biases_or_head_norms() {
    let biases: [(_, &[_]); _] = [
        ("model.layers.0.self_attn.q_proj.bias", &[8]),
        ("model.layers.0.self_attn.k_proj.bias", &[4]),
        ("model.layers.0.self_attn.v_proj.bias", &[4]),
    ];
    let norms: [(_, &[_]); _] = [
        ("model.layers.0.self_attn.q_norm.weight", &[4]),
        ("model.layers.0.self_attn.k_norm.weight", &[4]),
    ];
    let qwen2 = variant(json!({ "model_type": "qwen2" }), &biases);
    let qwen3 = variant(json!({ "model_type": "qwen3", "head_dim": 4 }), &norms);
    for (files, own) in [(qwen2, "blk.0.attn_k.bias"), (qwen3, "blk.0.attn_k_norm.weight")] {
        assert_eq!(values(&files, "blk.0.attn_k.weight").unwrap(), [0., 1., 2., 3.]);
        assert_eq!(values(&files, own).unwrap().len(), 4);
    }
}

#[test]
fn shards_give_the_same_file_and_an_index_that_outlived_its_shards_is_ignored() {
    let single = convert(&checkpoint()).unwrap();
    assert_eq!(convert(&sharded()).unwrap(), single);
    assert_eq!(convert(&replaced(checkpoint(), INDEX, sharded().remove(INDEX))).unwrap(), single);
}

#[test]
fn an_output_matrix_is_left_out_only_if_it_is_tied_and_repeats_the_embedding() {
    let stored = |tied| variant(json!({ "tie_word_embeddings": tied }), &[(OUTPUT, &[6, 8])]);
    assert!(values(&stored(false), "output.weight").is_some());
    assert!(values(&stored(true), "output.weight").is_none());
    let mut apart = sharded();
    apart.insert("head.safetensors", safetensors(&[(OUTPUT, &[6, 8])], 2.0));
    let homes = json!({ "a": SHARDS[0], "b": SHARDS[1], OUTPUT: "head.safetensors" });
    set(&mut apart, INDEX, json!({ "weight_map": homes }));
    assert_eq!(values(&apart, "output.weight").unwrap()[1], 2.0);
}

#[test]
fn llama_3s_rope_reads_the_same_from_transformers_4_and_5() {
    let mut rope = json!({
        "rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
        "original_max_position_embeddings": 64,
    });
    let older = variant(json!({ "rope_scaling": rope, "rope_theta": 5e5 }), &[]);
    rope["rope_theta"] = json!(5e5);
    let newer = variant(json!({ "rope_parameters": rope, "rope_theta": null }), &[]);
    assert_eq!(values(&older, "rope_freqs.weight").unwrap(), [1.0, 8.0]);
    assert_eq!(convert(&older).unwrap(), convert(&newer).unwrap());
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
fn what_is_not_converted_here_gets_upstreams_command() {
    let config = |keys| variant(keys, &[]);
    let renamed = |from, to| replaced(replaced(checkpoint(), from, None), to, Some(Vec::new()));
    let cases = [
        (config(json!({ "model_type": "gemma", "hidden_size": null })), "architecture 'gemma'"),
        (config(json!({ "model_type": "phi3" })), "architecture 'phi3'"),
        (config(json!({ "hidden_act": "gelu" })), "activation 'gelu'"),
        (config(json!({ "rope_scaling": { "type": "linear", "factor": 2 } })), "linear RoPE"),
        (config(json!({ "rope_parameters": { "rope_type": "yarn" } })), "yarn RoPE"),
        (config(json!({ "quantization_config": { "quant_method": "awq" } })), "already quantised"),
        (variant(json!({}), &[("model.layers.0.self_attn.q_proj.bias", &[8])]), "q_proj.bias"),
        (renamed(WEIGHTS, "pytorch_model.bin"), "weights other than"),
        (renamed(TOKENIZER, "tokenizer.model"), "no tokenizer.json"),
        (edited(TOKENIZER, "\"merges\"", "\"byte_fallback\":true,\"merges\""), "SentencePiece"),
        (edited(TOKENIZER, "Digits", "Punctuation"), "rules for splitting"),
    ];
    for (files, expected) in cases {
        let error = error(&files);
        let end = "my model' --outtype f16 --outfile 'my model-f16.gguf'`, and give that file";
        assert!(
            error.contains("`python convert_hf_to_gguf.py '") && error.ends_with(end),
            "{error}"
        );
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_faulty_checkpoint_is_refused_with_its_fault() {
    let weights = |bytes| replaced(checkpoint(), WEIGHTS, Some(bytes));
    let index = |shard| json!({ "weight_map": { "a": shard } }).to_string().into_bytes();
    let whole = safetensors(&TENSORS, 1.0);
    let cases = [
        (edited(CONFIG, ":12", ":16"), "config.json implies"),
        (edited(CONFIG, "heads\":2", "heads\":0"), "impossible"),
        (edited(CONFIG, "true", "false"), "no lm_head.weight"),
        (weights(safetensors(&TENSORS[1..], 1.0)), "no model.embed_tokens"),
        (weights(safetensors(&TENSORS, 1e6)), "f16 can't"),
        (weights(whole[..whole.len() - 1].to_vec()), "save it again"),
        (weights("version https://git-lfs.github.com/spec/v1".into()), "git lfs pull"),
        (replaced(checkpoint(), TOKENIZER, None), "save the tokenizer there"),
        (Files::from([(ADAPTER_CONFIG, Vec::new())]), "merge it into its base"),
        (replaced(sharded(), SHARDS[1], None), "00002.safetensors' is missing"),
        (replaced(sharded(), SHARDS[1], Some(whole.clone())), "another shard has"),
        (replaced(sharded(), WEIGHTS, Some(whole)), "move the older away"),
        (replaced(sharded(), INDEX, Some(index("../up.safetensors"))), "not the name of a file"),
        (replaced(sharded(), INDEX, Some(index("/up.safetensors"))), "not the name of a file"),
    ];
    for (files, expected) in cases {
        assert!(error(&files).contains(expected), "{}", error(&files));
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
    fn a_damaged_checkpoint_is_refused_or_loses_no_tensor(
        files in prop_oneof![
            4 => damaged(checkpoint(), &[CONFIG, TOKENIZER_CONFIG, TOKENIZER, WEIGHTS]),
            1 => damaged(sharded(), &[INDEX]),
        ],
    ) {
        match convert(&files) {
            Ok((header, _)) => prop_assert_eq!(header.tensors.len(), TENSORS.len()),
            // Only a fault in what was written names the model.
            Err(error) => prop_assert!(!error.to_string().starts_with("model '"), "{:#}", error),
        }
    }
}
