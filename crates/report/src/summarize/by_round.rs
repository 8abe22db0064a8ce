//! Each finished round's own figures.

use std::collections::BTreeMap;

use pocketbench_protocol::{CaseFigures, RoundFigures, Summary};

use super::finished::Finished;
use super::keep;
use crate::metric::Metric;

pub(super) fn summarize(summary: &Summary, finished: &Finished) -> Vec<RoundFigures> {
    let rounds = finished.rounds.iter().zip(finished.loads());
    let figures = rounds.map(|(round, load)| {
        let mut missing = BTreeMap::new();
        let cases = round.samples.iter().map(|sample| {
            let mut figure = |metric: Metric| {
                let figure = metric.of(sample, summary.cell.device.cores);
                if figure.is_ok() || summary.missing.contains_key(metric.field()) {
                    return figure.ok();
                }
                keep(&mut missing, &metric.case_field(&sample.case), figure)
            };
            CaseFigures {
                name: sample.case.clone(),
                decode_tps: figure(Metric::Decode),
                prefill_tps: figure(Metric::Prefill),
                ttft_ms: figure(Metric::Ttft),
            }
        });
        let cases = cases.collect();
        let peaks = round.samples.iter().filter_map(|sample| sample.memory.peak_rss_bytes);
        let peak = peaks.max().filter(|bytes| bytes.0 > 0).ok_or(finished.no_probe());
        let peak_rss_bytes = keep(&mut missing, "peak_rss_bytes", peak);
        let load_ms = keep(&mut missing, "load_ms", load);
        missing.retain(|field, _| !summary.missing.contains_key(field));
        RoundFigures { round: round.number, load_ms, peak_rss_bytes, cases, missing }
    });
    figures.collect()
}
