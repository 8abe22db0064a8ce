//! How much of the CPU each phase keeps busy.

use super::figures::{DASH, figure, percent};
use super::prefill;
use super::topic::{Source, Topic, numbers};
use crate::metric::Metric;

const COLUMNS: [&str; 4] = ["prefill CPU %", "prefill cores", "decode CPU %", "decode cores"];
const LEGEND: &str = "CPU % is of all the device's cores; cores is how many that keeps busy.";

pub(super) fn topics(source: &mut Source) -> Vec<Topic> {
    let mut lines = Vec::new();
    for (index, row) in source.rows.iter().enumerate() {
        if let Some(status) = source.notes.status(row) {
            lines.push((index, vec![status]));
            continue;
        }
        let phases = [
            (Metric::PrefillCpu, row.speed.prefill_cpu_percent),
            (Metric::DecodeCpu, row.speed.decode_cpu_percent),
        ];
        let cores = f64::from(row.cell.device.cores);
        let figures = phases.map(|(metric, used)| match (metric, used) {
            (_, Some(used)) => [percent(used), figure(used / 100.0 * cores)],
            (Metric::DecodeCpu, None) if prefill::is_all_of(row) => [DASH.into(), DASH.into()],
            (_, None) => [source.dash(row.missing.get(metric.field())), DASH.into()],
        });
        lines.push((index, figures.concat()));
    }
    vec![Topic { title: "CPU use", columns: numbers(&COLUMNS), lines, legend: vec![LEGEND.into()] }]
}
