use std::fs;

use proptest::prelude::*;
use serde_json::json;

use super::files::TOKENIZER_CONFIG;
use super::tests::{Files, TENSORS, damaged, safetensors};
use super::*;
use crate::catalog::Catalog;
use crate::gguf;
use crate::gguf::{Header, TensorType};

fn tensors() -> Vec<(String, Vec<usize>)> {
    let mut tensors: Vec<_> = (TENSORS.iter())
        .map(|(name, shape)| (name.replacen("model", "model.text_model", 1), shape.to_vec()))
        .collect();
    let biased: [(&str, &[usize]); _] = [
        ("embeddings.patch_embedding", &[4, 3, 2, 2]),
        ("encoder.layers.0.layer_norm1", &[4]),
        ("encoder.layers.0.layer_norm2", &[4]),
        ("encoder.layers.0.self_attn.q_proj", &[4, 4]),
        ("encoder.layers.0.self_attn.k_proj", &[4, 4]),
        ("encoder.layers.0.self_attn.v_proj", &[4, 4]),
        ("encoder.layers.0.self_attn.out_proj", &[4, 4]),
        ("encoder.layers.0.mlp.fc1", &[6, 4]),
        ("encoder.layers.0.mlp.fc2", &[4, 6]),
        ("post_layernorm", &[4]),
    ];
    for (name, shape) in biased {
        tensors.push((format!("model.vision_model.{name}.weight"), shape.to_vec()));
        tensors.push((format!("model.vision_model.{name}.bias"), vec![shape[0]]));
    }
    tensors.push(("model.vision_model.embeddings.position_embedding.weight".into(), vec![16, 4]));
    tensors.push(("model.connector.modality_projection.proj.weight".into(), vec![8, 16]));
    tensors
}

fn weights(tensors: &[(String, Vec<usize>)]) -> Vec<u8> {
    safetensors(&Vec::from_iter(tensors.iter().map(|(name, shape)| (&**name, &**shape))), 1.0)
}

/// A one-layer Idefics3 model, as a hub repository would hold it.
pub fn checkpoint() -> Files {
    let mut files = super::tests::checkpoint();
    let text: serde_json::Value = serde_json::from_slice(&files[CONFIG]).unwrap();
    let config = json!({
        "model_type": "idefics3", "scale_factor": 2, "text_config": text,
        "vision_config": {
            "hidden_act": "gelu_pytorch_tanh", "num_hidden_layers": 1, "hidden_size": 4,
            "intermediate_size": 6, "num_attention_heads": 2, "image_size": 8, "patch_size": 2,
            "layer_norm_eps": 1e-6,
        },
    });
    let preprocessor = json!({
        "image_mean": [0.5, 0.5, 0.5], "image_std": [0.5, 0.5, 0.5], "size": { "longest_edge": 32 },
    });
    let tokenizer = json!({ "chat_template": "{{ messages[0].content }}" });
    let texts =
        [(CONFIG, config), (PREPROCESSOR_CONFIG, preprocessor), (TOKENIZER_CONFIG, tokenizer)];
    files.extend(texts.map(|(name, json)| (name, json.to_string().into_bytes())));
    files.insert(WEIGHTS, weights(&tensors()));
    files
}

/// The decoder's header, and the projector's header and bytes.
fn convert(files: &Files) -> Result<(Header, Header, Vec<u8>)> {
    let folder = tempfile::tempdir()?;
    for (name, contents) in files {
        fs::write(folder.path().join(name), contents)?;
    }
    let [model, projector] = ["model", "projector"].map(|name| folder.path().join(name));
    let entry = &Catalog::built_in()?.entries[0];
    to_f16(&entry.recipe(crate::Quant::F16).unwrap(), folder.path(), &model)?;
    to_projector(entry, folder.path(), &projector)?;
    Ok((gguf::open(&model)?, gguf::read_file(&projector)?, fs::read(projector)?))
}

#[test]
fn each_tensor_goes_to_the_decoder_or_the_projector_in_llama_cpps_names_and_types() {
    let (model, projector, bytes) = convert(&checkpoint()).unwrap();
    assert_eq!(model.tensors.len(), TENSORS.len());
    assert_eq!(model.tensors.len() + projector.tensors.len(), tensors().len());
    let find = |name| projector.tensors.iter().find(|tensor| tensor.spec.name == name).unwrap();
    let expected: [(_, &[u64], _); _] = [
        ("v.patch_embd.weight", &[2, 2, 3, 4], TensorType::F32),
        ("v.position_embd.weight", &[4, 16], TensorType::F32),
        ("v.blk.0.ffn_up.weight", &[4, 6], TensorType::F16),
        ("v.blk.0.ffn_up.bias", &[6], TensorType::F32),
        ("mm.model.fc.weight", &[16, 8], TensorType::F16),
    ];
    for (name, dimensions, kind) in expected {
        assert_eq!((&*find(name).spec.dimensions, find(name).spec.kind), (dimensions, kind));
    }
    // The encoder has no RoPE, so its rows keep their order.
    let rows = bytes[find("v.blk.0.attn_q.weight").position as usize..].chunks(8).take(4);
    let rows = rows.map(|row| half::f16::from_le_bytes([row[0], row[1]]).to_f32());
    assert_eq!(Vec::from_iter(rows), [0., 1., 2., 3.]);
    let number = |key| projector.metadata.number(&format!("clip.vision.{key}")).unwrap();
    assert_eq!(
        ["projection_dim", "preproc_image_size", "projector.scale_factor"].map(number),
        [8, 32, 2]
    );
}

#[test]
fn a_vision_checkpoint_that_would_convert_wrongly_is_refused() {
    let edit = |name, from, to| {
        let text = String::from_utf8(checkpoint()[name].clone()).unwrap();
        (name, text.replace(from, to).into_bytes())
    };
    let extra = [tensors(), vec![("model.vision_model.head.probe".into(), vec![4])]].concat();
    let cases = [
        (edit(CONFIG, "gelu_pytorch_tanh", "quick_gelu"), "only SigLIP"),
        (edit(CONFIG, "patch_size\":2", "patch_size\":0"), "impossible"),
        (edit(CONFIG, "scale_factor\":2", "scale_factor\":4"), "config.json implies"),
        ((WEIGHTS, weights(&extra)), "head.probe"),
    ];
    for ((name, contents), expected) in cases {
        let mut files = checkpoint();
        files.insert(name, contents);
        let error = format!("{:#}", convert(&files).unwrap_err());
        assert!(error.contains(expected), "{error}");
    }
}

proptest! {
    #![proptest_config(pocketbench_testkit::seeded_cases(128))]

    #[test]
    fn a_damaged_vision_checkpoint_is_refused_or_loses_no_tensor(
        files in damaged(checkpoint(), &[CONFIG, PREPROCESSOR_CONFIG]),
    ) {
        match convert(&files) {
            Ok((model, projector, _)) => {
                prop_assert_eq!(model.tensors.len() + projector.tensors.len(), tensors().len());
            }
            Err(error) => prop_assert!(!error.to_string().contains("GGUF header"), "{:#}", error),
        }
    }
}
