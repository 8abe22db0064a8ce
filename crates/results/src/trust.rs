//! Rows whose figures are no ground for advice.

use pocketbench_protocol::Evidence;

use crate::{Cell, Spoilage, Status, Summary, Verdict};

pub fn exclusion(row: &Summary) -> Option<String> {
    let ended = match row.status {
        Status::Ok => return untrue_speed(row).map(String::from).or_else(|| deviation(row)),
        Status::Unsupported => "it is unsupported",
        Status::Failed => "it failed",
        Status::WrongOutput => "its answers were wrong",
    };
    // The tables have the whole reason.
    let reason =
        row.reason.iter().flat_map(|reason| reason.lines()).find(|line| !line.trim().is_empty());
    Some(reason.map_or(ended.into(), |reason| format!("{ended}: {}", reason.trim())))
}

fn deviation(row: &Summary) -> Option<String> {
    let check = row.cell.check.as_ref().filter(|_| row.cell.deviates())?;
    let reason = check.reason.as_ref().map(|reason| format!(": {reason}"));
    Some(format!("its answers deviate{}", reason.unwrap_or_default()))
}

fn untrue_speed(row: &Summary) -> Option<&'static str> {
    let cell = &row.cell;
    let accelerated = !cell.backend.is_cpu();
    let evidence = cell.evidence.as_ref();
    let drafts_at_random = cell.speculation.is_some() && cell.has_random_weights();
    let faults = [
        (cell.device.emulated, "the CPU was emulated, so this is no real device's speed"),
        (cell.is_served(), "a server doesn't tell its backend, settings or memory"),
        (
            accelerated && evidence.is_some_and(|evidence| evidence.emulated),
            "its accelerator was emulated on the CPU",
        ),
        (
            accelerated && evidence.and_then(Evidence::share).is_none_or(|share| share == 0.0),
            "nothing proves that it used this backend",
        ),
        (cell.is_of_a_search(), "it is of a tuning's search, and no fresh round confirmed it"),
        (drafts_at_random, "it speculates with random weights, whose acceptance is not real"),
        (row.speed.decode_tps.or(row.speed.prefill_tps).is_none(), "no speed was measured"),
    ];
    faults.into_iter().find(|(applies, _)| *applies).map(|(_, fault)| fault)
}

pub fn answers_agree(row: &Summary) -> bool {
    row.cell.check.as_ref().is_some_and(|check| check.verdict == Verdict::Agrees)
}

pub fn was_slowed(row: &Summary) -> bool {
    row.disturbed > 0
        || row.paged > 0
        || row.conditions.as_ref().is_some_and(|seen| seen.throttled > 0 || seen.stalled > 0)
}

/// What slowed most of a row's samples, so that `other` can't be said to beat it. A few slowed samples
/// widen an interval. If most were, the rounds agree with each other and mislead.
pub fn held_back(row: &Summary, other: &Summary) -> impl Iterator<Item = Spoilage> {
    let is_most =
        |count: u32| 2 * u64::from(count) > u64::from(row.rounds) * row.cases.len() as u64;
    let throttled = |row: &Summary| row.conditions.as_ref().map_or(0, |seen| seen.throttled);
    let causes = [
        (Spoilage::Disturbed, is_most(row.disturbed)),
        (Spoilage::Paging, is_most(row.paged) && other.paged == 0),
        // A sustained workload throttles both sides, as it is meant to.
        (Spoilage::Throttled, is_most(throttled(row)) && throttled(other) == 0),
    ];
    causes.into_iter().filter(|(_, applies)| *applies).map(|(cause, _)| cause)
}

/// Why an accelerator's row can't show it to be slower than anything, if its build is to blame.
pub fn handicap(cell: &Cell) -> Option<String> {
    let runner = cell.runner.as_ref().filter(|_| !cell.backend.is_cpu())?;
    (!runner.slow_kernels.is_empty()).then(|| runner.slow_kernels.join("; "))
}
