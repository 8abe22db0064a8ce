use pocketbench_testkit::Specimen;
use serde_json::Value;

use super::{assert_row, llama_runner, number};
use crate::fixture::{Fixture, assert_refused, prepared, stdout};

const RUN: &str = "run --threads 1 --rounds 1 --gen-tokens 64 --out out.jsonl";

fn fixture() -> Fixture {
    Fixture::with(&[
        ("heads.gguf", Specimen::MtpHeads),
        ("gemma.gguf", Specimen::Gemma4),
        ("assistant.gguf", Specimen::Gemma4Assistant),
    ])
}

/// The rows that speculate, in the order of the plan.
fn speculating(fixture: &Fixture) -> Vec<Value> {
    let mut rows = fixture.records("summary");
    rows.retain(|row| !row["speculation"].is_null());
    rows.sort_by_key(|row| row["cell"].as_u64());
    rows
}

#[test]
fn heads_and_an_assistant_draft_and_the_output_stays_plain_decodings() {
    for (options, method) in [
        ("heads.gguf --draft mtp", "mtp_heads"),
        ("gemma.gguf --draft assistant.gguf", "assistant"),
    ] {
        let fixture = fixture();
        let table =
            stdout(&fixture.run(&format!("{RUN} --draft-tokens 1,3 --model {options}")).success());
        assert!(table.contains("speed-up") && table.contains("meaningless"), "{table}");
        assert_eq!(fixture.records("summary").len(), 3, "one plain cell serves both");

        for row in speculating(&fixture) {
            assert_row(&row, "ok", "");
            assert_eq!(row["speculation"]["method"], method);
            // So drafts were both kept and taken back.
            assert!((0.2..0.95).contains(&number(&row["acceptance_rate"])), "{row}");
            assert_eq!(row["speculation"]["fidelity"]["tokens"], 5 * 64);
            assert!(number(&row["speculation"]["fidelity"]["largest_gap"]) < 0.02, "{row}");
        }
        for sample in fixture.records("sample") {
            assert_eq!(sample["trace"]["token_ns"].as_array().unwrap().len(), 64);
        }
    }
}

#[test]
fn a_model_that_drafts_for_itself_is_nearly_always_right() {
    let fixture = Fixture::new();
    fixture.run(&format!("{RUN} --model tiny.gguf --draft tiny.gguf")).success();
    let [row] = &speculating(&fixture)[..] else { panic!() };
    assert_eq!(
        (&row["speculation"]["method"], &row["speculation"]["draft_tokens"]),
        (&"draft_model".into(), &3.into())
    );
    assert!(number(&row["acceptance_rate"]) > 0.95, "{row}");
    assert_eq!(row["workload"][0]["name"], "natural-1");
}

#[test]
fn a_real_model_accepts_most_of_its_smaller_quantisation_and_all_of_itself() {
    let fixture = Fixture::new();
    let [model, draft] = ["smollm2-135m:q8_0", "smollm2-135m:q4_0"].map(|name| prepared(&[name]));
    fixture.write("prompts.txt", "Explain how a bicycle works.\nSay only: yes\n");
    let mut command = fixture.pocketbench(&format!("{RUN} --prompts prompts.txt"));
    command.args(["--model", &model, "--draft", &draft, "--draft", &model]);
    assert_cmd::assert::OutputAssertExt::assert(&mut command).success();

    let [smaller, itself] = &speculating(&fixture)[..] else { panic!() };
    assert!((0.4..0.95).contains(&number(&smaller["acceptance_rate"])), "{smaller}");
    assert!(number(&itself["acceptance_rate"]) > 0.93, "{itself}");
    // The plain cell is large enough to be held against the memory's rate, and reads all its file.
    let plain =
        fixture.records("summary").into_iter().find(|row| row["speculation"].is_null()).unwrap();
    let read = number(&plain["bandwidth"]["weights_bytes"]) / number(&plain["weights"]["bytes"]);
    assert!((0.98..1.0).contains(&read) && number(&plain["bandwidth"]["read_bytes_per_s"]) > 0.0);
    assert_eq!(plain["bandwidth"]["kv_bytes_per_token"], 30 * 2 * 3 * 64 * 2);
    assert!(smaller["bandwidth"].is_null());

    let past_end = |case: &str| {
        let samples = fixture.records("sample");
        let sample = samples
            .iter()
            .find(|sample| sample["cell"] == smaller["cell"] && sample["case"] == case);
        number(&sample.unwrap()["drafts"]["tokens_past_end"])
    };
    assert!(past_end("prompt-1") == 0.0 && past_end("prompt-2") > 0.0);
}

#[test]
fn speculation_that_changes_the_output_is_wrong_output() {
    let fixture = Fixture::new();
    // It keeps a drafted token that the model would not have chosen.
    let edit = r#"/"drafts"/s/"output_ids":\[\([0-9]*\),[0-9]*,/"output_ids":[\1,300,/"#;
    let each_line =
        format!("while IFS= read -r line; do printf '%s\\n' \"$line\" | sed '{edit}'; done");
    fixture.add_runner("sloppy", &format!("'{}' | {each_line}", llama_runner().display()));
    fixture.run(&format!("{RUN} --engine sloppy --model tiny.gguf --draft tiny.gguf")).code(1);
    let [row] = &speculating(&fixture)[..] else { panic!() };
    assert_row(row, "wrong_output", "speculation changed the output");
    assert!(row["decode_tps"].is_null() && row["acceptance_rate"].is_null());
}

#[test]
fn what_cannot_be_drafted_is_a_row_that_says_why_beside_the_plain_one() {
    for (options, reason) in [
        ("tiny.gguf --draft mtp", "no MTP heads"),
        ("tiny.gguf --draft assistant.gguf", "made for another model"),
        ("tiny.gguf --draft gemma.gguf", "another vocabulary"),
        ("heads.gguf --draft heads.gguf", "recurrent draft model"),
        ("tiny.gguf --draft tiny.gguf --batch 2", "--batch 4"),
        ("heads.gguf --draft mtp --batch 4", "--batch 5"),
        ("tiny.gguf --draft tiny.gguf --engine candle", "can't speculate"),
    ] {
        let fixture = fixture();
        fixture.run(&format!("{RUN} --prompt-tokens 8 --model {options}")).success();
        assert_row(&speculating(&fixture)[0], "unsupported", reason);
        assert_eq!(
            fixture.records("summary").iter().filter(|row| row["status"] == "ok").count(),
            1
        );
    }
}

#[test]
fn a_runner_that_ignores_the_draft_gives_no_figures_for_it() {
    let fixture = Fixture::new();
    let loaded = r#"{"type":"loaded","load_ns":5,"placement":{"backend":"cpu"}}"#;
    fixture.add_engine("old", &format!("read -r job || exit\necho '{loaded}'"));
    fixture.run(&format!("{RUN} --engine old --model tiny.gguf --draft mtp --no-check")).code(1);
    assert_row(&speculating(&fixture)[0], "unsupported", "can't speculate");
}

#[test]
fn a_draft_that_makes_no_sense_is_refused_at_once() {
    let fixture = Fixture::new();
    assert_refused(fixture.run("run --draft absent.gguf"), &["--draft", "absent.gguf"]);
    assert_refused(fixture.run("run --draft-tokens 4"), &["add --draft"]);
    assert_refused(fixture.run("run --draft mtp --draft-tokens 99"), &["1 to 32"]);
}
