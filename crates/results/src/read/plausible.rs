//! Stored figures that no run can have written, and that would yet be printed and ranked.

use crate::{Metric, Record, Summary, metric};

/// Raw timings need no check: they are unsigned, and senseless ones give no figure.
pub(super) fn check(record: &Record) -> Result<(), String> {
    let Record::Summary(summary) = record else { return Ok(()) };
    // A figure with an interval is compared by its logarithm, and is null if it is not above zero.
    let timed = metric::ALL.iter().filter(|metric| metric.noise.is_some());
    let senseless = timed.filter_map(|&metric| {
        Some((metric.field, values(metric, summary).find(|&value| value <= 0.0)?))
    });
    let noise = metric::ALL.iter().filter_map(|metric| metric.noise_of(summary));
    let negative = noise.filter(|&noise| noise < 0.0).map(|noise| ("noise", noise));
    match senseless.chain(negative).next() {
        None => Ok(()),
        Some((field, figure)) => Err(format!(
            "{field} is {figure:?}, which no run can measure: mend it, or remove the line to have \
             it worked out again from its samples"
        )),
    }
}

fn values(metric: Metric, summary: &Summary) -> impl Iterator<Item = f64> {
    let medians = summary.cases.iter().map(move |case| metric.of_case(&case.speed));
    let rounds = summary.by_round.iter().flat_map(move |round| {
        round.cases.iter().map(move |case| metric.in_case(case)).chain([metric.in_round(round)])
    });
    medians.chain(rounds).chain([metric.value(summary)]).flatten()
}
