//! Stored figures that no run can have written, and that would yet be printed and ranked.

use pocketbench_protocol::{Entry, Noise, Row};

/// Raw timings need no check: they are unsigned, and senseless ones give no figure.
pub(super) fn check(entry: &Entry) -> Result<(), String> {
    let Entry::Summary(row) = entry else { return Ok(()) };
    let Noise { decode_tps, prefill_tps, ttft_ms, load_ms } = row.noise;
    let noise = [decode_tps, prefill_tps, ttft_ms, load_ms].into_iter().flatten();
    let negative = noise.filter(|&noise| noise < 0.0).map(|noise| ("noise", noise));
    let measured = measured(row).filter_map(|(field, figure)| Some((field, figure?)));
    match measured.filter(|&(_, figure)| figure <= 0.0).chain(negative).next() {
        None => Ok(()),
        Some((field, figure)) => Err(format!(
            "{field} is {figure:?}, which no run can measure: mend it, or remove the line to have \
             it worked out again from its samples"
        )),
    }
}

/// Speeds and times, which are null if they are not above zero.
fn measured(row: &Row) -> impl Iterator<Item = (&'static str, Option<f64>)> {
    let rounds = &row.details.by_round;
    let medians = [row.speed].into_iter().chain(row.cases.iter().map(|case| case.speed));
    let medians = medians.map(|of| [of.decode_tps, of.prefill_tps, of.ttft_ms]);
    let cases = rounds.iter().flat_map(|round| &round.cases);
    let speeds = medians.chain(cases.map(|of| [of.decode_tps, of.prefill_tps, of.ttft_ms]));
    let loads = [row.load_ms].into_iter().chain(rounds.iter().map(|round| round.load_ms));
    speeds
        .flat_map(|figures| ["decode_tps", "prefill_tps", "ttft_ms"].into_iter().zip(figures))
        .chain(loads.map(|load| ("load_ms", load)))
}
