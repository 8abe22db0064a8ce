//! The tensors that each architecture has.

use super::Shape;
use super::architecture::Architecture;
use crate::gguf::{TensorSpec, TensorType};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Role {
    Embedding,
    Norm,
    /// A matrix whose output RoPE rotates, so that the order of its rows matters.
    QueryOrKey,
    Value,
    /// The query's rows, then the key's, then the value's.
    QueryKeyValue,
    Bias,
    HeadNorm,
    AttentionOutput,
    GateOrUp,
    Down,
    OutputNorm,
    Output,
    RopeFactors(Vec<f32>),
}

pub(crate) struct Weight {
    pub spec: TensorSpec,
    pub role: Role,
    pub layer: Option<u32>,
}

impl Shape {
    /// The tensors of an f16 file. Vectors stay in f32, the only type that ggml applies them in.
    pub(crate) fn weights(&self) -> Vec<Weight> {
        let [width, vocabulary] = [self.width, self.vocabulary].map(u64::from);
        let mut weights = Vec::new();
        let mut add = |layer: Option<u32>, name: &str, role, dimensions: Vec<u64>| {
            let name = layer.map_or_else(|| name.to_owned(), |index| format!("blk.{index}.{name}"));
            let kind = if dimensions.len() == 1 { TensorType::F32 } else { TensorType::F16 };
            weights.push(Weight { spec: TensorSpec { name, dimensions, kind }, role, layer });
        };
        for (name, factors) in self
            .rope_scaling
            .iter()
            .flat_map(|scaling| scaling.tensors(self.head_size, self.rope_base))
        {
            let length = factors.len() as u64;
            add(None, name, Role::RopeFactors(factors), vec![length]);
        }
        add(None, "token_embd.weight", Role::Embedding, vec![width, vocabulary]);
        for index in 0..self.layers {
            for (name, role, dimensions) in self.layer() {
                add(Some(index), name, role, dimensions);
            }
        }
        add(None, "output_norm.weight", Role::OutputNorm, vec![width]);
        if !self.tied {
            add(None, "output.weight", Role::Output, vec![width, vocabulary]);
        }
        weights
    }

    fn layer(&self) -> Vec<(&'static str, Role, Vec<u64>)> {
        let [width, hidden, head] = [self.width, self.feed_forward, self.head_size].map(u64::from);
        let [queries, keys] = [self.heads, self.kv_heads].map(|heads| u64::from(heads) * head);
        let is_fused = self.architecture == Architecture::Phi3;

        let mut layer = vec![("attn_norm.weight", Role::Norm, vec![width])];
        if is_fused {
            layer.push(("attn_qkv.weight", Role::QueryKeyValue, vec![width, queries + 2 * keys]));
        } else {
            layer.extend([
                ("attn_q.weight", Role::QueryOrKey, vec![width, queries]),
                ("attn_k.weight", Role::QueryOrKey, vec![width, keys]),
                ("attn_v.weight", Role::Value, vec![width, keys]),
            ]);
        }
        match self.architecture {
            Architecture::Qwen2 => layer.extend([
                ("attn_q.bias", Role::Bias, vec![queries]),
                ("attn_k.bias", Role::Bias, vec![keys]),
                ("attn_v.bias", Role::Bias, vec![keys]),
            ]),
            Architecture::Qwen3 => layer.extend([
                ("attn_q_norm.weight", Role::HeadNorm, vec![head]),
                ("attn_k_norm.weight", Role::HeadNorm, vec![head]),
            ]),
            Architecture::Llama | Architecture::Phi3 => {}
        }
        layer.push(("attn_output.weight", Role::AttentionOutput, vec![queries, width]));
        layer.push(("ffn_norm.weight", Role::Norm, vec![width]));
        if is_fused {
            layer.push(("ffn_up.weight", Role::GateOrUp, vec![width, 2 * hidden]));
        } else {
            layer.push(("ffn_gate.weight", Role::GateOrUp, vec![width, hidden]));
            layer.push(("ffn_up.weight", Role::GateOrUp, vec![width, hidden]));
        }
        layer.push(("ffn_down.weight", Role::Down, vec![hidden, width]));
        layer
    }
}
