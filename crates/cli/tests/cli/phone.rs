//! The main job over the real adb, against the virtual phone's real adbd.

use std::process::Command;

use assert_cmd::assert::OutputAssertExt;
use serde_json::Value;

use crate::engines::assert_all_agree;
use crate::fixture::{Fixture, POCKETBENCH, QUICK, assert_refused, checkout, prepared, stdout};

/// A shell script, with `phones` attached and pocketbench as `$PB`.
pub fn with_phones(fixture: &Fixture, phones: u32, script: &str) -> Command {
    let mut command = fixture.command(checkout().join("scripts/virtual-phone.sh"));
    command.env("VIRTUAL_PHONES", phones.to_string()).env("PB", POCKETBENCH);
    command.args(["sh", "-ec", script]);
    command
}

#[test]
fn the_phone_gives_the_hosts_answers_and_its_serial_is_not_stored() {
    let fixture = Fixture::new();
    let name = "it's a \"módel\" $(reboot).gguf";
    std::fs::rename(fixture.path("tiny.gguf"), fixture.path(name)).unwrap();
    let run = format!("\"$PB\" run --model \"$MODEL\" --rounds 1 {QUICK}");
    let script = format!("{run}; {run} --device adb; \"$PB\" devices --json >devices.json");
    with_phones(&fixture, 1, &script).env("MODEL", name).assert().success();

    let (summaries, samples) = (fixture.records("summary"), fixture.records("sample"));
    assert_eq!(summaries[1]["status"], "ok");
    assert_eq!(summaries[1]["device"]["connection"], "adb");
    assert_ne!(summaries[0]["device"]["id"], summaries[1]["device"]["id"]);
    assert_eq!(samples[0]["output_hash"], samples[1]["output_hash"]);

    let devices: Value = serde_json::from_str(&fixture.read("devices.json")).unwrap();
    assert_eq!(devices[0]["state"], "device");
    assert!(!fixture.read("out.jsonl").contains(devices[0]["serial"].as_str().unwrap()));
}

#[test]
fn every_engine_runs_the_real_model_on_the_same_weights() {
    let fixture = Fixture::new();
    let run =
        format!("\"$PB\" run --engine all --device adb --model \"$MODEL\" --rounds 1 {QUICK}");
    with_phones(&fixture, 1, &run)
        .env("MODEL", prepared(&["smollm2-135m:q4_0"]))
        .assert()
        .success();
    assert_all_agree(&fixture);
}

#[test]
fn no_device_and_several_devices_are_refused() {
    let fixture = Fixture::new();
    let run = format!("\"$PB\" run --model tiny.gguf --device adb {QUICK}");
    assert_refused(with_phones(&fixture, 0, &run).assert(), &["no device"]);
    assert_refused(with_phones(&fixture, 2, &run).assert(), &["--device"]);
    assert_refused(with_phones(&fixture, 1, &format!("{run} --device R5CT")).assert(), &["R5CT"]);
}

#[test]
fn every_attached_device_gets_rows_of_its_own() {
    let fixture = Fixture::new();
    let run = format!("\"$PB\" run --model tiny.gguf --device all --rounds 1 {QUICK}");
    with_phones(&fixture, 2, &run).assert().success();
    let summaries = fixture.records("summary");
    assert_ne!(summaries[0]["device"]["id"], summaries[1]["device"]["id"]);
}

#[test]
fn a_crash_on_the_phone_is_a_failed_row_with_its_last_words() {
    let fixture = Fixture::new();
    fixture.add_engine("broken", "read -r job; echo no such opcode >&2; kill -ILL $$");
    let run =
        format!("\"$PB\" run --model tiny.gguf --engine broken,llamacpp --device adb {QUICK}");
    let table = stdout(&with_phones(&fixture, 1, &run).assert().code(1));
    assert!(table.contains("SIGILL") && table.contains("opcode"), "{table}");
    assert_eq!(fixture.records("sample").len(), 3);
}

#[test]
fn a_large_push_is_announced_safely_when_nobody_reads_stderr() {
    let fixture = Fixture::new();
    let mut padded = std::fs::read(fixture.path("tiny.gguf")).unwrap();
    padded.resize(17 << 20, 0);
    fixture.write("large.gguf", padded);
    let run = format!("\"$PB\" run --model large.gguf --device adb --rounds 1 {QUICK}");
    with_phones(&fixture, 1, &format!("{run} 2>/dev/full")).assert().success();
    assert_eq!(fixture.summary_of("llamacpp")["status"], "ok");
}
