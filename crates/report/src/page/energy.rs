//! What a report says about energy: a table, or why there is none.

use pocketbench_protocol::{Energy, Row, Status};

use super::figures::{DASH, figure, figure_or_dash};
use super::notes::Notes;
use super::{conditions, distinct};
use crate::energy::Phase;

pub(super) const TITLE: &str = "Energy, net of idle (experimental):";
pub(super) const COLUMNS: [&str; 6] =
    ["decode J/token", "decode W", "prefill J/token", "prefill W", "idle W", "samples"];
pub(super) const LEGEND: &str = "Samples is how many gave energy for \
                                 prefill/decode. No real gauge has confirmed these figures.";

pub(super) fn of(row: &Row) -> Option<&Energy> {
    row.details.energy.as_ref().filter(|_| row.status == Status::Ok)
}

pub(super) fn has_figure(rows: &[&Row]) -> bool {
    let mut all = rows.iter().filter_map(|row| of(row));
    all.any(|energy| energy.prefill_joules_per_token.or(energy.decode_joules_per_token).is_some())
}

pub(super) fn figures(energy: &Energy, notes: &mut Notes) -> Vec<String> {
    let mut or_reason = |phase: Phase, joules: Option<f64>| {
        let reason = energy.missing.get(phase.name());
        joules.map_or_else(|| format!("{DASH} {}", notes.missing(reason)), figure)
    };
    vec![
        or_reason(Phase::Decode, energy.decode_joules_per_token),
        figure_or_dash(energy.decode_watts),
        or_reason(Phase::Prefill, energy.prefill_joules_per_token),
        figure_or_dash(energy.prefill_watts),
        figure_or_dash(energy.idle_watts),
        format!("{}/{}", energy.prefill_samples, energy.decode_samples),
    ]
}

/// `None` for a device that wasn't watched, of which nobody expects energy.
pub(super) fn absence(rows: &[&Row]) -> Option<String> {
    let watched = rows.iter().filter(|row| conditions::of(row).is_some());
    let reasons = watched.filter_map(|row| of(row)).flat_map(|energy| energy.missing.values());
    let reasons = distinct(reasons.map(String::as_str));
    (!reasons.is_empty()).then(|| format!("Energy was not measured: {}", reasons.join("; ")))
}
