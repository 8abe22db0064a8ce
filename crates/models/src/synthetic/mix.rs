//! The type that llama.cpp's quantiser gives each tensor of a dense model, when it has no importance
//! matrix.

use crate::Quant;
use crate::gguf::{Header, TensorSpec, TensorType};
use crate::shape::{Shape, Weight};

/// All that the types depend on, beside each tensor's name and the length of its rows.
struct Mix {
    quant: Quant,
    layers: u64,
    /// The query heads that share one key.
    grouping: u64,
    tied: bool,
}

pub(super) fn weights(shape: &Shape, quant: Quant) -> Vec<Weight> {
    let grouping = shape.heads.checked_div(shape.kv_heads).unwrap_or(1).into();
    let mix = Mix { quant, layers: shape.layers.into(), grouping, tied: shape.tied };
    let mut weights = shape.weights();
    weights.iter_mut().for_each(|weight| weight.spec.kind = mix.kind(&weight.spec));
    weights
}

/// The size of the tensors of this model, once it is quantised.
pub(crate) fn quantised_bytes(header: &Header, quant: Quant) -> u64 {
    let size = |name| header.metadata.size(name).unwrap_or(0);
    let specs = header.tensors.iter().map(|tensor| &tensor.spec);
    let mix = Mix {
        quant,
        layers: size("block_count"),
        grouping: (size("attention.head_count").checked_div(size("attention.head_count_kv")))
            .unwrap_or(1),
        tied: specs.clone().all(|spec| spec.name != "output.weight"),
    };
    let bytes = |spec: &TensorSpec| TensorSpec { kind: mix.kind(spec), ..spec.clone() }.bytes();
    specs.filter_map(bytes).fold(0, u64::saturating_add)
}

impl Mix {
    fn kind(&self, spec: &TensorSpec) -> TensorType {
        if spec.dimensions.len() < 2 {
            return spec.kind;
        }
        let finer = match spec.name.split('.').collect::<Vec<_>>()[..] {
            ["output", _] => self.output(),
            ["token_embd", _] if self.tied => self.output(),
            ["blk", layer, part, _] => layer.parse().ok().and_then(|at| self.in_layer(at, part)),
            _ => None,
        };
        fitted(finer.unwrap_or(self.quant.usual_type()), spec.row_length())
    }

    fn output(&self) -> Option<TensorType> {
        let is_uniform = matches!(self.quant, Quant::F16 | Quant::Q8_0 | Quant::Q4_0Pure);
        (!is_uniform).then_some(TensorType::Q6_K)
    }

    /// `None` for a matrix of the usual type.
    fn in_layer(&self, layer: u64, part: &str) -> Option<TensorType> {
        use Quant::*;
        let (is_value, is_down) = (matches!(part, "attn_v" | "attn_qkv"), part == "ffn_down");
        if !is_value && !is_down && part != "attn_output" {
            return None;
        }
        let is_grouped_value = is_value && self.grouping >= 4;
        let is_early_down = |share: u64| is_down && layer < self.layers / share;
        Some(match self.quant {
            Q5KM | Q4KM if (is_value || is_down) && self.gets_more_bits(layer) => TensorType::Q6_K,
            Q4KS if (is_value && layer < 4) || is_early_down(8) => TensorType::Q5_K,
            Iq4Nl | Iq4Xs if is_grouped_value || is_early_down(8) => TensorType::Q5_K,
            Q3KL => TensorType::Q5_K,
            Q3KM if (is_value && layer < 2) || is_early_down(16) => TensorType::Q5_K,
            Q3KM => TensorType::Q4_K,
            Q2K if is_grouped_value => TensorType::Q4_K,
            Q2K => TensorType::Q3_K,
            _ => return None,
        })
    }

    /// The first and last eighths of the layers, and every third between them.
    fn gets_more_bits(&self, layer: u64) -> bool {
        let middle = self.layers / 8..self.layers.saturating_mul(7) / 8;
        !middle.contains(&layer) || (layer - middle.start) % 3 == 2
    }
}

/// A row must be whole blocks, so a type that doesn't fit gives way to one with smaller blocks.
fn fitted(kind: TensorType, row_length: u64) -> TensorType {
    if kind.block().is_some_and(|(elements, _)| row_length.is_multiple_of(elements)) {
        return kind;
    }
    let smaller = match kind {
        TensorType::Q2_K | TensorType::Q3_K => TensorType::Q4_0,
        TensorType::IQ4_XS => TensorType::IQ4_NL,
        TensorType::Q4_K => TensorType::Q5_0,
        TensorType::Q5_K => TensorType::Q5_1,
        TensorType::Q6_K => TensorType::Q8_0,
        _ => TensorType::F16,
    };
    fitted(smaller, row_length)
}
