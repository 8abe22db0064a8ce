//! Why a ratio from rounds can differ from that of the two medians which are printed beside it.

use std::collections::HashMap;

use pocketbench_results::{Metric, Speed, Summary};

use crate::page::figures::with_interval;

/// Closer than this, no reader is misled.
const NOTICEABLE: f64 = 1.03;

/// `None` unless the medians of first / second point the other way, or lie outside the interval.
pub(crate) fn explain(
    (first, second): (&Summary, &Summary),
    metric: Metric,
    (estimate, interval): (f64, Option<(f64, f64)>),
) -> Option<String> {
    let figure = |speed: &Speed| metric.of_case(speed);
    let apart = |a: f64, b: f64| (a / b).max(b / a) > NOTICEABLE;
    let medians = figure(&first.speed)? / figure(&second.speed)?;
    let outside = interval.is_none_or(|(low, high)| !(low..=high).contains(&medians));
    if !apart(medians, estimate) || !(outside || (medians > 1.0) != (estimate > 1.0)) {
        return None;
    }
    let seconds: HashMap<_, _> = second.cases.iter().map(|other| (&other.case, other)).collect();
    let cases = first.cases.iter().filter_map(|own| {
        let other = seconds.get(&own.case)?;
        Some((figure(&own.speed)? / figure(&other.speed)?, &own.case.name))
    });
    let mut cases: Vec<_> = cases.collect();
    cases.sort_by(|a, b| a.0.total_cmp(&b.0));
    let times = |ratio| with_interval(ratio, None);
    let cause = match cases[..] {
        [(low, lowest), .., (high, highest)] if apart(low, high) => format!(
            "the ratio weighs every case, and they run from {} ({lowest}) to {} ({highest})",
            times(low),
            times(high)
        ),
        _ if first.rounds != second.rounds => "the rows have different rounds".into(),
        _ => "the ratio weighs every round, and some were far from the rest".into(),
    };
    Some(format!("the medians give {}, but {cause}", times(medians)))
}
