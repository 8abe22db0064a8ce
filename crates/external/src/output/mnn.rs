//! The table and the JSON of MNN's `llm_bench`.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use pocketbench_results::Reported;
use serde_json::Value;

use crate::scan::{AS_WRITTEN, Fields, Label};
use crate::tool_test::{file_name, measured, told};
use crate::{TestSetup, ToolTest, names};

const GIB: f64 = 1_073_741_824.0;
const LEVELS: [&str; 3] = ["normal", "high", "low"];
const DEFAULTS: [(&str, &str); 7] = [
    ("precision", "low"),
    ("memory", "low"),
    ("power", "normal"),
    ("quantKv", "0"),
    ("dynamicOption", "0"),
    ("divisionRatioSme2Neon", "41"),
    ("smeCoreNum", "2"),
];
/// For OpenCL the thread count is a set of flags. MNN adds the 64 itself.
const USUAL_GPU_MODES: [u32; 2] = [4, 68];
/// Of a folder's name and a few words. Every test in a JSON object holds a copy of them.
const MOST_SETTING_BYTES: usize = 4096;

/// Its results repeat the backend that was asked for. Only its log tells that it had no such one.
pub(super) fn check_backend(text: &str) -> Result<()> {
    const FALLBACKS: [&str; 4] =
        ["Can't Find type=", "Create Runtime", "Runtime not created", "OpenCL init error"];
    match (1..)
        .zip(text.lines())
        .find(|(_, line)| FALLBACKS.iter().any(|fallback| line.contains(fallback)))
    {
        None => Ok(()),
        Some((number, _)) => bail!(
            "line {number}: MNN fell back to the CPU, whatever its results say: it needs a build \
             and a device that have the backend"
        ),
    }
}

pub(super) fn from_row(label: Label, mut row: Fields) -> Result<ToolTest> {
    row.rename("speed(tok/s)", "t/s");
    row.rename("mmap", "usemmap");
    let bytes = row.amount("modelsize")?;
    let setup = setup(&mut row, bytes)?;
    let Label { prompt, generated, .. } = label;
    let mut test = match row.means("t/s")?[..] {
        [rate] if rate > 0.0 => ToolTest::of_rate(setup, prompt, generated, rate),
        [prefill, decode] if prefill > 0.0 => both(setup, (prompt, prefill), (generated, decode)),
        _ => bail!("the speed is 0, as when the model fails to load"),
    };
    if row.has("loadingtime(s)") {
        test.figures.load_ms = millis(row.means("loadingtime(s)")?.first().copied());
    }
    Ok(uncounted(test))
}

pub(super) fn from_json(object: &Value) -> Result<Vec<ToolTest>> {
    const TABLE: &str = "import the table that it printed instead";
    let mut header = Fields::of_json(object);
    let gib: Option<f64> = header.number("modelsize")?;
    let setup = setup(&mut header, gib.map(|gib| (gib * GIB).round() as u64))?;
    let mut seen = HashSet::new();
    let results = object["results"].as_array().context("MNN's JSON has no list of results")?;
    let read = |result| {
        let mut result = Fields::of_json(result);
        let prompt = result.number("prompt_len")?.unwrap_or(0);
        let generated = result.number("generate_len")?.unwrap_or(0);
        ensure!((prompt, generated) != (0, 0), "a result has no length: {TABLE}");
        ensure!(
            seen.insert((prompt, generated)),
            "a test is there twice, and MNN's JSON tells the settings of only the first: {TABLE}"
        );
        let mut test = if prompt > 0 && generated > 0 {
            ensure!(result.has("prefill_tps"), "this MNN wrote no rates for -pg: {TABLE}");
            let (prefill, decode) = (result.rate("prefill_tps")?, result.needed("decode_tps")?);
            both(setup.clone(), (prompt, prefill), (generated, decode))
        } else {
            ToolTest::of_rate(setup.clone(), prompt, generated, result.rate("tps")?)
        };
        test.figures.load_ms = millis(result.number("loading_time")?);
        Ok(uncounted(test))
    };
    results.iter().map(read).collect()
}

fn both(setup: TestSetup, prompt: (u32, f64), generated: (u32, f64)) -> ToolTest {
    let figures = Reported {
        prompt_tokens: Some(prompt.0),
        prefill_tps: Some(prompt.1),
        decode_tps: measured(generated.1),
        ..Reported::default()
    };
    ToolTest { setup, prompt_tokens: prompt.0, gen_tokens: generated.0, figures }
}

/// It stops at the end of a sequence, and prints the length that was asked for all the same.
fn uncounted(mut test: ToolTest) -> ToolTest {
    test.figures.gen_tokens = None;
    test
}

fn millis(seconds: Option<f64>) -> Option<f64> {
    measured(seconds? * 1e3)
}

fn setup(row: &mut Fields, bytes: Option<u64>) -> Result<TestSetup> {
    let mut setup = TestSetup {
        engine: names::MNN,
        // That of the model's folder, which may be the one that the tool ran in.
        model: told(file_name(&row.text("model")).trim_matches('.')),
        backend: told(row.text("backend").to_lowercase()),
        threads: row.number::<u32>("threads")?.and_then(told),
        bytes: bytes.and_then(told),
        ..TestSetup::default()
    };
    if setup.backend.as_deref() == Some("opencl") {
        let mode = setup.threads.take().unwrap_or(0);
        if !USUAL_GPU_MODES.contains(&mode) {
            setup.options.insert("threads".into(), mode.to_string());
        }
    }
    setup.settings.mmap = row.switch("usemmap").filter(|on| *on);
    setup.settings.flash_attention = row.switch("flashattention").filter(|on| !on);
    for (name, usual) in DEFAULTS {
        let mut value = row.text(&name.to_lowercase()).to_lowercase();
        let level = value.parse().ok().and_then(|index: usize| LEVELS.get(index));
        if let Some(level) = level.filter(|_| LEVELS.contains(&usual)) {
            value = (*level).into();
        }
        if !value.is_empty() && value != usual {
            setup.options.insert(name.into(), value);
        }
    }
    let texts = setup.model.iter().chain(&setup.backend).chain(setup.options.values());
    ensure!(
        texts.map(String::len).sum::<usize>() <= MOST_SETTING_BYTES,
        "the model's name and its settings are over {MOST_SETTING_BYTES} bytes long: {AS_WRITTEN}"
    );
    Ok(setup)
}
