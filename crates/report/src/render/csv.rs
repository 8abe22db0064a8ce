//! One line for each cell. Scripts rely on the columns, so new ones go at the end.

use std::collections::HashMap;

use anyhow::{Context, Result};
use pocketbench_results::{SCHEMA, Speculation, Summary, metric, rates, visible};

use crate::bandwidth::usage;
use crate::page::figures::bounds;
use crate::page::labels::mark_labels;
use crate::page::media;
use crate::page::notes::status_word;

/// What makes a spreadsheet take a cell for a formula, with the full-width forms that some accept.
const FORMULA: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// The columns that have been released keep their places. Any other follows them.
const PLACES: &str = "schema run cell device device_id os engine engine_version backend model quant \
    parameters weights_bytes weights_sha256 threads context workload cpus cpu_variant gpu_layers batch \
    flash_attention kv_type mmap drafter draft_tokens media media_sha256 status reason rounds \
    planned_rounds marks decode_tps decode_tps_low decode_tps_high prefill_tps prefill_tps_low \
    prefill_tps_high ttft_ms ttft_ms_low ttft_ms_high load_ms load_ms_low load_ms_high warmup_ms \
    peak_rss_bytes anon_bytes file_bytes swap_bytes accelerator_bytes prefill_cpu_percent \
    decode_cpu_percent logit_error acceptance_rate preprocess_ms encoder_ms decoder_ms \
    prefill_joules_per_token decode_joules_per_token read_bytes_per_s bandwidth_share \
    process_cpu_percent options working_set_bytes cold_start_ms cold_start_ms_low cold_start_ms_high \
    first_start_ms library_bytes model_bytes kl_divergence same_top perplexity quality_tokens \
    quick_perplexity expected_passed expected_total";

pub(crate) fn table(rows: &[&Summary]) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let places: HashMap<_, _> = PLACES.split(' ').zip(0..).collect();
    for (index, (row, marks)) in rows.iter().zip(mark_labels(rows)).enumerate() {
        let texts =
            texts(row, marks).map(|(name, text)| (name.to_owned(), text.map(|text| inert(&text))));
        let figures = figures(row).map(|(name, figure)| {
            (name, figure.filter(|figure| row.is_ok() && figure.is_finite()).and_then(text))
        });
        let mut fields = Vec::from_iter(texts.chain(figures));
        fields.sort_by_cached_key(|(name, _)| {
            places.get(name.as_str()).map_or(usize::MAX, |place| *place)
        });
        if index == 0 {
            writer.write_record(fields.iter().map(|(name, _)| name))?;
        }
        writer.write_record(fields.into_iter().map(|(_, text)| text.unwrap_or_default()))?;
    }
    let table = String::from_utf8(writer.into_inner().context("cannot write CSV")?)?;
    // Excel reads a file that has no byte order mark in a local code page.
    Ok(if table.is_ascii() { table } else { format!("\u{feff}{table}") })
}

fn texts(row: &Summary, marks: String) -> impl Iterator<Item = (&'static str, Option<String>)> {
    let (cell, speculation) = (&row.cell, row.cell.speculation.as_ref());
    let own = [
        ("schema", text(SCHEMA)),
        ("run", text(&cell.key.run)),
        ("cell", text(cell.key.cell)),
        ("device", text(&cell.device.name)),
        ("device_id", text(&cell.device.id)),
        ("os", cell.device.os.clone()),
        ("engine", text(&cell.engine)),
        ("engine_version", cell.runner.as_ref().map(|runner| runner.version.clone())),
        ("backend", text(&cell.backend)),
        ("model", text(&cell.model)),
        ("quant", cell.quant.clone()),
        ("parameters", cell.weights.parameters.and_then(text)),
        ("weights_bytes", cell.weights.bytes.and_then(|bytes| text(bytes.0))),
        ("weights_sha256", cell.weights.sha256.clone()),
        ("threads", cell.threads.and_then(text)),
        ("context", cell.context.and_then(text)),
        ("workload", workload(row)),
        ("cpus", cell.launch.cores()),
        ("cpu_variant", cell.launch.cpu_variant.clone()),
        ("options", cell.tool_options()),
        ("drafter", speculation.map(Speculation::drafter_name)),
        ("draft_tokens", speculation.and_then(|of| text(of.draft_tokens))),
        ("media", media::name(row, &[])),
        ("media_sha256", cell.media.as_ref().map(|media| media.sha256.clone())),
        ("status", text(status_word(row.status))),
        ("reason", row.reason.clone()),
        ("rounds", text(row.rounds)),
        ("planned_rounds", text(cell.planned_rounds)),
        ("marks", Some(marks)),
    ];
    own.into_iter()
        .chain(cell.settings.all().into_iter().map(|setting| (setting.field, setting.value)))
}

fn figures(row: &Summary) -> impl Iterator<Item = (String, Option<f64>)> {
    let (cell, split, energy) = (&row.cell, row.ttft_split.as_ref(), row.energy.as_ref());
    let quality = cell.quality.as_ref().filter(|quality| quality.tokens > 0);
    let own = [
        (
            "accelerator_bytes",
            cell.evidence.as_ref().and_then(|evidence| Some(evidence.memory_bytes?.0 as f64)),
        ),
        ("logit_error", cell.check.as_ref().and_then(|check| Some(check.agreement?.error))),
        ("acceptance_rate", row.acceptance_rate),
        ("preprocess_ms", split.and_then(|split| split.preprocess_ms)),
        ("encoder_ms", split.and_then(|split| split.encoder_ms)),
        ("decoder_ms", split.and_then(|split| split.decoder_ms)),
        ("prefill_joules_per_token", energy.and_then(|energy| energy.prefill_joules_per_token)),
        ("decode_joules_per_token", energy.and_then(|energy| energy.decode_joules_per_token)),
        ("read_bytes_per_s", cell.bandwidth.map(|bandwidth| bandwidth.read_bytes_per_s)),
        ("bandwidth_share", usage(row).map(|usage| usage.share)),
        ("process_cpu_percent", row.process_cpu_percent),
        ("first_start_ms", rates::cold_start_ms(cell.first_start).ok()),
        ("library_bytes", cell.to_ship.map(|files| files.library_bytes.0 as f64)),
        ("model_bytes", cell.to_ship.map(|files| files.model_bytes.0 as f64)),
        ("kl_divergence", cell.kl_divergence()),
        ("same_top", quality.and_then(|quality| quality.same_top)),
        ("perplexity", quality.and_then(|quality| quality.perplexity)),
        ("quality_tokens", quality.map(|quality| quality.tokens.into())),
        ("quick_perplexity", cell.screening.and_then(|screening| screening.perplexity)),
        ("expected_passed", cell.expected.map(|expected| expected.passed.into())),
        ("expected_total", cell.expected.map(|expected| expected.total.into())),
    ];
    let metrics = metric::ALL.iter().flat_map(|metric| {
        let (field, value) = (metric.field, metric.value(row));
        let (low, high) = bounds(value, metric.noise_of(row)).unzip();
        let interval =
            metric.noise.map(|_| [(format!("{field}_low"), low), (format!("{field}_high"), high)]);
        [(field.to_owned(), value)].into_iter().chain(interval.into_iter().flatten())
    });
    own.into_iter().map(|(name, figure)| (name.into(), figure)).chain(metrics)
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

/// Such as `short:64+96 long:512+96`, or `turn-1:32+96@800` with cached tokens.
fn workload(row: &Summary) -> Option<String> {
    let cases = row.cell.workload.iter();
    let cases = cases.map(|case| {
        let cached = (case.cached_tokens > 0).then(|| format!("@{}", case.cached_tokens));
        format!(
            "{}:{}+{}{}",
            case.name,
            case.prompt_tokens,
            case.gen_tokens,
            cached.unwrap_or_default()
        )
    });
    Some(cases.collect::<Vec<_>>().join(" "))
}
