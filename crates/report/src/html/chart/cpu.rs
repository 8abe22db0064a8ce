//! How much of the CPU each phase of each route keeps busy.

use pocketbench_results::Summary;

use super::figure::{Body, Figure};
use super::names::grouped;
use crate::html::draw::palette::Hues;
use crate::page::figures::cpu_share;
use crate::page::labels::Labelled;

pub(super) const SLUG: &str = "cpu";

type Phase = (&'static str, fn(&Summary) -> Option<f64>);

const PHASES: [Phase; 4] = [
    ("preprocess", |row| row.ttft_split.as_ref()?.preprocess_cpu_percent),
    ("encoder", |row| row.ttft_split.as_ref()?.encoder_cpu_percent),
    // With media, the whole prefill has the first two phases in it.
    ("prefill", |row| match &row.ttft_split {
        Some(split) => split.decoder_cpu_percent,
        None => row.speed.prefill_cpu_percent,
    }),
    ("decode", |row| row.speed.decode_cpu_percent),
];

pub(super) fn by_phase(rows: &[&Labelled], hues: &Hues) -> Option<Figure> {
    let used =
        |(_, of): &Phase, row: &Labelled| of(row.row).filter(|used| *used >= 0.0).map(cpu_share);
    let phases =
        PHASES.into_iter().filter(|phase| rows.iter().any(|row| used(phase, row).is_some()));
    let phases: Vec<_> = phases.collect();
    let shares =
        rows.iter().map(|&row| (row, Vec::from_iter(phases.iter().map(|phase| used(phase, row)))));
    let shares: Vec<_> = shares.filter(|(_, own)| own.iter().any(Option::is_some)).collect();
    let (shared, groups) = grouped(shares, hues);
    (!groups.is_empty()).then(|| Figure {
        slug: SLUG.into(),
        title: "CPU use by phase".into(),
        reading: "Percent of all cores; lower leaves more to the app",
        shared,
        body: Body::Shares { groups, phases: phases.iter().map(|(name, _)| *name).collect() },
        notes: vec!["Medians. A thread that spins while it waits counts as busy.".into()],
    })
}
