//! What the runner does before its first job.
#![allow(clippy::unwrap_used)]

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use pocketbench_protocol::CPU_VARIANT_VARIABLE;

/// The runner, waiting for a job, and its first event.
fn start(variant: &str) -> (Child, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pocketbench-llamacpp"));
    command.env(CPU_VARIANT_VARIABLE, variant).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut runner = command.spawn().unwrap();
    let mut event = String::new();
    BufReader::new(runner.stdout.as_mut().unwrap()).read_line(&mut event).unwrap();
    (runner, event)
}

#[test]
#[cfg(target_os = "linux")]
fn the_runner_is_the_first_to_be_killed_when_memory_runs_out() {
    let (mut runner, event) = start("");
    assert!(event.contains(r#""type":"hello""#), "{event}");
    let score = std::fs::read_to_string(format!("/proc/{}/oom_score_adj", runner.id())).unwrap();
    runner.wait().unwrap();
    assert_eq!(score.trim(), "1000");
}

#[test]
#[cfg(not(feature = "cpu-variants"))]
fn a_runner_without_variants_cannot_be_forced_to_one() {
    let (mut runner, event) = start("armv8.0");
    runner.wait().unwrap();
    assert!(event.contains(r#""kind":"unsupported""#) && event.contains("armv8.0"), "{event}");
}
