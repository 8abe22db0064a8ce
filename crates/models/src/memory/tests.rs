use proptest::prelude::*;

use super::*;
use crate::Quant;
use crate::gguf::{Header, Metadata, Tensor, TensorSpec, TensorType, Value, ValueType, key};
use crate::hash::HashCache;
use crate::synthetic::write_tiny;

fn tensor(name: &str, dimensions: &[u64], kind: TensorType) -> Tensor {
    let spec = TensorSpec { name: name.into(), dimensions: dimensions.into(), kind };
    Tensor { spec, position: 0 }
}

/// Four layers with the tensors `roles`, 8 heads of 64, and then `keys`.
fn header(roles: [&[&str]; 4], keys: &[(&str, Value)]) -> Header {
    let mut metadata = Metadata::default();
    metadata.set(key::ARCHITECTURE, "a");
    let usual = [("block_count", 4), ("embedding_length", 512), ("attention.head_count", 8)];
    for (name, value) in usual.map(|(name, number)| (name, Value::U32(number))).iter().chain(keys) {
        metadata.set(&format!("a.{name}"), value.clone());
    }
    let mut tensors = Vec::new();
    for (layer, roles) in roles.iter().enumerate() {
        let named = |role| tensor(&format!("blk.{layer}.{role}.weight"), &[1], TensorType::F32);
        tensors.extend(roles.iter().map(named));
    }
    Header { metadata, tensors }
}

/// For 1,000 tokens. With no `keys`, a layer takes 8 x (64 + 64) x 2 = 2,048 bytes for each.
fn cache(keys: &[(&str, Value)]) -> u64 {
    kv_cache::bytes(&header([&["attn_k"]; 4], keys), 1000)
}

fn tiny(folder: &tempfile::TempDir) -> Model {
    let path = folder.path().join("m.gguf");
    write_tiny(&path, Quant::Q4_0Pure).unwrap();
    let shards = gguf::open_shards(&path).unwrap();
    Model::from_gguf("m".into(), &shards, &HashCache { folder: folder.path().into() }).unwrap()
}

#[test]
fn a_file_needs_its_tensors_a_copy_of_its_matrices_and_its_cache() {
    let layer = 256 * (256 + 128 + 128 + 256 + 3 * 512);
    let (table, norms) = (256 * 512, 5 * 256 * 4);
    let expected = MemoryNeed {
        weights_bytes: Bytes((2 * layer + 2 * table) / 32 * 18 + norms),
        repack_bytes: Bytes((2 * layer + table) / 32 * 18),
        kv_cache_bytes: Bytes(2 * 2 * (64 + 64) * 2 * 100),
    };
    assert_eq!(tiny(&tempfile::tempdir().unwrap()).memory_need(100).unwrap(), expected);
}

#[test]
fn a_tensor_of_an_unknown_type_still_counts() {
    let folder = tempfile::tempdir().unwrap();
    let model = tiny(&folder);
    let (known, path) = (model.memory_need(1).unwrap(), &model.files[0].path);
    let (mut bytes, name) = (fs::read(path).unwrap(), b"token_embd.weight");
    let at = bytes.windows(name.len()).position(|window| window == name).unwrap();
    bytes[at + name.len() + 4 + 2 * 8] = 200;
    fs::write(path, bytes).unwrap();
    assert_eq!(gguf::open(path).unwrap().tensors[0].spec.bytes(), None);
    assert_eq!(model.memory_need(1).unwrap(), known);
}

#[test]
fn only_multiplied_matrices_with_a_kernel_are_repacked() {
    for (name, dimensions, kind, bytes) in [
        ("token_embd.weight", &[32, 4][..], TensorType::Q8_0, 4 * 34),
        ("per_layer_token_embd.weight", &[32, 4], TensorType::Q8_0, 0),
        ("experts", &[256, 8, 3], TensorType::Q4_K, 24 * 144),
        ("too_few_rows", &[256, 4], TensorType::Q6_K, 0),
        ("no_kernel", &[32, 8], TensorType::Q5_0, 0),
        ("floats", &[32, 8], TensorType::F16, 0),
        ("vector", &[32], TensorType::Q4_0, 0),
    ] {
        let tensors = vec![tensor(name, dimensions, kind)];
        assert_eq!(
            repack::bytes(&Header { metadata: Metadata::default(), tensors }),
            bytes,
            "{name}"
        );
    }
}

#[test]
fn the_cache_follows_each_layers_heads_and_their_lengths() {
    assert_eq!(cache(&[]), 4 * 2048 * 1000);
    let heads = ("attention.head_count_kv", Value::array(ValueType::I32, vec![2, 0, 1, 4]));
    let lengths =
        [("attention.key_length", 192.into()), ("attention.value_length", 128.into()), heads];
    assert_eq!(cache(&lengths), 7 * (192 + 128) * 2 * 1000);
}

#[test]
fn latent_attention_keeps_one_vector_a_token() {
    let keys = [("attention.kv_lora_rank", 512.into()), ("rope.dimension_count", 64.into())];
    assert_eq!(kv_cache::bytes(&header([&["attn_kv_a_mqa"]; 4], &keys), 10), 4 * 576 * 2 * 10);
}

#[test]
fn a_sliding_layer_keeps_only_its_window() {
    let window = |tokens: u32| ("attention.sliding_window", Value::U32(tokens));
    let pattern = |value| ("attention.sliding_window_pattern", value);
    let flags = || pattern(Value::array(ValueType::Bool, vec![true, false, false, false]));
    assert_eq!([cache(&[window(0)]), cache(&[window(5000)])], [cache(&[]); 2]);
    assert_eq!(cache(&[window(100)]), 2048 * 400);
    assert_eq!(cache(&[window(100), pattern(4.into())]), 2048 * 1300);
    assert_eq!(cache(&[window(100), flags()]), 2048 * 3100);
    let short_keys = ("attention.key_length_swa", 32.into());
    assert_eq!(cache(&[window(100), flags(), short_keys]), 2048 * 3000 + 8 * 96 * 2 * 100);
}

#[test]
fn recurrent_sharing_and_drafting_layers_have_no_cache() {
    let roles: [&[&str]; 4] =
        [&["ssm_in"], &["attn_qkv", "ssm_out"], &["attn_qkv"], &["attn_k", "ssm_in"]];
    assert_eq!(kv_cache::bytes(&header(roles, &[]), 1), 2 * 2048);
    let recurrent = Value::array(ValueType::Bool, vec![true, true, true, false]);
    assert_eq!(cache(&[("attention.recurrent_layers", recurrent)]), 2048 * 1000);
    let last = [("attention.shared_kv_layers", 2.into()), ("nextn_predict_layers", 1.into())];
    assert_eq!(cache(&last), 2048 * 1000);
}

const KEYS: [&str; 11] = [
    "block_count",
    "embedding_length",
    "rope.dimension_count",
    "attention.head_count",
    "attention.head_count_kv",
    "attention.key_length",
    "attention.value_length",
    "attention.kv_lora_rank",
    "attention.shared_kv_layers",
    "attention.sliding_window",
    "attention.sliding_window_pattern",
];

proptest! {
    #![proptest_config(pocketbench_testkit::seeded())]

    #[test]
    fn no_header_makes_a_longer_context_need_less(
        keys in prop::collection::vec((prop::sample::select(&KEYS[..]), prop::sample::select(vec![
            Value::U32(0), Value::U32(3), Value::U64(u64::MAX), Value::U64(1 << 62), Value::I32(-1),
            Value::from("text"), Value::Array(ValueType::U64, vec![Value::U64(u64::MAX)]),
        ])), 0..8),
        context in any::<u32>(),
    ) {
        let header = header([&["attn_k"]; 4], &keys);
        prop_assert!(kv_cache::bytes(&header, context / 2) <= kv_cache::bytes(&header, context));
    }
}
