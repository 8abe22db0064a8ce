//! `pocketbench build`, with a script in cargo's place.

use std::fs;

use assert_cmd::assert::OutputAssertExt;

use crate::fixture::{Fixture, POCKETBENCH, assert_refused, stderr};

/// Builds every package but the first engine's.
const CARGO: &str = r#"case $* in *pocketbench-bad*) exit 1 ;; build*) ;; *) exit ;; esac
cp "$0" pocketbench-good && echo "{\"executable\":\"$PWD/pocketbench-good\"}""#;

#[test]
fn an_engine_that_fails_to_build_does_not_stop_the_next() {
    let fixture = Fixture::new();
    for folder in ["bin", "crates/engine-bad", "crates/engine-good"] {
        fs::create_dir_all(fixture.path(folder)).unwrap();
    }
    for folder in [".", "crates/engine-bad", "crates/engine-good"] {
        fixture.write(&format!("{folder}/Cargo.toml"), "");
        fixture.write(&format!("{folder}/engine.toml"), "");
    }
    fixture.add_runner("cargo", CARGO);
    // A copy runs, because runners are put beside the running program.
    fixture.command("cp").args([POCKETBENCH, "bin"]).assert().success();

    let mut build = fixture.command(fixture.path("bin/pocketbench"));
    build.args(["build", "all"]).env("CARGO", fixture.path("runners/pocketbench-cargo"));
    let said = stderr(&build.assert().code(2));
    let last = said.lines().last().unwrap();
    assert!(
        last.starts_with("error: built 1 of 2 runners, but not bad (cargo could not"),
        "{said}"
    );
    assert!(fixture.path("bin/pocketbench-good").is_file());
}

#[test]
fn a_target_that_is_unknown_or_comes_with_a_device_is_refused() {
    let fixture = Fixture::new();
    assert_refused(fixture.run("build all --target ios"), &["choose from android"]);
    assert_refused(
        fixture.run("build all --target android --device adb"),
        &["--target", "--device"],
    );
}
