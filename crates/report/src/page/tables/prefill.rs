//! Prefill speed by input length.

use pocketbench_results::{Summary, metric};

use crate::page::Column;
use crate::page::figures::with_noise;
use crate::page::prefill::{AtLength, by_length, is_sweep, lengths};
use crate::page::section::{Section, Topic};
use crate::page::settings::Settings;

/// With their intervals, this many fit a terminal 120 wide.
const LENGTHS_IN_A_TABLE: usize = 7;
pub(super) const MEDIANS: &str = "Medians; ± is the 95% interval from rounds.";

pub(super) fn draw(section: &mut Section) {
    section.warn_of_media();
    // Other cells' lengths would scatter a sweep over columns that are mostly empty.
    let any_cell = section.asked && !section.ok_rows().any(|(_, row)| is_sweep(row));
    let rows: Vec<_> = section.ok_rows().filter(|(_, row)| any_cell || is_sweep(row)).collect();
    let all = Vec::from_iter(lengths(rows.iter().map(|(_, row)| *row)));
    let speeds: Vec<_> = rows.iter().map(|(_, row)| by_length(row)).collect();
    // The summary table's legend says it otherwise.
    let noisy = section.asked && rows.iter().any(|(_, row)| row.by_round.len() > 1);
    for lengths in all.chunks(LENGTHS_IN_A_TABLE) {
        let lines = rows.iter().zip(&speeds).map(|(&(index, row), speeds)| {
            let texts = lengths.iter().map(|length| speed(section, row, speeds.get(length)));
            (index, Vec::from_iter(texts))
        });
        let topic = Topic {
            title: "Prefill tok/s by tokens in",
            columns: lengths.iter().map(|length| Column::number(&length.to_string())).collect(),
            lines: lines.filter(|(_, speeds)| speeds.iter().any(|text| !text.is_empty())).collect(),
            legend: Vec::from_iter(noisy.then(|| MEDIANS.into())),
        };
        section.draw(topic, Settings::among);
    }
}

/// Empty if the row has no case of that length.
fn speed(section: &mut Section, row: &Summary, found: Option<&AtLength>) -> String {
    let Some(AtLength { first, speed, noise }) = found else { return String::new() };
    match speed {
        Some(speed) => with_noise(*speed, *noise),
        None => section.notes.absent_in_case(row, first, metric::PREFILL),
    }
}
