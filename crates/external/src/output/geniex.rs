//! The JSON and the Markdown of `geniex-bench`.

use anyhow::{Result, ensure};
use pocketbench_protocol::ModelFormat;
use pocketbench_results::Reported;
use serde_json::Value;

use crate::scan::{Fields, Label};
use crate::tool_test::{file_name, gguf_name, measured, told};
use crate::{TestSetup, ToolTest, names};

pub(super) const DECODE_COLUMN: &str = "decode (tok/s)";
/// A table's columns, and the same in the JSON.
const SHORT_NAMES: [(&str, &str); 4] =
    [("model", "model_path"), ("backend", "plugin"), ("ngl", "n_gpu_layers"), ("ctx", "n_ctx")];
/// In a table, for a run that was given no `--cell-id`.
const NO_MODEL: &str = "cell";

/// The lengths are those that ran: `params` keeps its default beside a prompt from a file.
pub(super) fn from_json(object: &Value) -> Result<ToolTest> {
    let figure = |name: &str, kind: &str| object["agg"][name][kind].as_f64().and_then(measured);
    let mean = |name| figure(name, "mean").or_else(|| figure(name, "median"));
    let count = |name| figure(name, "median").map(|count| count.round() as u32);
    let figures = Reported {
        prompt_tokens: count("prompt_tokens"),
        gen_tokens: count("gen_tokens"),
        prefill_tps: mean("prefill_tps"),
        decode_tps: mean("decode_tps"),
        ttft_ms: mean("ttft_ms"),
        ..Reported::default()
    };
    let setup = setup(Fields::of_json(&object["params"]).and(Fields::of_json(object)))?;
    test(setup, figures, figure("media_ms", "median"))
}

/// Its figures are medians.
pub(super) fn from_row(label: Label, mut row: Fields) -> Result<ToolTest> {
    row.retain(|name, value| match name {
        "model" => value != NO_MODEL,
        // Anything smaller is not the weights, but a file that names them.
        "size" => !value.ends_with("KiB") && !value.ends_with(" B") && value != "-",
        _ => !["", "-"].contains(&value),
    });
    let mut median = |name| -> Result<Option<f64>> {
        let all = if row.has(name) { row.means(name)? } else { Vec::new() };
        Ok(all.first().copied().and_then(measured))
    };
    let figures = Reported {
        prompt_tokens: told(label.prompt),
        gen_tokens: told(label.generated),
        prefill_tps: median("prefill (tok/s)")?,
        decode_tps: median(DECODE_COLUMN)?,
        ttft_ms: median("ttft (ms)")?,
        ..Reported::default()
    };
    let (media_ms, bytes) = (median("media enc (ms)")?, row.amount("size")?);
    SHORT_NAMES.iter().for_each(|(short, long)| row.rename(short, long));
    test(TestSetup { bytes: bytes.and_then(told), ..setup(row)? }, figures, media_ms)
}

fn test(mut setup: TestSetup, mut figures: Reported, media_ms: Option<f64>) -> Result<ToolTest> {
    figures.decode_tps = figures.decode_tps.filter(|_| figures.gen_tokens != Some(1));
    ensure!(
        figures.prefill_tps.or(figures.decode_tps).is_some(),
        "this result of geniex-bench's has no rate: give that of a timed run"
    );
    setup.options.extend(media_ms.map(|ms| ("media_ms".into(), ms.to_string())));
    Ok(ToolTest {
        setup,
        prompt_tokens: figures.prompt_tokens.unwrap_or(0),
        gen_tokens: figures.gen_tokens.unwrap_or(0),
        figures,
    })
}

fn setup(mut row: Fields) -> Result<TestSetup> {
    let (plugin, path) = (row.text("plugin"), row.text("model_path"));
    let (device, id) = (row.text("device").to_lowercase(), row.text("device_id"));
    let (is_qairt, layers) = (plugin == "qairt", row.number::<i64>("n_gpu_layers")?);
    // `device` is only what was asked for.
    let backend = match device.as_str() {
        _ if is_qairt => "npu",
        _ if layers == Some(0) => "cpu",
        _ if id.starts_with("HTP") => "npu",
        _ if id.starts_with("GPU") => "gpu",
        "cpu" | "gpu" | "npu" | "hybrid" => &device,
        _ => "",
    };
    let version = row.text(&format!("{plugin}_version"));
    let mut setup = TestSetup {
        engine: names::GENIEX,
        version: (!version.is_empty()).then(|| format!("{plugin} {version}")),
        backend: told(backend),
        model: told(if is_qairt { bundle_name(&path) } else { gguf_name(&path) }),
        format: (!is_qairt).then_some(ModelFormat::Gguf),
        bytes: row
            .number::<i64>("model_size_bytes")?
            .and_then(|bytes| told(u64::try_from(bytes).ok()?)),
        context: row.number::<u32>("n_ctx")?.and_then(told),
        ..TestSetup::default()
    };
    if !is_qairt {
        setup.threads = row.number::<u32>("n_threads")?.and_then(told);
        let layers = layers.and_then(|layers| u32::try_from(layers).ok());
        setup.settings.gpu_layers = layers.filter(|layers| (1..999).contains(layers));
    }
    let options = [
        ("plugin", plugin),
        ("device_id", if id.contains(',') { id } else { String::new() }),
        ("spec_type", row.text("spec_type")),
        ("draft_model", gguf_name(&row.text("draft_model")).into()),
        ("draft_tokens", row.text("draft_tokens")),
    ];
    let set = options.into_iter().filter(|(_, value)| !value.is_empty());
    setup.options.extend(set.map(|(name, value)| (name.into(), value)));
    Ok(setup)
}

/// The tool puts one of the bundle's files in place of its folder.
fn bundle_name(path: &str) -> &str {
    let name = file_name(path);
    let is_file = name.ends_with(".json") || name.ends_with(".bin");
    let folder = path.strip_suffix(name).filter(|_| is_file);
    folder.map_or(name, file_name).trim_matches('.')
}
