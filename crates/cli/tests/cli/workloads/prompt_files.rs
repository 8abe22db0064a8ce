//! The user's own prompts, from their files to the cases of a run.

use std::fs::File;
use std::io::Write;

use serde_json::{Value, json};

use crate::fixture::{Fixture, assert_refused, prepared, stderr, stdout};

const RUN: &str = "run --model tiny.gguf --threads 1 --rounds 1 --gen-tokens 2 --out out.jsonl";
const WRAPPED: &str =
    "Say in one line what went wrong with the\norder below.\n\nThe lamp came bent.";

/// The name and the length of each case, and what the run said.
fn cases(fixture: &Fixture, options: &str) -> (Vec<(String, u64)>, String) {
    let said = stderr(&fixture.run(&format!("{RUN} {options}")).success());
    let case = |case: &Value| {
        (case["name"].as_str().unwrap().into(), case["prompt_tokens"].as_u64().unwrap())
    };
    (
        fixture.summary_of("llamacpp")["workload"].as_array().unwrap().iter().map(case).collect(),
        said,
    )
}

#[test]
fn each_format_makes_the_same_named_cases_and_a_dry_run_counts_them() {
    let fixture = Fixture::new();
    let list = json!([
        { "name": "greeting", "instruction": "Greet me.", "input": "" },
        { "instruction": "Reverse it.", "input": "stone" },
    ]);
    fixture.write("set.json", format!("{list:#}"));
    fixture.write("set.csv", "name,prompt\ngreeting,Greet me.\n,\"Reverse it.\n\nstone\"\n");
    let (clean, _) = cases(&fixture, "--prompts set.json");
    assert_eq!([&*clean[0].0, &*clean[1].0], ["greeting", "prompt-2"]);
    assert_eq!(cases(&fixture, "--prompts set.csv").0, clean);

    for command in ["run", "tune --engine llamacpp"] {
        let plan = fixture.run(&format!("{command} --model tiny.gguf --prompts set.csv --dry-run"));
        let plan = stdout(&plan.success());
        for (name, tokens) in &clean {
            let line = plan.lines().find(|line| line.starts_with(name)).unwrap();
            assert!(line.ends_with(&format!(" {tokens}")), "{plan}");
        }
    }
    let answers = fixture.run("generate --model tiny.gguf --gen-tokens 1 --prompts set.csv");
    assert!(stdout(&answers.success()).starts_with("--- greeting\n"));
}

#[test]
fn a_wrapped_text_says_how_it_was_read_and_can_be_one_prompt() {
    let fixture = Fixture::new();
    std::fs::create_dir(fixture.path("mine")).unwrap();
    fixture.write("mine/order.txt", WRAPPED.replace('\n', "\r\n") + "\r\n");
    fixture.write("order.json", json!({ "prompt": WRAPPED }).to_string());
    let (lines, said) = cases(&fixture, "--prompts mine/order.txt");
    assert!(
        lines.len() == 3 && said.contains("3 prompts") && said.contains("--prompt-file"),
        "{said}"
    );

    let (whole, _) = cases(&fixture, "--prompts order.json");
    assert_eq!(cases(&fixture, "--prompt-file mine/order.txt").0, whole);
    fixture.write("mine/suite.toml", "prompt-file = ['order.txt', 'order.txt']");
    assert_eq!(cases(&fixture, "--suite mine/suite.toml").0.len(), 2);
    assert_eq!(cases(&fixture, "--suite mine/suite.toml --prompts order.json").0, whole);

    let generate = "generate --model tiny.gguf --gen-tokens 1 --json --prompt-file mine/order.txt";
    let answer: Value = serde_json::from_str(&stdout(&fixture.run(generate).success())).unwrap();
    assert_eq!(answer["prompt_ids"].as_array().unwrap().len() as u64, whole[0].1);
}

#[test]
fn turns_with_no_answers_give_the_first_or_with_chat_all() {
    let fixture = Fixture::new();
    fixture.write("turns.jsonl", r#"{"turns": ["Pick a colour.", "Why that one?"]}"#);
    let (first, said) = cases(&fixture, "--prompts turns.jsonl");
    assert!(first.len() == 1 && said.contains("only the first"), "{said}");
    let (all, said) = cases(&fixture, "--prompts turns.jsonl --chat");
    assert!(all.len() == 2 && said.contains("empty answer"), "{said}");
}

#[test]
fn a_final_answer_is_scored_for_quality_and_is_no_part_of_the_prompt() {
    let fixture = Fixture::new();
    // Random weights have no quality.
    std::fs::copy(prepared(&["smollm2-135m:q4_0"]), fixture.path("tiny.gguf")).unwrap();
    let measure = |texts: &[&str]| {
        fixture.write("chat.json", json!({ "conversations": texts }).to_string());
        let (cases, _) = cases(&fixture, "--prompts chat.json --quality --no-check");
        (cases, fixture.summary_of("llamacpp")["quality"]["tokens"].as_u64().unwrap())
    };
    let (alone, answered) = (measure(&["Pick a colour."]), measure(&["Pick a colour.", "Green."]));
    assert!(alone.0 == answered.0 && alone.1 < answered.1, "{alone:?} {answered:?}");
}

#[test]
fn a_dry_run_refuses_a_prompt_that_does_not_fit_and_says_when_it_cannot_count() {
    let fixture = Fixture::new();
    fixture.write("many.txt", "Hi.\n".repeat(99) + &"word ".repeat(100));
    let dry_run = |options| fixture.run(&format!("run --dry-run --prompts many.txt {options}"));
    assert_refused(dry_run("--model tiny.gguf --context 200"), &["line 100", "don't fit"]);
    let plan = stdout(&dry_run("--model tiny.gguf").success());
    assert!(plan.contains("prompt-100 ") && plan.lines().count() < 25, "{plan}");

    let plan = stdout(&dry_run("--model smollm2-135m --synthetic --context 200").success());
    assert!(plan.contains("are not counted"), "{plan}");
    assert!(!fixture.path("home/models/v1/smollm2-135m").exists());
}

#[test]
fn a_large_file_is_refused_for_its_kind_or_else_for_its_size() {
    let fixture = Fixture::new();
    for (opening, cause) in [("PAR1", "Parquet"), ("Hello", "over 16 MiB")] {
        let mut file = File::create(fixture.path("large")).unwrap();
        file.write_all(opening.as_bytes()).and_then(|()| file.set_len(1 << 30)).unwrap();
        for option in ["--prompts", "--prompt-file"] {
            assert_refused(fixture.run(&format!("{RUN} {option} large")), &["large", cause]);
        }
    }
}
