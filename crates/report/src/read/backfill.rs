//! Gives a stored summary the figures that its release didn't write.

use pocketbench_protocol::{Row, Status};

/// Far above what writing a number as JSON loses, and far below any real difference.
const ROUNDING: f64 = 1e-9;

pub(super) fn is_needed(row: &Row) -> bool {
    row.status == Status::Ok && row.details.by_round.is_empty()
}

/// Takes only what `stored` lacks, and nothing unless `derived` comes from the same samples: those
/// of a file that was cut or edited would contradict its figures.
pub(super) fn fill(stored: &mut Row, derived: Row) {
    let figures = |row: &Row| {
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
    let (own, derived) = (&mut stored.details, derived.details);
    own.by_round = derived.by_round;
    if own.per_token.is_empty() {
        own.per_token = derived.per_token;
    }
    own.latency = own.latency.take().or(derived.latency);
    own.acceptance_rate = own.acceptance_rate.or(derived.acceptance_rate);
    own.drafts = own.drafts.or(derived.drafts);
    own.ttft_split = own.ttft_split.take().or(derived.ttft_split);
}
