//! `--resume` pools new samples only with old ones that it can prove to be of the same thing.

use std::fs;

use assert_cmd::assert::OutputAssertExt;
use serde_json::{Value, json};

use super::rig::with_phones;
use super::toy::HANG_IN_CASE_2;
use crate::fixture::{Fixture, QUICK, assert_refused, stderr, stdout};
use crate::scripted;

const RESUME: &str = "run --resume --out out.jsonl";

/// 100 tokens a second, in place of 1,000.
const SLOWER: &str = "tokens=1000000,11000000,21000000,31000000";

fn plan(options: &str) -> String {
    format!("run --engine toy --model tiny.gguf --no-check --rounds 3 {QUICK} {options}")
}

/// Leaves the file as a kill would have, just after that many records of this type.
fn cut_after(fixture: &Fixture, count: usize, kind: &str) -> String {
    let text = fixture.read("out.jsonl");
    let (start, _) = text.match_indices(&format!(r#""type":"{kind}""#)).nth(count - 1).unwrap();
    let kept = &text[..=start + text[start..].find('\n').unwrap()];
    fixture.write("out.jsonl", kept);
    kept.into()
}

fn unfinished() -> (Fixture, String) {
    let fixture = Fixture::new();
    scripted::add(&fixture, ":");
    fixture.write("runners/pocketbench-toy.libraries", "libtoy.so\n");
    fixture.write("runners/libtoy.so", "1");
    fixture.run(&plan("")).success();
    let kept = cut_after(&fixture, 2, "sample");
    (fixture, kept)
}

fn speeds(fixture: &Fixture) -> Vec<Value> {
    fixture.records("summary").into_iter().map(|row| row["decode_tps"].clone()).collect()
}

#[test]
fn a_rebuilt_runner_or_library_is_refused_though_its_version_is_the_same() {
    let (fixture, kept) = unfinished();
    let refused = || assert_refused(fixture.run(RESUME), &["the runner's build", "put back"]);
    scripted::add(&fixture, SLOWER);
    refused();
    scripted::add(&fixture, ":");
    fixture.write("runners/libtoy.so", "2");
    refused();
    assert_eq!(fixture.read("out.jsonl"), kept);

    fixture.write("runners/libtoy.so", "1");
    fixture.run(RESUME).success();
    assert_eq!((fixture.records("sample").len(), speeds(&fixture)), (3, vec![json!(1000.0)]));
}

#[test]
fn prompts_that_were_edited_to_the_same_length_are_refused() {
    let fixture = Fixture::new();
    let prompt = |text| fixture.write("prompts.jsonl", json!({ "prompt": text }).to_string());
    prompt("1 2");
    let run = "run --model tiny.gguf --no-check --threads 1 --gen-tokens 4 --rounds 2";
    fixture.run(&format!("{run} --prompts prompts.jsonl --out out.jsonl")).success();
    cut_after(&fixture, 1, "sample");
    prompt("2 1");
    assert_refused(fixture.run(RESUME), &["differs in the text of its prompts:"]);
    prompt("1 2");
    fixture.run(RESUME).success();
}

#[test]
fn a_plan_starts_a_new_run_once_the_last_has_finished() {
    let fixture = Fixture::new();
    scripted::add(&fixture, ":");
    fixture.run(&plan("--resume")).success();
    scripted::add(&fixture, SLOWER);
    assert!(stderr(&fixture.run(RESUME).success()).contains("had finished"));
    fixture.run(&plan("--resume")).success();
    fixture.run(&plan("--resume --context 64")).success();
    assert_eq!(speeds(&fixture), [1000.0, 100.0, 100.0]);
    assert_eq!(fixture.records("run").len(), 3);
}

#[test]
fn a_run_that_was_given_up_for_a_later_one_blocks_no_plan() {
    let (fixture, _) = unfinished();
    scripted::add(&fixture, SLOWER);
    assert_refused(fixture.run(&plan("--resume")), &["the runner's build"]);
    fixture.run(&plan("")).success();
    fixture.run(&plan("--resume")).success();
    assert_eq!(speeds(&fixture), [100.0, 100.0]);
    assert_refused(fixture.run(RESUME), &["the runner's build"]);
}

#[test]
fn each_refusal_gives_its_real_cause() {
    let (fixture, kept) = unfinished();
    let mut elsewhere = fixture.pocketbench(&plan("--resume"));
    elsewhere.env("POCKETBENCH_HOME", fixture.path("elsewhere"));
    assert_refused(elsewhere.assert(), &["this POCKETBENCH_HOME has no record of it"]);
    for command in ["run", "tune"] {
        let typo = fixture.run(&format!("{command} --resume --out typo.jsonl"));
        assert_refused(typo, &["typo.jsonl does not exist"]);
    }
    fixture.run("clean --device host").success();
    assert_refused(fixture.run(RESUME), &["its options are not in POCKETBENCH_HOME"]);
    assert_eq!(fixture.read("out.jsonl"), kept);
    fixture.run(&plan("--resume")).success();
}

/// The last release kept a run's options in its home, and nothing else.
fn forget_all_but_options(fixture: &Fixture) {
    for entry in fs::read_dir(fixture.path("home/runs/v1")).unwrap() {
        let path = entry.unwrap().path();
        if !fs::read_to_string(&path).unwrap().contains("arguments") {
            fs::remove_file(path).unwrap();
        }
    }
}

/// Each row that `report` gives, as its rounds and its speed.
fn reported(fixture: &Fixture) -> Vec<(String, f64)> {
    let rows = stdout(&fixture.run("report out.jsonl --format json").success().stderr(""));
    let rows: Vec<Value> = serde_json::from_str(&rows).unwrap();
    let figures = |row: &Value| (row["rounds"].to_string(), row["decode_tps"].as_f64().unwrap());
    let mut rows = Vec::from_iter(rows.iter().map(figures));
    rows.sort_by(|a: &(_, f64), b| a.1.total_cmp(&b.1));
    rows
}

#[test]
fn the_last_releases_run_keeps_its_finished_cells_and_measures_the_rest_afresh() {
    let fixture = Fixture::new();
    scripted::add(&fixture, ":");
    fixture.run(&plan("--context 32,64")).success();
    // As if its weights had been derived in a way that has changed since, and named otherwise.
    let kept = cut_after(&fixture, 1, "summary");
    let quant = format!(r#""quant":{}"#, fixture.records("cell")[0]["quant"]);
    let kept = kept
        .replace(&quant, r#""quant":"q4_k_m""#)
        .replace(r#""weights":{"#, r#""weights":{"approximation":"requantised","#);
    fixture.write("out.jsonl", &kept);
    forget_all_but_options(&fixture);
    scripted::add(&fixture, SLOWER);

    assert!(stderr(&fixture.run(RESUME).success()).contains("measured afresh"));
    assert!(fixture.read("out.jsonl").starts_with(&kept));
    let expected = [("3".to_owned(), 100.0), ("3".to_owned(), 1000.0)];
    assert_eq!(reported(&fixture), expected);
    assert_eq!(fixture.records("sample").len(), 5 + 3);

    // The fresh cell is this release's own, so it goes on from where it was cut.
    cut_after(&fixture, 5 + 1, "sample");
    assert_eq!(reported(&fixture), [("1".to_owned(), 100.0), expected[1].clone()]);
    fixture.run(RESUME).success();
    assert_eq!((reported(&fixture), fixture.records("sample").len()), (expected.into(), 5 + 3));
}

#[test]
#[ignore = "a capped phone is waited for until a minute has brought no change"]
fn a_resumed_run_holds_the_phone_to_the_idle_cap_that_it_had() {
    resumes_under_a_cap("");
}

#[test]
fn a_resumed_run_that_never_waits_holds_the_phone_to_its_idle_cap_too() {
    resumes_under_a_cap("--cooldown 0");
}

fn resumes_under_a_cap(options: &str) {
    with_phones(1, |rig| {
        rig.add_toy(HANG_IN_CASE_2);
        let mut run = rig.start(&format!("--rounds 1 --throttle-repeats 0 {options}"));
        run.wait_for(|| rig.phone().pauses() == 1);
        run.kill();
        rig.phone().write("/sensors/big_cap", "1000000\n");
        rig.resume().success();
        let states = rig.records("sample").into_iter().map(|sample| sample["conditions"].clone());
        let states = states.map(|state| json!([state["throttled"], state["idle"]["clock_cap"]]));
        assert_eq!(Vec::from_iter(states), [json!([false, 1.0]), json!([true, 1.0])]);
    });
}
