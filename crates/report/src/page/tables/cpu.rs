//! How much of the CPU each phase keeps busy.

use pocketbench_results::metric;

use crate::page::block::numbers;
use crate::page::figures::{DASH, figure, percent};
use crate::page::section::Topic;
use crate::page::settings::Settings;
use crate::page::tables::Section;
use crate::page::{Block, prefill};

const COLUMNS: [&str; 4] = ["prefill CPU %", "prefill cores", "decode CPU %", "decode cores"];
const LEGEND: &str = "CPU % is of all the device's cores; cores is how many that keeps busy.";

pub(super) fn draw(section: &mut Section) -> Vec<Block> {
    let mut lines = Vec::new();
    for (index, row) in section.rows.iter().enumerate() {
        if let Some(status) = section.notes.status(row) {
            lines.push((index, vec![status]));
            continue;
        }
        let phases = [
            (metric::PREFILL_CPU, row.speed.prefill_cpu_percent),
            (metric::DECODE_CPU, row.speed.decode_cpu_percent),
        ];
        let cores = f64::from(row.cell.device.cores.unwrap_or(0));
        let figures = phases.map(|(metric, used)| match (metric, used) {
            (_, Some(used)) => [percent(used), figure(used / 100.0 * cores)],
            (_, None) if metric == metric::DECODE_CPU && prefill::is_all_of(row) => {
                [DASH.into(), DASH.into()]
            }
            (_, None) => [section.dash(row.missing.get(metric.field)), DASH.into()],
        });
        lines.push((index, figures.concat()));
    }
    let topics = vec![Topic {
        title: "CPU use",
        columns: numbers(&COLUMNS),
        lines,
        legend: vec![LEGEND.into()],
    }];
    section.draw(topics, Settings::briefly)
}
