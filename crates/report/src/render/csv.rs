//! One line for each cell. Scripts rely on the columns, so new ones go at the end.

use anyhow::{Context, Result};
use pocketbench_protocol::{Bytes, Row, SCHEMA, Status};

use crate::bandwidth::usage;
use crate::page::{self, bounds, status_word};
use crate::summarize::WORKING_SET;
use crate::visible::visible;

/// What makes a spreadsheet take a cell for a formula, with the full-width forms that some accept.
const FORMULA: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// A column's name, and a row's value in it.
type Column<T> = (&'static str, fn(&Row) -> Option<T>);

const SETTINGS: [Column<String>; 32] = [
    ("schema", |_| text(SCHEMA)),
    ("run", |row| text(&row.cell.key.run)),
    ("cell", |row| text(row.cell.key.cell)),
    ("device", |row| text(&row.cell.device.name)),
    ("device_id", |row| text(&row.cell.device.id)),
    ("os", |row| text(&row.cell.device.os)),
    ("engine", |row| text(&row.cell.engine)),
    ("engine_version", |row| text(&row.cell.runner.as_ref()?.version)),
    ("backend", |row| text(&row.cell.backend)),
    ("model", |row| text(&row.cell.model)),
    ("quant", |row| text(&row.cell.quant)),
    ("parameters", |row| text(row.cell.weights.parameters?)),
    ("weights_bytes", |row| known(row.cell.weights.bytes.0)),
    ("weights_sha256", |row| text(&row.cell.weights.sha256)),
    ("threads", |row| known(row.cell.threads.into())),
    ("context", |row| known(row.cell.context.into())),
    ("workload", workload),
    ("cpus", |row| row.details.cell.launch.cores()),
    ("cpu_variant", |row| row.details.cell.launch.cpu_variant.clone()),
    ("gpu_layers", |row| text(row.details.cell.settings.gpu_layers?)),
    ("batch", |row| text(row.details.cell.settings.batch?)),
    ("flash_attention", |row| text(row.details.cell.settings.flash_attention?)),
    ("kv_type", |row| text(row.details.cell.settings.kv_type?)),
    ("mmap", |row| text(row.details.cell.settings.mmap?)),
    ("drafter", |row| page::drafter(row, &[])),
    ("draft_tokens", |row| text(row.details.cell.speculation.as_ref()?.draft_tokens)),
    ("media", |row| page::media_name(row, &[])),
    ("media_sha256", |row| text(&row.details.cell.media.as_ref()?.sha256)),
    ("status", |row| text(status_word(row.status))),
    ("reason", |row| row.reason.clone()),
    ("rounds", |row| text(row.rounds)),
    ("planned_rounds", |row| text(row.cell.planned_rounds)),
];

const FIGURES: [Column<f64>; 30] = [
    ("decode_tps", |row| row.speed.decode_tps),
    ("decode_tps_low", |row| Some(bounds(row.speed.decode_tps, row.noise.decode_tps)?.0)),
    ("decode_tps_high", |row| Some(bounds(row.speed.decode_tps, row.noise.decode_tps)?.1)),
    ("prefill_tps", |row| row.speed.prefill_tps),
    ("prefill_tps_low", |row| Some(bounds(row.speed.prefill_tps, row.noise.prefill_tps)?.0)),
    ("prefill_tps_high", |row| Some(bounds(row.speed.prefill_tps, row.noise.prefill_tps)?.1)),
    ("ttft_ms", |row| row.speed.ttft_ms),
    ("ttft_ms_low", |row| Some(bounds(row.speed.ttft_ms, row.noise.ttft_ms)?.0)),
    ("ttft_ms_high", |row| Some(bounds(row.speed.ttft_ms, row.noise.ttft_ms)?.1)),
    ("load_ms", |row| row.load_ms),
    ("load_ms_low", |row| Some(bounds(row.load_ms, row.noise.load_ms)?.0)),
    ("load_ms_high", |row| Some(bounds(row.load_ms, row.noise.load_ms)?.1)),
    ("warmup_ms", |row| row.warmup_ms),
    ("peak_rss_bytes", |row| bytes(row.peak_rss_bytes)),
    ("anon_bytes", |row| bytes(row.anon_bytes)),
    ("file_bytes", |row| bytes(row.file_bytes)),
    ("swap_bytes", |row| bytes(row.swap_bytes)),
    ("accelerator_bytes", |row| bytes(row.details.cell.evidence.as_ref()?.memory_bytes)),
    ("prefill_cpu_percent", |row| row.speed.prefill_cpu_percent),
    ("decode_cpu_percent", |row| row.speed.decode_cpu_percent),
    ("logit_error", |row| Some(row.cell.check.as_ref()?.agreement?.error)),
    ("acceptance_rate", |row| row.details.acceptance_rate),
    ("preprocess_ms", |row| row.details.ttft_split.as_ref()?.preprocess_ms),
    ("encoder_ms", |row| row.details.ttft_split.as_ref()?.encoder_ms),
    ("decoder_ms", |row| row.details.ttft_split.as_ref()?.decoder_ms),
    ("prefill_joules_per_token", |row| row.details.energy.as_ref()?.prefill_joules_per_token),
    ("decode_joules_per_token", |row| row.details.energy.as_ref()?.decode_joules_per_token),
    ("read_bytes_per_s", |row| Some(row.details.cell.bandwidth?.read_bytes_per_s)),
    ("bandwidth_share", |row| Some(usage(row)?.share)),
    ("process_cpu_percent", |row| row.details.process_cpu_percent),
];

pub(super) fn table(rows: &[&Row]) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let (settings, figures) = (SETTINGS.map(|(name, _)| name), FIGURES.map(|(name, _)| name));
    writer.write_record(
        settings.into_iter().chain(["marks"]).chain(figures).chain(["options", WORKING_SET]),
    )?;
    for (row, marks) in rows.iter().zip(page::mark_labels(rows)) {
        let texts = SETTINGS.iter().map(|(_, value)| value(row).unwrap_or_default());
        let figures = FIGURES.iter().map(|(_, value)| {
            let figure = value(row).filter(|it| row.status == Status::Ok && it.is_finite());
            figure.and_then(text).unwrap_or_default()
        });
        let options = inert(&page::outside::options(row).unwrap_or_default());
        let working_set = row.details.cell.working_set_bytes.filter(|_| row.status == Status::Ok);
        let working_set = working_set.and_then(|bytes| text(bytes.0));
        let texts = texts.chain([marks]).map(|text| inert(&text));
        writer
            .write_record(texts.chain(figures).chain([options, working_set.unwrap_or_default()]))?;
    }
    let table = String::from_utf8(writer.into_inner().context("cannot write CSV")?)?;
    // Excel reads a file that has no byte order mark in a local code page.
    Ok(if table.is_ascii() { table } else { format!("\u{feff}{table}") })
}

/// One line that no spreadsheet computes. In many locales they split cells at semicolons.
fn inert(text: &str) -> String {
    let text = visible(text);
    let parts = text.split(';').map(|part| {
        let start = part.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        if start.starts_with(FORMULA) { format!("'{part}") } else { part.into() }
    });
    parts.collect::<Vec<_>>().join(";")
}

fn text(value: impl ToString) -> Option<String> {
    Some(value.to_string())
}

fn known(count: u64) -> Option<String> {
    text(count).filter(|_| count > 0)
}

fn bytes(bytes: Option<Bytes>) -> Option<f64> {
    bytes.map(|bytes| bytes.0 as f64)
}

/// Such as `short:64+96 long:512+96`.
fn workload(row: &Row) -> Option<String> {
    let cases = row.cell.workload.iter();
    let cases =
        cases.map(|case| format!("{}:{}+{}", case.name, case.prompt_tokens, case.gen_tokens));
    Some(cases.collect::<Vec<_>>().join(" "))
}
