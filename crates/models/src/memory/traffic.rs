//! The weights that a decode step reads.

use crate::gguf::Header;

/// `None` if a tensor's type has no known size.
pub(super) fn weights(header: &Header) -> Option<u64> {
    let number = |name| header.metadata.size(name);
    let drafting_from = number("block_count").zip(number("nextn_predict_layers"));
    let drafting_from = drafting_from.map(|(all, heads)| all.saturating_sub(heads));
    let experts = number("expert_used_count").zip(number("expert_count"));

    let mut total = 0_u64;
    for spec in super::multiplied(header) {
        let name = spec.name.as_str();
        let layer = name.strip_prefix("blk.").and_then(|rest| rest.split('.').next()?.parse().ok());
        if layer.zip(drafting_from).is_some_and(|(layer, from): (u64, _)| layer >= from) {
            continue;
        }
        total = total.saturating_add(match experts.filter(|_| name.contains("_exps.")) {
            Some((used, all)) => spec.bytes()?.checked_div(all)?.saturating_mul(used),
            None => spec.bytes()?,
        });
    }
    Some(total)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gguf::{Metadata, Tensor, TensorSpec, TensorType, key};

    fn read(numbers: &[(&str, u32)], tensors: &[(&str, u64)]) -> Option<u64> {
        let mut metadata = Metadata::default();
        metadata.set(key::ARCHITECTURE, "x");
        for (name, number) in numbers {
            metadata.set(&format!("x.{name}"), *number);
        }
        let tensor = |&(name, length): &(&str, u64)| Tensor {
            spec: TensorSpec { name: name.into(), dimensions: vec![length], kind: TensorType::F16 },
            position: 0,
        };
        weights(&Header { metadata, tensors: tensors.iter().map(tensor).collect() })
    }

    #[test]
    fn the_embeddings_count_only_where_they_are_the_output_matrix() {
        let tensors =
            [("token_embd.weight", 100), ("blk.0.ffn_up.weight", 10), ("output.weight", 50)];
        assert_eq!(read(&[], &tensors), Some(120));
        assert_eq!(read(&[], &tensors[..2]), Some(220));
    }

    #[test]
    fn idle_experts_and_draft_heads_are_not_read() {
        let numbers = [
            ("block_count", 2),
            ("nextn_predict_layers", 1),
            ("expert_count", 8),
            ("expert_used_count", 2),
        ];
        assert_eq!(
            read(&numbers, &[("blk.0.ffn_up_exps.weight", 80), ("blk.1.attn_q.weight", 9)]),
            Some(40)
        );
    }
}
