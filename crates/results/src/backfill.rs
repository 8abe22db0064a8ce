//! Gives a stored summary the figures that its release didn't write.

use crate::facet::SAME_CELL;
use crate::{Metric, Summary, metric};

/// Far above what writing a number as JSON loses, and far below any real difference.
const ROUNDING: f64 = 1e-9;

pub(super) fn is_needed(row: &Summary) -> bool {
    lacks_rounds(row) || row.is_ok() && row.anon_bytes.is_some() && row.most_anon_bytes.is_none()
}

fn lacks_rounds(row: &Summary) -> bool {
    row.is_ok() && row.by_round.is_empty()
}

/// Takes only what `stored` lacks, and nothing unless `derived` comes from the same samples: those
/// of a file that was cut or edited would contradict its figures.
pub(super) fn fill(stored: &mut Summary, derived: Summary) {
    let figures = |row: &Summary| {
        // Not the headline, which a stored summary may have pooled over its cases.
        let speeds = row.cases.iter().map(|case| case.speed);
        Vec::from_iter(speeds.flat_map(|of| [of.decode_tps, of.prefill_tps, of.ttft_ms]))
    };
    let same = figures(stored).into_iter().zip(figures(&derived)).all(|pair| match pair {
        (Some(stored), Some(derived)) => (stored - derived).abs() <= ROUNDING * stored.abs(),
        (stored, derived) => stored == derived,
    });
    if !same || (stored.rounds, stored.cases.len()) != (derived.rounds, derived.cases.len()) {
        return;
    }
    stored.most_anon_bytes = stored.most_anon_bytes.or(derived.most_anon_bytes);
    if !lacks_rounds(stored) {
        return;
    }
    stored.by_round = derived.by_round;
    if stored.per_token.is_empty() {
        stored.per_token = derived.per_token;
    }
    stored.latency = stored.latency.take().or(derived.latency);
    stored.acceptance_rate = stored.acceptance_rate.or(derived.acceptance_rate);
    stored.drafts = stored.drafts.or(derived.drafts);
    stored.ttft_split = stored.ttft_split.take().or(derived.ttft_split);
}

/// Figures that one of them only lacks are no contradiction.
pub(super) fn contradict(a: &Summary, b: &Summary) -> bool {
    if !lacks_rounds(a) && !lacks_rounds(b) {
        let filled = |row: &Summary, other: &Summary| Summary {
            most_anon_bytes: row.most_anon_bytes.or(other.most_anon_bytes),
            ..row.clone()
        };
        return filled(a, b) != filled(b, a);
    }
    let figures = |metric: &Metric, of| [metric.value(of), metric.noise_of(of)];
    let mut pairs = metric::ALL
        .iter()
        .flat_map(|metric| figures(metric, a).into_iter().zip(figures(metric, b)));
    !a.cell.is_like(&b.cell, SAME_CELL)
        || (a.status, &a.cases) != (b.status, &b.cases)
        || pairs.any(|pair| matches!(pair, (Some(a), Some(b)) if a != b))
}
