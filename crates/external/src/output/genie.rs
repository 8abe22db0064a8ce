//! The profile that `genie-t2t-run` writes. It names neither the model nor the backend.

use anyhow::{Context, Result, bail, ensure};
use pocketbench_results::Reported;
use serde_json::Value;

use crate::tool_test::measured;
use crate::{TestSetup, ToolTest, names};

/// Each unit's spellings, and how many of it make one of ours.
type Units = &'static [(&'static [&'static str], f64)];
const MILLISECONDS: Units = &[(&["us", "µs"], 1e3), (&["ms"], 1.0), (&["s", "sec"], 1e-3)];
const RATE: Units = &[(&["toks/sec", "tokens/sec", "tok/sec", "toks/s", "tokens/s", "tok/s"], 1.0)];

/// One for each query.
pub(super) fn from_json(object: &Value) -> Result<Vec<ToolTest>> {
    let mut tests = Vec::new();
    for component in object["components"].as_array().into_iter().flatten() {
        let mut load_ms = None;
        for event in component["events"].as_array().into_iter().flatten() {
            if event["type"] == "GenieDialog_create" {
                load_ms = figure(event, "init-time", MILLISECONDS)?;
            } else if event["type"] == "GenieDialog_query" {
                tests.push(query(event, load_ms)?);
            }
        }
    }
    ensure!(!tests.is_empty(), "Genie's profile has no query: give that of a run with a prompt");
    Ok(tests)
}

fn query(event: &Value, load_ms: Option<f64>) -> Result<ToolTest> {
    let count =
        |name: &str| event[name]["value"].as_u64().and_then(|count| u32::try_from(count).ok());
    let (prompt_tokens, gen_tokens) = (count("num-prompt-tokens"), count("num-generated-tokens"));
    let decoded = gen_tokens.is_none_or(|tokens| tokens > 1);
    let figures = Reported {
        prompt_tokens,
        gen_tokens,
        prefill_tps: figure(event, "prompt-processing-rate", RATE)?,
        decode_tps: figure(event, "token-generation-rate", RATE)?.filter(|_| decoded),
        ttft_ms: figure(event, "time-to-first-token", MILLISECONDS)?,
        load_ms,
        ..Reported::default()
    };
    ensure!(
        figures.prefill_tps.or(figures.decode_tps).is_some(),
        "a query in Genie's profile has no rate, as when it fails"
    );
    Ok(ToolTest {
        setup: TestSetup { engine: names::GENIE, ..TestSetup::default() },
        prompt_tokens: prompt_tokens.unwrap_or(0),
        gen_tokens: gen_tokens.unwrap_or(0),
        figures,
    })
}

fn figure(event: &Value, name: &str, units: Units) -> Result<Option<f64>> {
    let Some(field) = event.get(name) else { return Ok(None) };
    let value = field["value"].as_f64().with_context(|| format!("{name} has no numeric value"))?;
    let unit = field["unit"].as_str().unwrap_or_default();
    match units.iter().find(|(names, _)| names.contains(&unit)) {
        Some((_, in_one_of_ours)) => Ok(measured(value / in_one_of_ours)),
        None => bail!("{name} is in {unit:?}, an unknown unit: give the profile as Genie wrote it"),
    }
}
