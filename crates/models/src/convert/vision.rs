//! The SigLIP encoder and the connector of an Idefics3 checkpoint, such as SmolVLM's.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::files::{CONFIG, PREPROCESSOR_CONFIG};
use super::transfer::{Transfer, Values};
use crate::gguf;
use crate::gguf::{Metadata, TensorSpec, TensorType, Value, ValueType, key};

const ENCODER: &str = "model.vision_model.";
const CONNECTOR: &str = "model.connector.";

/// Red, green and blue.
const CHANNELS: u64 = 3;

/// Many times the largest published encoder's, and bounds what a slip can allocate.
const MAX_LAYERS: u32 = 1024;

pub(super) struct Vision {
    encoder: Encoder,
    preprocessor: Preprocessor,
    /// The connector joins squares of this many patches a side into one token.
    scale_factor: u16,
    text_width: u32,
}

#[derive(Deserialize)]
struct Config {
    vision_config: Encoder,
    scale_factor: u16,
}

#[derive(Deserialize)]
struct Encoder {
    hidden_act: String,
    num_hidden_layers: u32,
    hidden_size: u32,
    intermediate_size: u32,
    num_attention_heads: u32,
    image_size: u32,
    patch_size: u32,
    layer_norm_eps: f32,
}

#[derive(Deserialize)]
struct Preprocessor {
    image_mean: [f32; 3],
    image_std: [f32; 3],
    size: Size,
}

#[derive(Deserialize)]
struct Size {
    longest_edge: u32,
}

/// Whether a checkpoint's tensor goes into the projector.
pub(super) fn owns(name: &str) -> bool {
    name.starts_with(ENCODER) || name.starts_with(CONNECTOR)
}

impl Vision {
    pub fn parse(config: &str, preprocessor: &str, text_width: u32) -> Result<Vision> {
        let Config { vision_config: encoder, scale_factor } =
            serde_json::from_str(config).context(CONFIG)?;
        let preprocessor = serde_json::from_str(preprocessor).context(PREPROCESSOR_CONFIG)?;
        ensure!(
            encoder.hidden_act == "gelu_pytorch_tanh",
            "only SigLIP encoders can be converted: use a published GGUF"
        );
        let divides = |part: u32, whole: u32| part > 0 && whole.is_multiple_of(part);
        ensure!(
            (1..=MAX_LAYERS).contains(&encoder.num_hidden_layers)
                && divides(encoder.num_attention_heads, encoder.hidden_size)
                && divides(encoder.patch_size, encoder.image_size)
                && divides(scale_factor.into(), encoder.image_size / encoder.patch_size),
            "{CONFIG}: its encoder's sizes are impossible (delete it, and it will be downloaded again)"
        );
        Ok(Vision { encoder, preprocessor, scale_factor, text_width })
    }

    pub fn metadata(&self, name: &str) -> Metadata {
        let Vision { encoder, preprocessor, .. } = self;
        let mut metadata = Metadata::default();
        metadata.set(key::ARCHITECTURE, "clip");
        metadata.set("general.type", "mmproj");
        metadata.set("general.name", name);
        metadata.set(key::FILE_TYPE, gguf::FILE_TYPE_F16);
        metadata.set("general.quantization_version", 2u32);
        metadata.set("clip.has_vision_encoder", true);
        metadata.set("clip.projector_type", "idefics3");
        metadata.set("clip.use_gelu", true);
        let keys: [(&str, Value); _] = [
            ("projection_dim", self.text_width.into()),
            ("image_size", encoder.image_size.into()),
            ("patch_size", encoder.patch_size.into()),
            ("embedding_length", encoder.hidden_size.into()),
            ("feed_forward_length", encoder.intermediate_size.into()),
            ("block_count", encoder.num_hidden_layers.into()),
            ("attention.head_count", encoder.num_attention_heads.into()),
            ("attention.layer_norm_epsilon", encoder.layer_norm_eps.into()),
            ("image_mean", Value::array(ValueType::F32, preprocessor.image_mean.to_vec())),
            ("image_std", Value::array(ValueType::F32, preprocessor.image_std.to_vec())),
            ("preproc_image_size", preprocessor.size.longest_edge.into()),
            ("projector.scale_factor", u32::from(self.scale_factor).into()),
        ];
        for (key, value) in keys {
            metadata.set(&format!("clip.vision.{key}"), value);
        }
        metadata
    }

    /// Matrices are f16. Vectors and embeddings stay in f32, as in llama.cpp's own projectors.
    pub fn tensors(&self) -> Vec<Transfer> {
        let encoder = &self.encoder;
        let [width, hidden, patch, image] = [
            encoder.hidden_size,
            encoder.intermediate_size,
            encoder.patch_size,
            encoder.image_size,
        ]
        .map(u64::from);
        let mut tensors = Vec::new();
        let mut add = |ours: &str, theirs: &str, dimensions: &[u64], has_bias: bool| {
            let is_matrix = dimensions.len() > 1 && !ours.ends_with("_embd");
            let kind = if is_matrix { TensorType::F16 } else { TensorType::F32 };
            let bias = dimensions.last().filter(|_| has_bias);
            let bias = bias.map(|&outputs| ("bias", vec![outputs], TensorType::F32));
            let weight = ("weight", dimensions.to_vec(), kind);
            for (part, dimensions, kind) in [weight].into_iter().chain(bias) {
                let spec = TensorSpec { name: format!("{ours}.{part}"), dimensions, kind };
                let from = Values::Stored { name: format!("{theirs}.{part}"), rotated_head: None };
                tensors.push(Transfer { spec, from });
            }
        };
        let embedding = |name| format!("{ENCODER}embeddings.{name}_embedding");
        add("v.patch_embd", &embedding("patch"), &[patch, patch, CHANNELS, width], true);
        add("v.position_embd", &embedding("position"), &[width, (image / patch).pow(2)], false);
        let layer: [(&str, &str, &[u64]); _] = [
            ("ln1", "layer_norm1", &[width]),
            ("attn_q", "self_attn.q_proj", &[width, width]),
            ("attn_k", "self_attn.k_proj", &[width, width]),
            ("attn_v", "self_attn.v_proj", &[width, width]),
            ("attn_out", "self_attn.out_proj", &[width, width]),
            ("ln2", "layer_norm2", &[width]),
            ("ffn_up", "mlp.fc1", &[width, hidden]),
            ("ffn_down", "mlp.fc2", &[hidden, width]),
        ];
        for index in 0..encoder.num_hidden_layers {
            for (ours, theirs, dimensions) in layer {
                let theirs = format!("{ENCODER}encoder.layers.{index}.{theirs}");
                add(&format!("v.blk.{index}.{ours}"), &theirs, dimensions, true);
            }
        }
        add("v.post_ln", &format!("{ENCODER}post_layernorm"), &[width], true);
        let joined = width * u64::from(self.scale_factor).pow(2);
        let connector = format!("{CONNECTOR}modality_projection.proj");
        add("mm.model.fc", &connector, &[joined, self.text_width.into()], false);
        tensors
    }
}
