//! The JSON of `geniex-bench`.

use anyhow::{Result, ensure};
use pocketbench_protocol::ModelFormat;
use pocketbench_results::Reported;
use serde_json::Value;

use crate::scan::Fields;
use crate::tool_test::{file_name, gguf_name, measured, told};
use crate::{TestSetup, ToolTest, names};

/// The lengths are those that ran: `params` keeps its default beside a prompt from a file.
pub(super) fn from_json(object: &Value) -> Result<ToolTest> {
    let figure = |name: &str, kind: &str| object["agg"][name][kind].as_f64().and_then(measured);
    let mean = |name| figure(name, "mean").or_else(|| figure(name, "median"));
    let count = |name| figure(name, "median").map(|count| count.round() as u32);
    let gen_tokens = count("gen_tokens");
    let figures = Reported {
        prompt_tokens: count("prompt_tokens"),
        gen_tokens,
        prefill_tps: mean("prefill_tps"),
        decode_tps: mean("decode_tps").filter(|_| gen_tokens != Some(1)),
        ttft_ms: mean("ttft_ms"),
        ..Reported::default()
    };
    ensure!(
        figures.prefill_tps.or(figures.decode_tps).is_some(),
        "geniex-bench's JSON has no rate under `agg`: give that of a timed run"
    );
    let mut setup = setup(object)?;
    setup
        .options
        .extend(figure("media_ms", "median").map(|ms| ("media_ms".into(), ms.to_string())));
    Ok(ToolTest {
        setup,
        prompt_tokens: figures.prompt_tokens.unwrap_or(0),
        gen_tokens: gen_tokens.unwrap_or(0),
        figures,
    })
}

fn setup(object: &Value) -> Result<TestSetup> {
    let (mut top, mut params) = (Fields::of_json(object), Fields::of_json(&object["params"]));
    let (plugin, path) = (top.text("plugin"), top.text("model_path"));
    let (device, id) = (top.text("device").to_lowercase(), top.text("device_id"));
    let (is_qairt, layers) = (plugin == "qairt", params.number::<i64>("n_gpu_layers")?);
    // `device` is only what was asked for.
    let backend = match device.as_str() {
        _ if is_qairt => "npu",
        _ if layers == Some(0) => "cpu",
        _ if id.starts_with("HTP") => "npu",
        _ if id.starts_with("GPU") => "gpu",
        "cpu" | "gpu" | "npu" | "hybrid" => &device,
        _ => "",
    };
    let version = top.text(&format!("{plugin}_version"));
    let mut setup = TestSetup {
        engine: names::GENIEX,
        version: (!version.is_empty()).then(|| format!("{plugin} {version}")),
        backend: told(backend),
        model: told(if is_qairt { bundle_name(&path) } else { gguf_name(&path) }),
        format: (!is_qairt).then_some(ModelFormat::Gguf),
        bytes: top
            .number::<i64>("model_size_bytes")?
            .and_then(|bytes| told(u64::try_from(bytes).ok()?)),
        context: params.number::<u32>("n_ctx")?.and_then(told),
        ..TestSetup::default()
    };
    if !is_qairt {
        setup.threads = params.number::<u32>("n_threads")?.and_then(told);
        let layers = layers.and_then(|layers| u32::try_from(layers).ok());
        setup.settings.gpu_layers = layers.filter(|layers| (1..999).contains(layers));
    }
    let options = [
        ("plugin", plugin),
        ("device_id", if id.contains(',') { id } else { String::new() }),
        ("spec_type", params.text("spec_type")),
        ("draft_model", gguf_name(&params.text("draft_model")).into()),
        ("draft_tokens", params.text("draft_tokens")),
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
