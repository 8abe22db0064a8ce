//! From a cell's rounds and samples to its summary.

mod by_round;
mod conditions;
mod drafts;
mod finished;
mod outside;
mod slowdown;
mod stages;
mod tokens;

use std::collections::BTreeMap;

use pocketbench_protocol::{
    CaseSummary, Cell, CellEntry, Failure, Noise, Restart, Round, Row, Sample, SampleEntry, Speed,
    Status, Summary, SummaryDetails,
};

use crate::metric::{Measured, Metric, NO_PROCESS};
use crate::{energy, stats};
use finished::{Finished, NO_ROUND, Tries};

/// Their keys in a summary's `missing`.
pub(crate) const ACCEPTANCE: &str = "acceptance_rate";
pub(crate) const WORKING_SET: &str = "working_set_bytes";
const NO_WORKING_SET: &str = "the runner, or its system, doesn't tell which pages it needs";

/// [`summarize_row`] for records that have no details.
pub fn summarize(
    cell: &Cell,
    rounds: &[Round],
    samples: &[Sample],
    failure: Option<&Failure>,
) -> Summary {
    let samples: Vec<SampleEntry> = samples.iter().cloned().map(SampleEntry::from).collect();
    summarize_row(&cell.clone().into(), rounds, &samples, failure).core
}

/// `failure` is `None` for an ok cell. A failed cell's figures are all null.
///
/// Only rounds in which every case has a sample count. Records of other cells are ignored. Of
/// several samples for one round and case, that with the highest `repeat` counts; of two records
/// that are still for the same thing, the later.
pub fn summarize_row(
    cell: &CellEntry,
    rounds: &[Round],
    samples: &[SampleEntry],
    failure: Option<&Failure>,
) -> Row {
    summarize_borrowed(cell, rounds, &samples.iter().collect::<Vec<_>>(), failure)
}

/// [`summarize_row`] for samples that are not side by side, and too many to copy.
pub(crate) fn summarize_borrowed(
    cell: &CellEntry,
    rounds: &[Round],
    samples: &[&SampleEntry],
    failure: Option<&Failure>,
) -> Row {
    let tries = Tries::of(cell, samples);
    let finished = Finished::find(cell, rounds, &tries);
    let counted: Vec<_> = finished.rounds.iter().flat_map(|round| round.samples.clone()).collect();
    let replaced: Vec<_> =
        finished.rounds.iter().flat_map(|round| round.replaced.clone()).collect();
    let own_rounds = rounds.iter().rev().filter(|round| round.key == cell.key);
    // Memory is judged on every try: the one that follows a kill may well be replaced.
    let kills = tries.all().filter(|sample| sample.details.restart == Some(Restart::Killed));
    let details = SummaryDetails {
        cell: cell.details.clone(),
        placement: own_rounds.min_by_key(|round| round.round).map(|round| round.placement.clone()),
        kills: stats::count(kills),
        disturbed: stats::count(counted.iter().filter_map(|sample| sample.details.disturbed)),
        available_bytes: tries.all().filter_map(|sample| sample.details.available_bytes).min(),
        conditions: conditions::summarize(&counted, &replaced),
        energy: failure.is_none().then(|| energy::summarize(cell.device.connection, &counted)),
        ..SummaryDetails::default()
    };
    let mut row = Row { core: summary(cell, &finished, failure), details };
    if failure.is_none() {
        let Row { core, details } = &mut row;
        details.by_round = by_round::summarize(core, &finished);
        details.latency = tokens::latency(cell, &counted);
        details.per_token = tokens::per_token(cell, &finished);
        details.drafts = drafts::totals(&counted);
        let no_probe = if cell.details.outside.is_some() { NO_PROCESS } else { NO_WORKING_SET };
        keep(&mut core.missing, WORKING_SET, cell.details.working_set_bytes.ok_or(no_probe));
        if cell.details.speculation.is_some() || details.drafts.is_some() {
            let rate = drafts::acceptance(details.drafts);
            details.acceptance_rate = keep(&mut core.missing, ACCEPTANCE, rate);
        }
        if cell.details.outside.is_some() {
            details.real_counts = outside::real_counts(cell, &finished);
            let used = outside::process_cpu(cell, &finished);
            details.process_cpu_percent = keep(&mut core.missing, outside::PROCESS_CPU, used);
        }
        let has_media = cell.details.media.is_some();
        details.ttft_split = has_media.then(|| stages::summarize(&finished, cell.device.cores));
    }
    row
}

fn summary(cell: &Cell, finished: &Finished, failure: Option<&Failure>) -> Summary {
    let cases = cell
        .workload
        .iter()
        .map(|case| CaseSummary { case: case.clone(), speed: Speed::default() });
    let mut summary = Summary {
        cell: cell.clone(),
        status: failure.map_or(Status::Ok, |failure| failure.kind.into()),
        reason: failure.map(|failure| failure.message.clone()),
        rounds: stats::count(&finished.rounds),
        speed: Speed::default(),
        load_ms: None,
        warmup_ms: None,
        peak_rss_bytes: None,
        anon_bytes: None,
        file_bytes: None,
        swap_bytes: None,
        noise: Noise::default(),
        cases: cases.collect(),
        missing: BTreeMap::new(),
    };
    if failure.is_none() {
        fill(&mut summary, finished);
    }
    summary
}

fn fill(summary: &mut Summary, finished: &Finished) {
    let (missing, cores) = (&mut summary.missing, summary.cell.device.cores);
    summary.speed = Metric::collect(|metric| {
        keep(missing, metric.field(), finished.headline(|it| metric.of(it, cores)))
    });
    for (index, case) in summary.cases.iter_mut().enumerate() {
        case.speed = Metric::collect(|metric| {
            // The cell's own reason already covers each of its cases.
            if missing.contains_key(metric.field()) {
                return None;
            }
            let figure = median(finished.one_case(index, metric));
            keep(missing, &metric.case_field(&case.case.name), figure)
        });
    }

    let loads = finished.loads();
    let load_logs: Vec<f64> = loads.iter().flatten().map(|load| load.ln()).collect();
    summary.load_ms = keep(missing, "load_ms", median(loads));
    summary.warmup_ms = keep(missing, "warmup_ms", median(finished.times(|round| round.warmup_ns)));

    // No process has a peak of nothing, whereas no swap is usual.
    let peak = finished.memory(|memory| memory.peak_rss_bytes.filter(|bytes| bytes.0 > 0));
    summary.peak_rss_bytes = keep(missing, "peak_rss_bytes", peak);
    summary.anon_bytes = keep(missing, "anon_bytes", finished.memory(|memory| memory.anon_bytes));
    summary.file_bytes = keep(missing, "file_bytes", finished.memory(|memory| memory.file_bytes));
    summary.swap_bytes = keep(missing, "swap_bytes", finished.memory(|memory| memory.swap_bytes));

    summary.noise = Noise {
        decode_tps: finished.noise(Metric::Decode),
        prefill_tps: finished.noise(Metric::Prefill),
        ttft_ms: finished.noise(Metric::Ttft),
        load_ms: stats::median_noise(&load_logs),
    };
}

fn keep<T>(missing: &mut BTreeMap<String, String>, field: &str, figure: Measured<T>) -> Option<T> {
    figure.map_err(|reason| missing.insert(field.into(), reason.into())).ok()
}

/// The median of the figures that were measured; with none, the first one's reason.
fn median(figures: Vec<Measured>) -> Measured {
    stats::median(figures.iter().flatten().copied().collect())
        .ok_or_else(|| figures.iter().find_map(|figure| figure.err()).unwrap_or(NO_ROUND))
}
