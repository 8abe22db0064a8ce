//! What an app carries, and how long it waits for its first token.

use pocketbench_results::{Summary, metric, rates};

use crate::page::block::numbers;
use crate::page::figures::{figure, with_noise};
use crate::page::section::{Section, Topic};
use crate::page::settings::Settings;

const COLD: &str = "A start is from the process's start to the first case's first token, with the model's \
                    files out of the page cache. In the first, a driver may also build its caches.";
const SIZES: [&str; 3] = ["libraries MiB", "model MiB", "total MiB"];
const FILES: &str = "Libraries are the runner and the files beside it, uncompressed.";

pub(super) fn cold(section: &mut Section) {
    let mut lines = Vec::new();
    for (index, row) in section.ok_rows().filter(|(_, row)| row.cell.cold) {
        let notes = &mut section.notes;
        let usual = row.cold_start_ms.map(|time| with_noise(time, row.noise.cold_start_ms));
        let usual = usual.unwrap_or_else(|| notes.absent(row, metric::COLD_START));
        let first = rates::cold_start_ms(row.cell.first_start);
        let first = first.map_or_else(|why| notes.dash(Some(&why.into())), figure);
        lines.push((index, [vec![usual, first], sizes(row)].concat()));
    }
    let columns = numbers(&[&["cold start ms", "first start ms"][..], &SIZES].concat());
    section.draw(
        Topic { title: "Starts", columns, lines, legend: vec![COLD.into(), FILES.into()] },
        Settings::briefly,
    );
}

/// A whole report has it for rivals, unless the table of starts has their sizes.
pub(super) fn files(section: &mut Section) {
    let rows = section
        .ok_rows()
        .filter(|(_, row)| row.cell.to_ship.is_some() && (section.asked || !row.cell.cold));
    let lines = Vec::from_iter(rows.map(|(index, row)| (index, sizes(row))));
    if section.asked || lines.len() > 1 {
        let topic = Topic {
            title: "Files to ship",
            columns: numbers(&SIZES),
            lines,
            legend: vec![FILES.into()],
        };
        section.draw(topic, Settings::briefly);
    }
}

fn sizes(row: &Summary) -> Vec<String> {
    let files = row.cell.to_ship.into_iter();
    let sizes = files.flat_map(|files| [files.library_bytes, files.model_bytes, files.total()]);
    sizes.map(|bytes| figure(bytes.as_mib())).collect()
}
