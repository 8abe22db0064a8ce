//! The proof that the work is on the accelerator.

use anyhow::{Result, ensure};
use pocketbench_protocol::{Bytes, Evidence, Failure, Share};

use crate::accelerator::Accelerator;
use crate::graph::Graphs;
use crate::log;

pub(crate) fn gather(
    device: &Accelerator,
    Graphs { decode, prefill, decode_splits, .. }: &Graphs,
) -> Result<Evidence> {
    ensure!(decode.weights.on_device > 0, fell_back(device));
    let held = log::all_buffers().into_iter().filter(|buffer| device.holds_named(&buffer.name));
    Ok(Evidence {
        device: device.description(),
        emulated: device.is_emulated(),
        weights: Some(decode.weights),
        // A backend can take an operation for one token and decline it for a batch.
        nodes: Some(lower(decode.multiplications, prefill.multiplications)),
        graph_splits: *decode_splits,
        memory_bytes: Some(Bytes(held.map(|buffer| buffer.bytes.0).sum())),
    })
}

pub(crate) fn fell_back(device: &Accelerator) -> Failure {
    Failure::failed(format!(
        "llama.cpp left all the work to the CPU, as {} has no kernel for these weights: try a q4_0 \
         model, or more GPU layers",
        device.description()
    ))
}

fn lower(one: Share, other: Share) -> Share {
    if other.on_device * one.total < one.on_device * other.total { other } else { one }
}
