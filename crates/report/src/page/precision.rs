//! Rows that were to reach a precision, and didn't.

use pocketbench_results::Summary;

use crate::page::mark::Mark;

pub(super) fn marks(row: &Summary) -> Vec<Mark> {
    let Some(asked) = row.cell.precision.filter(|_| row.is_ok()) else {
        return Vec::new();
    };
    let phases = [
        ("decode", row.speed.decode_tps, row.noise.decode_tps),
        ("prefill", row.speed.prefill_tps, row.noise.prefill_tps),
    ];
    let measured = phases.into_iter().filter(|(_, speed, _)| speed.is_some());
    let short = measured.filter_map(|(phase, _, noise)| match noise {
        None => Some(format!("{phase} has no interval")),
        // Rounded up, so that a near miss doesn't read as what was asked for.
        Some(noise) if noise > asked => {
            Some(format!("{phase} is ±{:.1}%", (1000.0 * noise).ceil() / 10.0))
        }
        Some(_) => None,
    });
    let short = short.collect::<Vec<_>>().join(" and ");
    let asked = (1e6 * asked).round() / 1e4;
    let meaning = (!short.is_empty()).then(|| format!("±{asked}% was asked for, but {short}"));
    Mark::those_that_apply([("imprecise", meaning)])
}
