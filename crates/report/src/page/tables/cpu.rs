//! How much of the CPU each phase keeps busy.

use pocketbench_results::metric;

use crate::page::block::numbers;
use crate::page::figures::{DASH, cpu_share, figure, percent};
use crate::page::section::Topic;
use crate::page::settings::Settings;
use crate::page::tables::Section;

const COLUMNS: [&str; 4] = ["prefill CPU %", "prefill cores", "decode CPU %", "decode cores"];
const LEGEND: &str = "CPU % is of all the device's cores; cores is how many that keeps busy.";

pub(super) fn draw(section: &mut Section) {
    let mut lines = Vec::new();
    for (index, row) in section.rows.iter().enumerate() {
        if let Some(status) = section.notes.status(row) {
            lines.push((index, vec![status]));
            continue;
        }
        let cores = f64::from(row.cell.device.cores.unwrap_or(0));
        let figures = [metric::PREFILL_CPU, metric::DECODE_CPU].map(|metric| {
            match metric.value(row).map(cpu_share) {
                Some(used) => [percent(used), figure(used / 100.0 * cores)],
                None => [section.notes.absent(row, metric), DASH.into()],
            }
        });
        lines.push((index, figures.concat()));
    }
    let (columns, legend) = (numbers(&COLUMNS), vec![LEGEND.into()]);
    section.draw(Topic { title: "CPU use", columns, lines, legend }, Settings::briefly);
}
