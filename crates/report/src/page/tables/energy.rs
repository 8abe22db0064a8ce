//! What a report says about energy: a table, or why there is none.

use itertools::Itertools;
use pocketbench_results::{Energy, EnergyPhase as Phase, Summary};

use super::conditions;
use crate::page::block::numbers;
use crate::page::figures::{figure, figure_or_dash};
use crate::page::notes::Notes;
use crate::page::section::{Section, Topic};
use crate::page::settings::Settings;

const TITLE: &str = "Energy, net of idle (experimental)";
const COLUMNS: [&str; 6] =
    ["decode J/token", "decode W", "prefill J/token", "prefill W", "idle W", "samples"];
const LEGEND: &str = "Samples is how many gave energy for \
                                 prefill/decode. No real gauge has confirmed these figures.";

pub(super) fn draw(section: &mut Section) {
    if !has_figure(section.rows) {
        section.remarks.extend(absence(section.rows));
        return;
    }
    // Alone, it has the rows that failed too, as no summary tells of them.
    let lines = section.rows.iter().enumerate().filter_map(|(index, row)| {
        if !section.has_summary
            && let Some(status) = section.notes.status(row)
        {
            return Some((index, vec![status]));
        }
        Some((index, figures(of(row)?, &mut section.notes)))
    });
    let (lines, columns, legend) = (lines.collect(), numbers(&COLUMNS), vec![LEGEND.into()]);
    section.draw(Topic { title: TITLE, columns, lines, legend }, Settings::unchanged);
}

fn of(row: &Summary) -> Option<&Energy> {
    row.energy.as_ref().filter(|_| row.is_ok())
}

fn has_figure(rows: &[&Summary]) -> bool {
    let mut all = rows.iter().filter_map(|row| of(row));
    all.any(|energy| energy.prefill_joules_per_token.or(energy.decode_joules_per_token).is_some())
}

fn figures(energy: &Energy, notes: &mut Notes) -> Vec<String> {
    let mut or_reason = |phase: Phase, joules: Option<f64>| {
        notes.or_reason(joules.map(figure), &energy.missing, phase.name())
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
fn absence(rows: &[&Summary]) -> Option<String> {
    let watched = rows.iter().filter(|row| conditions::of(row).is_some());
    let reasons = watched.filter_map(|row| of(row)).flat_map(|energy| energy.missing.values());
    let reasons = reasons.unique().join("; ");
    (!reasons.is_empty()).then(|| format!("Energy was not measured: {reasons}"))
}
