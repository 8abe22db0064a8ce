//! Where an accelerator's row really ran, on the engine's own evidence.

use pocketbench_protocol::Bytes;
use pocketbench_protocol::{Evidence, Share};
use pocketbench_results::Summary;
use pocketbench_results::label::counted;

use super::figures::percent;
use crate::page::external;
use crate::page::mark::Mark;

/// Rounding in an engine's log, and its few bookkeeping nodes, leave a whole offload just short of 1.
const WHOLE: f64 = 0.99;

pub(super) fn marks(row: &Summary) -> Vec<Mark> {
    if !row.is_ok() || row.cell.backend.is_cpu() || row.cell.is_served() {
        return Vec::new();
    }
    let evidence = row.cell.evidence.as_ref();
    let share = evidence.and_then(Evidence::share);
    let partial = share.filter(|&share| share < WHOLE).map(|share| percent(100.0 * share));
    let label = format!("{}% offloaded", partial.as_deref().unwrap_or_default());
    let teller = if external::of(row).is_some() { "tool" } else { "runner" };
    let software = evidence.filter(|evidence| evidence.emulated);
    Mark::those_that_apply([
        (
            "emulated",
            software.map(|evidence| {
                format!(
                    "{} computes on the CPU, so this is no accelerator's speed",
                    evidence.device
                )
            }),
        ),
        (&label, partial.map(|_| "the rest of the work ran on the CPU".into())),
        (
            "unproved",
            share
                .is_none()
                .then(|| format!("the {teller} gave no evidence that it used this backend")),
        ),
    ])
}

pub(super) fn memory(row: &Summary) -> Option<Bytes> {
    row.cell.evidence.as_ref().filter(|_| row.is_ok())?.memory_bytes
}

/// Such as `ran on Adreno 740: 100% of the weights, 2 graph splits`.
pub(super) fn proof(row: &Summary) -> Option<String> {
    let Evidence { device, weights, nodes, graph_splits, .. } = row.cell.evidence.as_ref()?;
    let of = |share: &Share| percent(100.0 * share.on_device as f64 / share.total.max(1) as f64);
    let facts = [
        weights.map(|share| format!("{}% of the weights", of(&share))),
        nodes.map(|share| format!("{} of {} nodes", share.on_device, share.total)),
        graph_splits.map(|splits| counted(splits, "graph split")),
    ];
    let facts: Vec<_> = facts.into_iter().flatten().collect();
    let colon = if facts.is_empty() { "" } else { ": " };
    Some(format!("ran on {device}{colon}{}", facts.join(", ")))
}
