//! `--resume` pools new samples only with old ones that it can prove to be of the same thing.

use std::fs;

use assert_cmd::assert::OutputAssertExt;
use serde_json::{Value, json};

use super::rig::with_phones;
use super::toy::HANG_IN_CASE_2;
use crate::bench::{Bench, QUICK, assert_refused, stderr, stdout};
use crate::scripted;

const RESUME: &str = "run --resume --out out.jsonl";

/// 100 tokens a second, in place of 1,000.
const SLOWER: &str = "tokens=1000000,11000000,21000000,31000000";

fn plan(options: &str) -> String {
    format!("run --engine toy --model tiny.gguf --no-check --rounds 3 {QUICK} {options}")
}

/// Leaves the file as a kill would have, just after that many records of this type.
fn cut_after(bench: &Bench, count: usize, kind: &str) -> String {
    let text = bench.read("out.jsonl");
    let (start, _) = text.match_indices(&format!(r#""type":"{kind}""#)).nth(count - 1).unwrap();
    let kept = &text[..=start + text[start..].find('\n').unwrap()];
    bench.write("out.jsonl", kept);
    kept.into()
}

fn unfinished() -> (Bench, String) {
    let bench = Bench::new();
    scripted::add(&bench, ":");
    bench.write("runners/pocketbench-toy.libraries", "libtoy.so\n");
    bench.write("runners/libtoy.so", "1");
    bench.run(&plan("")).success();
    let kept = cut_after(&bench, 2, "sample");
    (bench, kept)
}

fn speeds(bench: &Bench) -> Vec<Value> {
    bench.records("summary").into_iter().map(|row| row["decode_tps"].clone()).collect()
}

#[test]
fn a_rebuilt_runner_or_library_is_refused_though_its_version_is_the_same() {
    let (bench, kept) = unfinished();
    let refused = || assert_refused(bench.run(RESUME), &["the runner's build", "put back"]);
    scripted::add(&bench, SLOWER);
    refused();
    scripted::add(&bench, ":");
    bench.write("runners/libtoy.so", "2");
    refused();
    assert_eq!(bench.read("out.jsonl"), kept);

    bench.write("runners/libtoy.so", "1");
    bench.run(RESUME).success();
    assert_eq!((bench.records("sample").len(), speeds(&bench)), (3, vec![json!(1000.0)]));
}

#[test]
fn prompts_that_were_edited_to_the_same_length_are_refused() {
    let bench = Bench::new();
    let prompt = |text| bench.write("prompts.jsonl", json!({ "prompt": text }).to_string());
    prompt("1 2");
    let run = "run --model tiny.gguf --no-check --threads 1 --gen-tokens 4 --rounds 2";
    bench.run(&format!("{run} --prompts prompts.jsonl --out out.jsonl")).success();
    cut_after(&bench, 1, "sample");
    prompt("2 1");
    assert_refused(bench.run(RESUME), &["differs in the text of its prompts:"]);
    prompt("1 2");
    bench.run(RESUME).success();
}

#[test]
fn a_plan_starts_a_new_run_once_the_last_has_finished() {
    let bench = Bench::new();
    scripted::add(&bench, ":");
    bench.run(&plan("--resume")).success();
    scripted::add(&bench, SLOWER);
    assert!(stderr(&bench.run(RESUME).success()).contains("had finished"));
    bench.run(&plan("--resume")).success();
    bench.run(&plan("--resume --context 64")).success();
    assert_eq!(speeds(&bench), [1000.0, 100.0, 100.0]);
    assert_eq!(bench.records("run").len(), 3);
}

#[test]
fn a_run_that_was_given_up_for_a_later_one_blocks_no_plan() {
    let (bench, _) = unfinished();
    scripted::add(&bench, SLOWER);
    assert_refused(bench.run(&plan("--resume")), &["the runner's build"]);
    bench.run(&plan("")).success();
    bench.run(&plan("--resume")).success();
    assert_eq!(speeds(&bench), [100.0, 100.0]);
    assert_refused(bench.run(RESUME), &["the runner's build"]);
}

#[test]
fn each_refusal_gives_its_real_cause() {
    let (bench, kept) = unfinished();
    let mut elsewhere = bench.pocketbench(&plan("--resume"));
    elsewhere.env("POCKETBENCH_HOME", bench.path("elsewhere"));
    assert_refused(elsewhere.assert(), &["this POCKETBENCH_HOME has no record of it"]);
    for command in ["run", "tune"] {
        let typo = bench.run(&format!("{command} --resume --out typo.jsonl"));
        assert_refused(typo, &["typo.jsonl does not exist"]);
    }
    bench.run("clean --device host").success();
    assert_refused(bench.run(RESUME), &["its options are not in POCKETBENCH_HOME"]);
    assert_eq!(bench.read("out.jsonl"), kept);
    bench.run(&plan("--resume")).success();
}

/// The last release kept a run's options in its home, and nothing else.
fn forget_all_but_options(bench: &Bench) {
    for entry in fs::read_dir(bench.path("home/runs/v1")).unwrap() {
        let path = entry.unwrap().path();
        if !fs::read_to_string(&path).unwrap().contains("arguments") {
            fs::remove_file(path).unwrap();
        }
    }
}

/// Each row that `report` gives, as its rounds and its speed.
fn reported(bench: &Bench) -> Vec<(String, f64)> {
    let rows = stdout(&bench.run("report out.jsonl --format json").success().stderr(""));
    let rows: Vec<Value> = serde_json::from_str(&rows).unwrap();
    let figures = |row: &Value| (row["rounds"].to_string(), row["decode_tps"].as_f64().unwrap());
    let mut rows = Vec::from_iter(rows.iter().map(figures));
    rows.sort_by(|a: &(_, f64), b| a.1.total_cmp(&b.1));
    rows
}

#[test]
fn the_last_releases_run_keeps_its_finished_cells_and_measures_the_rest_afresh() {
    let bench = Bench::new();
    scripted::add(&bench, ":");
    bench.run(&plan("--context 32,64")).success();
    // As if its weights had been derived in a way that has changed since, and named otherwise.
    let kept = cut_after(&bench, 1, "summary");
    let quant = format!(r#""quant":{}"#, bench.records("cell")[0]["quant"]);
    let kept = kept
        .replace(&quant, r#""quant":"q4_k_m""#)
        .replace(r#""weights":{"#, r#""weights":{"approximation":"requantised","#);
    bench.write("out.jsonl", &kept);
    forget_all_but_options(&bench);
    scripted::add(&bench, SLOWER);

    assert!(stderr(&bench.run(RESUME).success()).contains("measured afresh"));
    assert!(bench.read("out.jsonl").starts_with(&kept));
    let expected = [("3".to_owned(), 100.0), ("3".to_owned(), 1000.0)];
    assert_eq!(reported(&bench), expected);
    assert_eq!(bench.records("sample").len(), 5 + 3);

    // The fresh cell is this release's own, so it goes on from where it was cut.
    cut_after(&bench, 5 + 1, "sample");
    assert_eq!(reported(&bench), [("1".to_owned(), 100.0), expected[1].clone()]);
    bench.run(RESUME).success();
    assert_eq!((reported(&bench), bench.records("sample").len()), (expected.into(), 5 + 3));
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
        rig.phone().write("/handset/big_cap", "1000000\n");
        rig.resume().success();
        let states = rig.records("sample").into_iter().map(|it| it["conditions"].clone());
        let states = states.map(|it| json!([it["throttled"], it["idle"]["clock_cap"]]));
        assert_eq!(Vec::from_iter(states), [json!([false, 1.0]), json!([true, 1.0])]);
    });
}
