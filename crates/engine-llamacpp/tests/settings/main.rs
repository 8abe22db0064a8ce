//! Each setting changes what the CPU runner does, or is refused.
#![allow(clippy::unwrap_used)]

mod model;

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

/// The answers to a load and to a prompt.
fn ask(model: &Path, backend: &str, settings: &Value) -> [Value; 2] {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pocketbench-llamacpp"));
    let mut runner = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let load = json!({
        "type": "load", "model": model, "backend": backend, "threads": 1, "context": 64,
        "settings": settings,
    });
    let score = json!({ "type": "score", "prompt_ids": Vec::from_iter(0..20), "forced_ids": [1] });
    writeln!(runner.stdin.take().unwrap(), "{load}\n{score}").unwrap();
    let lines = BufReader::new(runner.stdout.take().unwrap()).lines();
    let events = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let answers = Vec::from_iter(events.filter(|event| event["type"] != "progress").skip(1));
    assert!(runner.wait().unwrap().success());
    answers.try_into().unwrap()
}

fn logits(model: &Path, settings: Value) -> Vec<f64> {
    let [loaded, scored] = ask(model, "cpu", &settings);
    assert_eq!(loaded["type"], "loaded", "{loaded}");
    assert_eq!(loaded.get("settings").unwrap_or(&json!({})), &settings);
    assert_eq!(loaded.get("evidence"), None);
    serde_json::from_value(scored["steps"][0]["sample"].clone()).unwrap()
}

/// As a share of the size of `exact`.
fn error(exact: &[f64], other: &[f64]) -> f64 {
    let differences: f64 = exact.iter().zip(other).map(|(a, b)| (a - b).powi(2)).sum();
    (differences / exact.iter().map(|a| a * a).sum::<f64>()).sqrt()
}

fn refusal(model: &Path, backend: &str, settings: Value) -> String {
    let [answer, _] = ask(model, backend, &settings);
    assert_eq!(answer["kind"], "unsupported", "{answer}");
    answer["message"].as_str().unwrap().into()
}

#[test]
fn a_coarser_kv_cache_gives_coarser_logits() {
    let model = model::write(1);
    let exact = logits(&model, json!({ "kv_type": "f32", "flash_attention": false }));
    let errors = ["f16", "q8_0", "q4_0"]
        .map(|kind| error(&exact, &logits(&model, json!({ "kv_type": kind }))));
    assert!(0.0 < errors[0] && errors[0] < errors[1] && errors[1] < errors[2], "{errors:?}");
}

#[test]
fn flash_attention_and_the_batch_change_only_the_rounding() {
    let model = model::write(1);
    let [on, off] = [true, false].map(|on| logits(&model, json!({ "flash_attention": on })));
    assert!(on != off && error(&off, &on) < 0.02, "{}", error(&off, &on));
    let usual = logits(&model, json!({}));
    for batch in [1, 7, u32::MAX] {
        assert!(error(&usual, &logits(&model, json!({ "batch": batch }))) < 0.02, "{batch}");
    }
}

#[test]
fn weights_are_mapped_only_with_mmap() {
    let model = model::write(1);
    for (mmap, buffer) in [(true, "CPU_Mapped"), (false, "CPU")] {
        let [loaded, _] = ask(&model, "cpu", &json!({ "mmap": mmap }));
        assert_eq!(loaded["placement"]["buffers"][0]["name"], buffer, "{loaded}");
    }
}

#[test]
fn what_cannot_be_obeyed_is_unsupported_with_the_cause() {
    // Heads of 16 values are half a block.
    let model = model::write(4);
    for (settings, cause) in [
        (json!({ "gpu_layers": 1 }), "no GPU layers"),
        (json!({ "batch": 0 }), "at least 1 token"),
        (json!({ "kv_type": "q8_0", "flash_attention": false }), "needs flash attention"),
        (json!({ "kv_type": "q4_0" }), "does not divide"),
    ] {
        let message = refusal(&model, "cpu", settings);
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_model_that_keeps_no_cache_is_not_timed() {
    let message = refusal(&model::write_as("dream", 1), "cpu", json!({}));
    assert!(message.contains("no decode steps"), "{message}");
}

#[test]
fn the_plain_runner_has_no_accelerator() {
    let model = model::write(1);
    for backend in ["vulkan", "opencl", "hexagon", "cuda", "metal"] {
        assert!(refusal(&model, backend, json!({})).ends_with("backend, only cpu"));
    }
}
