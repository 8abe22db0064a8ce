//! How much of a model its provider took, from the runtime's own assignment of nodes.
//!
//! Only matrix products count. A provider may take hundreds of cheap nodes and none of the work.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, bail};
use pocketbench_protocol::{Evidence, Share};

use crate::decoder::Decoder;
use crate::provider::Provider;
use crate::provider_api::AssignedNode;
use crate::weights;

pub(crate) fn gather(provider: &Provider, decoder: &Decoder, model: &Path) -> Result<Evidence> {
    let weights = weights::by_node(File::open(model)?).unwrap_or_default();
    let mut all = Vec::new();
    for session in decoder.sessions() {
        let nodes = provider.api.assignment(session);
        let nodes = nodes.context("ONNX Runtime can't tell where the model runs")?;
        let (products, bytes) = shares(&nodes, provider.name, &weights);
        // Attention alone on a provider leaves every weight to the CPU.
        if bytes.unwrap_or(products).on_device == 0 {
            let said = provider.complaints.of_a_node().map(|complaint| format!(" ({complaint})"));
            bail!(
                "{} left this model's matrix products to the CPU{}: {}",
                provider.name,
                said.unwrap_or_default(),
                provider.takes
            );
        }
        all.push(Evidence {
            device: provider.device.clone(),
            emulated: provider.emulated,
            weights: bytes,
            nodes: Some(products),
            ..Evidence::default()
        });
    }
    // Prompts and single tokens may have a session each, and the claim must hold for both.
    let least = all.into_iter().reduce(|a, b| if b.share() < a.share() { b } else { a });
    least.context("no session is open")
}

/// Of the products, and of their weights if every one can be found in the model's file.
fn shares(
    nodes: &[AssignedNode],
    provider: &str,
    weights: &HashMap<String, u64>,
) -> (Share, Option<Share>) {
    let share = |size: &dyn Fn(&AssignedNode) -> Option<u64>| {
        let mut products = nodes.iter().filter(|node| multiplies(&node.operator));
        products.try_fold(Share::default(), |Share { on_device, total }, node| {
            let size = size(node)?;
            let taken = if node.provider == provider { size } else { 0 };
            Some(Share {
                on_device: on_device.checked_add(taken)?,
                total: total.checked_add(size)?,
            })
        })
    };
    let bytes = share(&|node| match node.operator.as_str() {
        // A precompiled graph keeps its weights to itself.
        PRECOMPILED => None,
        // Its constants are rotary tables, which are only looked up in.
        "GroupQueryAttention" => Some(0),
        _ => weights.get(&node.name).copied(),
    });
    (share(&|_| Some(1)).unwrap_or_default(), bytes.filter(|bytes| bytes.total > 0))
}

const PRECOMPILED: &str = "EPContext";

/// Each of these has many forms, such as MatMulNBits, QGemm and GroupQueryAttention.
fn multiplies(operator: &str) -> bool {
    let families = ["MatMul", "Gemm", "Attention", "Conv", "Einsum", "MoE", PRECOMPILED];
    families.iter().any(|family| operator.contains(family))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each node is its provider, its name and its operator.
    fn shares_of(nodes: &[&str]) -> ((u64, u64), Option<(u64, u64)>) {
        let node = |text: &&str| {
            let [provider, name, operator] =
                text.split(' ').map(String::from).collect::<Vec<_>>().try_into().unwrap();
            AssignedNode { provider, name, operator }
        };
        let weights = [("up", 100), ("head", 900), ("table", 5000), ("attend", 70), ("scores", 0)];
        let weights = weights.map(|(name, bytes)| (name.to_owned(), bytes)).into();
        let (products, bytes) =
            shares(&nodes.iter().map(node).collect::<Vec<_>>(), "npu", &weights);
        let pair = |share: Share| (share.on_device, share.total);
        (pair(products), bytes.map(pair))
    }

    #[test]
    fn activations_and_look_ups_on_a_provider_count_for_nothing() {
        let nodes = ["npu a Softmax", "npu b Mul", "npu table Gather", "cpu up MatMulNBits"];
        assert_eq!(shares_of(&nodes), ((0, 1), Some((0, 100))));
    }

    #[test]
    fn a_large_matrix_left_on_the_cpu_shows_in_the_weights_and_attention_in_the_nodes() {
        let nodes = [
            "npu up Gemm",
            "npu scores MatMul",
            "cpu head MatMul",
            "cpu attend GroupQueryAttention",
        ];
        assert_eq!(shares_of(&nodes), ((2, 4), Some((100, 1000))));
    }

    #[test]
    fn weights_are_not_guessed_for_a_renamed_or_precompiled_node() {
        assert_eq!(shares_of(&["npu up MatMul", "cpu fused Gemm"]), ((1, 2), None));
        assert_eq!(shares_of(&["npu scores EPContext", "cpu head MatMul"]), ((1, 2), None));
    }
}
