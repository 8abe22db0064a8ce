//! Where the time to the first token went, for rows with an image or a recording.

use pocketbench_results::{Metric, metric};

use crate::page::block::numbers;
use crate::page::figures::{cpu_percent, figure};
use crate::page::section::{Section, Topic};
use crate::page::settings::Settings;

const COLUMNS: [&str; 8] =
    ["tokens", "preprocess", "encoder", "decoder", "TTFT", "prompt tok/s", "decode tok/s", "CPU %"];

const LEGEND: [&str; 2] = [
    "Tokens are the media's. Decoder is its prefill and the first token; prompt tok/s is that \
     prefill alone.",
    "With media, CPU % by phase is preprocess/encoder/decoder/decode, of all cores.",
];

pub(super) fn draw(section: &mut Section) {
    let mut lines = Vec::new();
    for (index, row) in section.ok_rows() {
        let Some((media, split)) = row.cell.media.as_ref().zip(row.ttft_split.as_ref()) else {
            continue;
        };
        let mut part = |text, field| section.notes.or_reason(text, &split.missing, field);
        let mut figures = vec![
            media.facts.tokens.to_string(),
            part(split.preprocess_ms.map(figure), "preprocess_ms"),
            part(split.encoder_ms.map(figure), "encoder_ms"),
            part(split.decoder_ms.map(figure), "decoder_ms"),
        ];
        let prompt = part(split.decoder_prefill_tps.map(figure), "decoder_prefill_tps");
        let mut cpu = vec![
            part(split.preprocess_cpu_percent.map(cpu_percent), "preprocess_cpu_percent"),
            part(split.encoder_cpu_percent.map(cpu_percent), "encoder_cpu_percent"),
            part(split.decoder_cpu_percent.map(cpu_percent), "decoder_cpu_percent"),
        ];
        let mut whole = |metric: Metric, show: fn(f64) -> String| {
            metric.value(row).map_or_else(|| section.notes.absent(row, metric), show)
        };
        figures.extend([whole(metric::TTFT, figure), prompt, whole(metric::DECODE, figure)]);
        cpu.push(whole(metric::DECODE_CPU, cpu_percent));
        figures.push(cpu.join("/"));
        lines.push((index, figures));
    }
    let (columns, legend) = (numbers(&COLUMNS), LEGEND.map(String::from).into());
    section.draw(Topic { title: "TTFT in ms, by phase", columns, lines, legend }, Settings::among);
}
