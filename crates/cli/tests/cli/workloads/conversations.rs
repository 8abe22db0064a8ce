//! Cached tokens, cold starts and expectations, on tiny models.

use std::fs;

use pocketbench_models::Quant;
use pocketbench_testkit::{Tiny, write_tiny_of};
use serde_json::{Value, json};

use crate::fixture::{ENGINES, Fixture, POCKETBENCH, QUICK, assert_refused, stderr, stdout};

const ONCE: &str = "--threads 1 --gen-tokens 4 --rounds 1 --out out.jsonl";

fn lengths(summary: &Value) -> Vec<[u64; 2]> {
    let case = |case: &Value| {
        ["cached_tokens", "prompt_tokens"].map(|field| case[field].as_u64().unwrap())
    };
    summary["workload"].as_array().unwrap().iter().map(case).collect()
}

/// llama.cpp's runner, with this `sed` script on its jobs.
fn add_edited(fixture: &Fixture, script: &str) {
    fixture.add_runner("edited", &format!("sed -u '{script}' | {POCKETBENCH}-llamacpp"));
}

#[test]
fn every_engine_and_architecture_gives_the_same_logits_at_a_depth() {
    for tiny in [Tiny::Llama, Tiny::Qwen2, Tiny::Qwen3, Tiny::Phi3] {
        let fixture = Fixture::new();
        write_tiny_of(&fixture.path("m.gguf"), tiny, Quant::Q8_0).unwrap();
        let run =
            format!("run --engine all --model m.gguf --depth 200 --prompt-tokens 8,16 {ONCE}");
        fixture.run(&run).success();
        for engine in ENGINES {
            let summary = fixture.summary_of(engine);
            assert_eq!(summary["check"]["verdict"], "agrees", "{summary}");
            assert!(summary["check"]["cache_error"].as_f64().unwrap() < 0.05, "{summary}");
            assert_eq!(
                (lengths(&summary), &summary["context"]),
                (vec![[200, 8], [200, 16]], &json!(220))
            );
        }
        let read = fixture
            .records("sample")
            .into_iter()
            .map(|sample| sample["trace"]["prompt_tokens"].clone());
        assert!(read.into_iter().all(|tokens| tokens == 8 || tokens == 16));
    }
}

#[test]
fn a_runner_that_loses_its_cached_tokens_is_wrong_and_one_that_keeps_none_is_unsupported() {
    let forgets = r#"/"score".*cached_tokens/{s/"prompt_ids":\[\([0-9]*,\)\{40\}/"prompt_ids":[/;s/"cached_tokens":40/"cached_tokens":0/}"#;
    for (script, status, reason) in [
        (forgets, "wrong_output", "with its start cached"),
        (r#"s/"keeps_cache":true/"keeps_cache":false/"#, "unsupported", "keeps no cache"),
    ] {
        let fixture = Fixture::new();
        add_edited(&fixture, script);
        fixture.run(&format!(
            "run --engine edited --model tiny.gguf --depth 40 --prompt-tokens 4 {ONCE}"
        ));
        let summary = fixture.summary_of("edited");
        assert_eq!(summary["status"], status, "{summary}");
        assert!(summary["reason"].as_str().unwrap().contains(reason), "{summary}");
    }
}

#[test]
fn each_depth_is_ranked_apart_and_speculation_has_one_too() {
    let fixture = Fixture::new();
    fixture
        .run(&format!("run --model tiny.gguf --draft tiny.gguf --depth 0,20 --rounds 1 {QUICK}"))
        .success();
    let rates =
        fixture.records("summary").into_iter().filter_map(|row| row["acceptance_rate"].as_f64());
    assert_eq!(Vec::from_iter(rates), [1.0, 1.0]);
    let advice: Value =
        serde_json::from_str(&stdout(&fixture.run("report out.jsonl --recommend --format json")))
            .unwrap();
    assert_eq!(
        [&advice["advice"][0]["depth"], &advice["advice"][1]["depth"]],
        [&json!(null), &json!(20)]
    );
}

#[test]
fn each_turn_has_all_before_it_cached_and_together_they_are_the_prompt() {
    let fixture = Fixture::new();
    let roles = ["system", "user", "assistant", "user"];
    let messages =
        roles.map(|role| json!({ "role": role, "content": format!("Words of the {role}.") }));
    fixture.write("chat.jsonl", json!({ "messages": messages }).to_string());
    fixture.run(&format!("run --model tiny.gguf --chat --prompts chat.jsonl {ONCE}")).success();
    let [first, second] = lengths(&fixture.summary_of("llamacpp"))[..] else { panic!("two turns") };
    assert!(first[0] > 0 && first[1] == second[1] && second[0] > first[0] + first[1]);

    let whole =
        stdout(&fixture.run("generate --model tiny.gguf --prompts chat.jsonl --json").success());
    let whole: Value = serde_json::from_str(&whole).unwrap();
    assert_eq!(whole["prompt_ids"].as_array().unwrap().len() as u64, second[0] + second[1]);
    assert_refused(fixture.run("run --chat --depth 8"), &["--chat", "--depth"]);
    assert_refused(fixture.run("run --model tiny.gguf --chat --image"), &["--chat"]);
}

#[test]
fn expectations_are_counted_as_generate_answers_and_no_text_is_stored() {
    let fixture = Fixture::new();
    let model = crate::fixture::prepared(&["smollm2-135m:q8_0"]);
    let ask = |expect| {
        json!({ "prompt": "What is the capital of France?", "expect": expect }).to_string()
    };
    let misnamed = r#"{"prompt": "Hello", "expected": "Hi"}"#;
    let lines = [ask("Paris"), ask("/PARIS/i"), ask("Zanzibar"), misnamed.into()];
    fixture.write("asks.jsonl", lines.join("\n"));
    let options = format!("--model {model} --prompts asks.jsonl --gen-tokens 12");
    let said = stderr(&fixture.run(&format!("run {options} --rounds 1 --out out.jsonl")).success());
    assert!(said.contains("line 4 of the prompts: `expected` is ignored"), "{said}");
    assert_eq!(fixture.summary_of("llamacpp")["expected"], json!({ "passed": 2, "total": 3 }));
    assert!(
        ["Paris", "France", "Zanzibar"]
            .iter()
            .all(|word| !fixture.read("out.jsonl").contains(word))
    );

    let said = stdout(&fixture.run(&format!("generate {options} --system Briefly.")).success());
    assert!(said.starts_with("--- prompt-1\n") && said.matches("Paris").count() >= 3, "{said}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_cold_start_counts_only_if_the_model_left_the_page_cache() {
    let (on_disk, in_memory) = (env!("CARGO_TARGET_TMPDIR"), "/dev/shm");
    for (place, can_leave) in [(on_disk, true), (in_memory, false)] {
        let (fixture, folder) = (Fixture::new(), tempfile::tempdir_in(place).unwrap());
        let model = folder.path().join("tiny.gguf");
        let size = fs::copy(fixture.path("tiny.gguf"), &model).unwrap();
        fixture
            .run(&format!("run --model {} --cold --rounds 2 {QUICK}", model.display()))
            .success();
        let summary = fixture.summary_of("llamacpp");
        assert_eq!(summary["cold_start_ms"].is_f64(), can_leave, "{summary}");
        assert_eq!(summary["missing"]["cold_start_ms"].is_string(), !can_leave);
        let starts = fixture.records("round").into_iter().map(|round| round["cold_start"].clone());
        for start in starts.chain([summary["first_start"].clone()]) {
            assert_eq!(
                [&start["file_bytes"], &start["cached_bytes"]],
                [size, if can_leave { 0 } else { size }]
            );
        }
        let runner = fs::metadata(format!("{POCKETBENCH}-llamacpp")).unwrap().len();
        assert_eq!(summary["to_ship"], json!({ "library_bytes": runner, "model_bytes": size }));
    }
}
