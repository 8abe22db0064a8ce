//! Which changes fail a build, and how much a pass is worth.

use super::changes::percent_of;
use super::text::signed;
use super::{CellChange, CellState, Change, Finding};
use crate::page::figures::percent;
use crate::stats::{self, Difference};

/// The chance of any false alarm. It is under 5% because Welch's test is only approximate so far out
/// in its tail. At 2.5%, 5 rounds would catch a 10% slowdown among 20 cells only 9 times in 10.
const LEVEL: f64 = 0.04;
/// A gate that would let this many times its limit through is not the gate that was asked for.
const BLUNT: f64 = 2.0;

pub(super) fn judge<'a>(
    changes: impl Iterator<Item = (&'a mut Change, &'a Option<Difference>)>,
    limit: f64,
) {
    let gated = changes.filter(|(change, _)| change.gated && change.interval_percent.is_some());
    let gated: Vec<_> = gated.filter_map(|(change, it)| Some((change, it.as_ref()?))).collect();
    // One whole run is often noisier than the other.
    let shares: Vec<f64> = gated.iter().filter_map(|(_, it)| it.first_share()).collect();
    let usual_share = stats::mean(&shares);
    let tests = gated.into_iter().filter_map(|(change, it)| Some((change, it.test(usual_share)?)));
    let tests: Vec<_> = tests.collect();
    let p_values = stats::holm(&Vec::from_iter(tests.iter().map(|(_, test)| test.p_value())));
    let alone = LEVEL / tests.len() as f64;
    for ((change, test), p_value) in tests.into_iter().zip(p_values) {
        change.p_value = Some(p_value);
        change.fails_from_percent =
            Some(percent_of(test.least_significant(alone).exp()).max(limit));
        if p_value <= LEVEL && change.percent > Some(limit) {
            change.finding = Finding::Regressed;
        }
    }
}

fn gated(cells: &[CellChange]) -> impl Iterator<Item = (&CellChange, &Change)> {
    let all = cells.iter().flat_map(|cell| cell.changes.iter().map(move |change| (cell, change)));
    all.filter(|(_, change)| change.gated)
}

fn name(cell: &CellChange, all: &[CellChange]) -> String {
    let several = all.iter().any(|other| other.device != cell.device);
    if several { format!("{}, {}", cell.name, cell.device) } else { cell.name.clone() }
}

pub(super) fn failures(cells: &[CellChange]) -> Vec<String> {
    let lost = cells.iter().filter_map(|cell| match cell.state {
        CellState::Missing => Some((cell, "it is missing from NEW".to_owned())),
        CellState::NoLongerOk => Some((cell, "it is no longer ok".to_owned())),
        _ => None,
    });
    let slower = gated(cells).filter_map(|(cell, change)| {
        let fault = match change.finding {
            Finding::Regressed => format!("regressed: its time changed by {}", signed(change)),
            Finding::NotMeasured => "is no longer measured".into(),
            _ if change.p_value.is_none() => {
                "has no interval, so it could not have failed: run both sides with --rounds 5, and keep \
                 their samples"
                    .into()
            }
            _ => return None,
        };
        Some((cell, format!("{} {fault}", change.figure)))
    });
    let faults = slower.chain(lost).map(|(cell, fault)| format!("{}: {fault}", name(cell, cells)));
    let mut failures: Vec<String> = faults.collect();
    if failures.is_empty() && gated(cells).next().is_none() {
        failures.push("no cell has a speed in both OLD and NEW, so nothing was tested".into());
    }
    failures
}

pub(super) fn warnings(cells: &[CellChange], limit: f64) -> Vec<String> {
    let passed =
        || gated(cells).filter(|(_, it)| it.p_value.is_some() && it.finding != Finding::Regressed);
    let unproved = passed().filter(|(_, it)| it.percent > Some(limit)).map(|(cell, it)| {
        format!(
            "{}: {} time changed by {}, over the limit but not significant: run more rounds",
            name(cell, cells),
            it.figure,
            signed(it)
        )
    });
    let thresholds = passed().filter_map(|(cell, it)| Some((cell, it, it.fails_from_percent?)));
    let blunt: Vec<_> = thresholds.filter(|(.., from)| *from > BLUNT * limit).collect();
    let worst = blunt.iter().max_by(|a, b| a.2.total_cmp(&b.2)).map(|(cell, change, from)| {
        format!(
            "{} of {} gated figures are too noisy to fail near the limit; {} of {} would have had to \
             take {}% longer: run more rounds",
            blunt.len(),
            gated(cells).count(),
            change.figure,
            name(cell, cells),
            percent(*from)
        )
    });
    unproved.chain(worst).collect()
}
