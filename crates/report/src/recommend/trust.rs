//! Rows whose figures are no ground for advice, and doubts about the others.

use pocketbench_protocol::{Backend, Connection, Evidence, Row, Status, Verdict};

use crate::memory::{self, Gauge};
use crate::page::figures::figure;
use crate::page::has_random_weights;
use crate::page::outside::{is_imported, is_served};

pub(super) fn exclusion(row: &Row) -> Option<String> {
    let ended = match row.status {
        Status::Ok => return untrue_speed(row).map(String::from).or_else(|| deviation(row)),
        Status::Unsupported => "it is unsupported",
        Status::Failed => "it failed",
        Status::WrongOutput => "its answers were wrong",
    };
    // The tables have the whole reason.
    let reason = row.reason.iter().flat_map(|it| it.lines()).find(|line| !line.trim().is_empty());
    Some(reason.map_or(ended.into(), |reason| format!("{ended}: {}", reason.trim())))
}

/// Its speed is true, but of other answers than the model's.
fn deviation(row: &Row) -> Option<String> {
    let check = row.cell.check.as_ref().filter(|check| check.verdict == Verdict::Deviation)?;
    let reason = check.reason.as_ref().map(|reason| format!(": {reason}"));
    Some(format!("its answers deviate{}", reason.unwrap_or_default()))
}

fn untrue_speed(row: &Row) -> Option<&'static str> {
    let (cell, details) = (&row.cell, &row.details.cell);
    let accelerated = cell.backend != Backend::cpu();
    let evidence = details.evidence.as_ref();
    let drafts_at_random = details.speculation.is_some() && has_random_weights(row);
    let faults = [
        (cell.device.emulated, "the CPU was emulated, so this is no real device's speed"),
        (is_served(row), "a server doesn't tell its backend, settings or memory"),
        (
            accelerated && evidence.is_some_and(|it| it.emulated),
            "its accelerator was emulated on the CPU",
        ),
        (
            accelerated && evidence.and_then(Evidence::share).is_none_or(|share| share == 0.0),
            "nothing proves that it used this backend",
        ),
        (drafts_at_random, "it speculates with random weights, whose acceptance is not real"),
        (row.speed.decode_tps.or(row.speed.prefill_tps).is_none(), "no speed was measured"),
    ];
    faults.into_iter().find(|(applies, _)| *applies).map(|(_, fault)| fault)
}

pub(super) fn answers_agree(row: &Row) -> bool {
    row.cell.check.as_ref().is_some_and(|check| check.verdict == Verdict::Agrees)
}

pub(super) fn was_slowed(row: &Row) -> bool {
    row.details.disturbed > 0
        || row
            .details
            .conditions
            .as_ref()
            .is_some_and(|seen| seen.throttled > 0 || seen.stalled > 0)
}

/// What someone who ships this row should know, beyond its marks.
pub(super) fn doubts(row: &Row) -> Vec<String> {
    let cell = &row.cell;
    let memory = memory::on_accelerator(row).map(|it| format!(" ({} MiB)", figure(it.as_mib())));
    let memory = format!(
        "Its figure for memory may leave out the accelerator's{}.",
        memory.unwrap_or_default()
    );
    let doubts = [
        (
            cell.device.connection == Connection::Host && !is_imported(row),
            "This was measured on the host and is no advice for a phone: run again with --device.",
        ),
        (
            cell.weights.synthetic,
            "Random weights give true speed and memory, but try the real ones before you ship.",
        ),
        (cell.check.is_none(), "Its answers were not checked."),
        (cell.backend != Backend::cpu(), memory.as_str()),
        (
            Gauge::WorkingSet.of(row).is_none() && row.peak_rss_bytes.is_some(),
            "It has no working set, so its memory is its peak RSS on these prompts.",
        ),
        (row.rounds < 2, "One round gives no interval, so its figures may be far off."),
    ];
    doubts.into_iter().filter(|(applies, _)| *applies).map(|(_, doubt)| doubt.into()).collect()
}
