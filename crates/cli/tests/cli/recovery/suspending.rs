//! Time for which a run was suspended is neither a hang nor a slow sample.

use std::fs;

use super::background::{Background, eventually, signal};
use crate::fixture::{Fixture, QUICK, stderr};
use crate::scripted;

fn run(options: &str) -> String {
    format!("run --engine toy --model tiny.gguf --no-check --rounds 1 {QUICK} {options}")
}

/// In its first case the runner does `fault`, and reports the time that a stop would have cost it.
fn with_fault(fault: &str) -> Fixture {
    let fixture = Fixture::new();
    let slow = "tokens=1000000,2000000,3000000,9000000000";
    scripted::add(&fixture, &format!("[ -e once ] || {{ echo $$ >once; {fault}; {slow}; }}"));
    fixture
}

#[track_caller]
fn assert_measured_again(fixture: &Fixture) {
    let samples = fixture.records("sample");
    assert_eq!((samples.len(), &samples[0]["restart"]), (1, &"resumed".into()));
    assert_eq!(fixture.summary_of("toy")["decode_tps"], 1000.0);
}

#[test]
fn a_stop_that_outlasts_the_timeout_is_no_hang() {
    // The greeting is not taken again, so only the watchdog's own clock can pass this.
    let fixture = with_fault(":");
    let toy = fixture.read("runners/pocketbench-toy");
    let stop =
        "[ -e once ] || { : >once; kill -STOP $PPID; sleep 7; kill -CONT $PPID; sleep 0.3; }";
    fixture.add_runner("toy", &format!("{stop}\n{toy}"));
    fixture.run(&run("--timeout 6")).success();
    assert_eq!(fixture.summary_of("toy")["decode_tps"], 1000.0);
}

#[test]
fn a_case_in_which_pocketbench_was_stopped_is_measured_again() {
    let fixture = with_fault("kill -STOP $PPID; sleep 3; kill -CONT $PPID");
    assert!(stderr(&fixture.run(&run("--timeout 2")).success()).contains("was suspended"));
    assert_measured_again(&fixture);
}

#[test]
fn so_is_one_in_which_only_the_runner_was() {
    let fixture = with_fault("kill -STOP $$");
    let mut run = Background::start(fixture.pocketbench(&run("")));
    let runner = || fs::read_to_string(fixture.path("once")).ok()?.trim().parse::<i64>().ok();
    run.wait_for(|| runner().is_some());
    let status = format!("/proc/{}/status", runner().unwrap());
    assert!(eventually(|| fs::read_to_string(&status).unwrap().contains("(stopped)")));
    signal("CONT", runner().unwrap());
    run.finish().success();
    assert_measured_again(&fixture);
}

#[test]
fn a_run_that_is_stopped_in_every_case_fails_with_that_cause() {
    let fixture = Fixture::new();
    scripted::add(&fixture, "kill -STOP $PPID; sleep 0.1; kill -CONT $PPID; sleep 0.3");
    fixture.run(&run("")).code(1);
    let row = fixture.summary_of("toy");
    assert!(row["reason"].as_str().unwrap().contains("suspended 10 times in a row"), "{row}");
    assert_eq!(fixture.records("sample").len(), 0);
}
