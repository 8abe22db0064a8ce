//! This machine serves one run at a time, as a phone does.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use assert_cmd::assert::OutputAssertExt;

use super::background::Background;
use crate::fixture::{Fixture, QUICK, assert_refused, stderr};
use crate::scripted;

const TOY: &str = "run --engine toy --model tiny.gguf --no-check --rounds 1";

/// A run that stays in its first case for as long as the file `held` is there.
fn holding(fixture: &Fixture) -> Background {
    scripted::add(fixture, "[ -e began ] || { : >began; while [ -e held ]; do sleep 0.02; done; }");
    fixture.write("held", "");
    let mut run = Background::start(fixture.pocketbench(&format!("{TOY} {QUICK}")));
    run.wait_for(|| fixture.path("began").exists());
    run
}

#[test]
fn a_second_run_on_this_machine_is_refused_whatever_its_home() {
    let fixture = Fixture::new();
    let first = holding(&fixture);
    for second in [TOY, "tune --model tiny.gguf"] {
        let mut second = fixture.pocketbench(&format!("{second} --out second.jsonl"));
        second.env("POCKETBENCH_HOME", fixture.path("elsewhere"));
        assert_refused(second.assert(), &["this machine is in use by another pocketbench"]);
    }
    assert!(!fixture.path("second.jsonl").exists());
    fixture.run(&format!("{TOY} --dry-run")).success();
    let lock = fixture.temporary_folder().join("pocketbench-host.lock");
    assert_eq!(fs::metadata(lock).unwrap().permissions().mode() & 0o777, 0o644);

    fs::remove_file(fixture.path("held")).unwrap();
    first.finish().success();
    fixture.run(&format!("{TOY} {QUICK}")).success();
}

#[test]
fn a_killed_run_frees_the_machine_though_its_runner_lives_on() {
    let fixture = Fixture::new();
    holding(&fixture).kill();
    fixture.run(&format!("{TOY} {QUICK}")).success();
    fs::remove_file(fixture.path("held")).unwrap();
}

#[test]
fn a_machine_with_no_temporary_folder_is_still_measured() {
    let fixture = Fixture::new();
    scripted::add(&fixture, ":");
    let mut run = fixture.pocketbench(&format!("{TOY} {QUICK}"));
    let said = stderr(&run.env("TMPDIR", fixture.path("absent")).assert().success());
    assert_eq!(said.matches("warning: can't lock").count(), 1, "{said}");
}
