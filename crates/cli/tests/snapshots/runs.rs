//! A run and a tuning, from what their runners are sent to what they store.

use std::fs;

use serde_json::Value;

use crate::folder::{Folder, replace, without};
use crate::pin;

const WORK: &str =
    "--model tiny.gguf --engine llamacpp,toy --gen-tokens 5 --throttle-repeats 0 --out out.jsonl";
const PLAN: &str = "--prompt-tokens 6,8 --threads 1 --rounds 2 --seed 7 --mmap off";
/// They differ from one machine or moment to the next.
const UNSTEADY: [&str; 5] = ["run", "started", "device", "available_bytes", "disturbed"];

fn without_times(progress: &str) -> String {
    replace(&replace(progress, r" \(.* left\)", ""), r"\d{4}-\d\d-\d\d-\d{6}-\w{6}", "RUN")
}

/// The name of each field in the entries of `runs/v1`, which a later release must still read.
fn kept_for_resuming(folder: &Folder) -> String {
    fn paths(value: &Value, at: &str) -> Vec<String> {
        match value {
            Value::Array(items) => {
                items.iter().flat_map(|item| paths(item, &format!("{at}[]"))).collect()
            }
            Value::Object(fields) => fields
                .iter()
                .flat_map(|(name, field)| paths(field, &format!("{at}.{name}")))
                .collect(),
            _ => vec![format!("{at}\n")],
        }
    }
    let entries = fs::read_dir(folder.path("home/runs/v1")).unwrap();
    let entries = entries
        .map(|entry| serde_json::from_slice(&fs::read(entry.unwrap().path()).unwrap()).unwrap());
    let all: std::collections::BTreeSet<_> = entries.flat_map(|entry| paths(&entry, "")).collect();
    all.into_iter().collect()
}

#[test]
fn a_run() {
    let folder = Folder::with_scripted_runners();
    let output = folder.run(&format!("run {WORK} {PLAN}"));
    assert_eq!(output.code, 0, "{}", output.stderr);
    let jobs = replace(&folder.read("transcript"), r#""texts":\[.*\]"#, r#""texts":[…]"#);
    // The reference's logits are computed on as many threads as this machine suits.
    pin("run-jobs", &replace(&jobs, r#""threads":\d+(,"context":\d+\})"#, r#""threads":N$1"#));
    pin("run-progress", &replace(&without_times(&output.stderr), "; it was held back.*", ""));
    pin("run-records", &without(&UNSTEADY, &folder.read("out.jsonl")));
}

#[test]
fn a_half_finished_run_is_resumed() {
    let folder = Folder::with_scripted_runners();
    assert_eq!(folder.run_with(&[("INTERRUPT_AT", "4")], &format!("run {WORK} {PLAN}")).code, 130);
    let kept = kept_for_resuming(&folder);
    let output = folder.run("run --resume --out out.jsonl");
    assert_eq!(output.code, 0, "{}", output.stderr);
    pin("resumed-run", &(kept + &without(&UNSTEADY, &folder.read("out.jsonl"))));
}

#[test]
fn a_half_finished_tuning_is_resumed() {
    let folder = Folder::with_scripted_runners();
    let tune = format!("tune {WORK} --prompt-tokens 8");
    assert_eq!(folder.run_with(&[("INTERRUPT_AT", "2")], &tune).code, 130);
    let kept = kept_for_resuming(&folder);
    let output = folder.run("tune --resume --out out.jsonl --json");
    assert_eq!(output.code, 0, "{}", output.stderr);
    assert!(output.stderr.contains("Resuming tuning"), "{}", output.stderr);
    // These follow the number of cores, the clock or the folder.
    let unsteady = [
        "tuning",
        "spent_s",
        "model_files",
        "routes",
        "route",
        "confirmation",
        "threads",
        "ratio",
        "interval",
        "rounds",
        "settings",
        "prefill_tps",
        "decode_tps",
    ];
    pin("resumed-tuning", &(kept + &without(&unsteady, &output.stdout)));
}

#[test]
fn the_fields_of_a_real_runners_answers() {
    let folder = Folder::new();
    let jobs = [
        r#"{"type":"read_memory","threads":1,"bytes":1048576}"#,
        r#"{"type":"tokenize","model":"tiny.gguf","texts":["a"]}"#,
        r#"{"type":"detokenize","model":"tiny.gguf","ids":[70]}"#,
        r#"{"type":"load","model":"tiny.gguf","backend":"cpu","threads":1,"context":16,"settings":{"batch":8},"watch_memory":true}"#,
        r#"{"type":"generate","prompt_ids":[5,6],"gen_tokens":2}"#,
        r#"{"type":"score","prompt_ids":[5,6],"forced_ids":[7]}"#,
        r#"{"type":"fill_context","ids":[5,6],"tokens":16,"batch":8}"#,
        r#"{"type":"open_media","path":"a.png"}"#,
    ];
    let runner = std::path::Path::new(env!("CARGO_BIN_EXE_pocketbench"))
        .with_file_name("pocketbench-llamacpp");
    let mut runner = assert_cmd::Command::new(runner);
    let output = runner.current_dir(folder.path("")).write_stdin(jobs.join("\n")).unwrap();
    let events = without(
        &["kernels", "build", "buffers", "version", "text"],
        &String::from_utf8(output.stdout).unwrap(),
    );
    let events = replace(&events, r#".*"type":"progress".*\n"#, "");
    pin("runner-events", &replace(&events, r"-?\d[\d.e-]*(,-?\d[\d.e-]*)*", "N"));
}
