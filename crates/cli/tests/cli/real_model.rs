//! SmolLM2-135M, downloaded and converted as a user's would be, and kept in the usual caches.

use std::process::Command;

use assert_cmd::assert::OutputAssertExt;
use serde::Deserialize;

use crate::fixture::{ENGINES, POCKETBENCH, stdout};

/// Below this gap between the two best logits, f16 rounding may pick the other token.
const CLOSE_MARGIN: f32 = 0.1;
const WEEK: &str = "List the days of the week in order.";

#[derive(Deserialize)]
struct Answer {
    prompt_ids: Vec<u32>,
    output_ids: Vec<u32>,
    text: String,
}

/// What transformers generates in fp32.
#[derive(Deserialize)]
struct Reference {
    prompt: String,
    prompt_ids: Vec<u32>,
    greedy_ids: Vec<u32>,
    top2_margins: Vec<f32>,
}

fn generate(engine: &str, quant: &str, prompt: &str, tokens: usize) -> Answer {
    let mut command = Command::new(POCKETBENCH);
    command.args(["generate", "--json", "--engine", engine, "--threads", "1", "--prompt", prompt]);
    command.args([
        "--model",
        &format!("smollm2-135m:{quant}"),
        "--gen-tokens",
        &tokens.to_string(),
    ]);
    serde_json::from_str(&stdout(&command.assert().success())).unwrap()
}

#[test]
fn llama_cpp_answers_as_the_original_does() {
    answers_as_the_original_does("llamacpp");
}

#[test]
#[ignore = "slow: run by scripts/test.sh --full"]
fn every_other_engine_answers_as_the_original_does() {
    ENGINES[1..].iter().for_each(|engine| answers_as_the_original_does(engine));
}

fn answers_as_the_original_does(engine: &str) {
    let answer = generate(engine, "f16", WEEK, 18);
    assert_eq!(answer.text, "Here are the days of the week in order:\n\n1. Monday\n2. Tuesday");
    // With the system message that only the model's own template adds.
    assert_eq!(answer.prompt_ids.len(), 39);

    for line in include_str!("smollm2-135m-greedy.jsonl").lines() {
        let reference: Reference = serde_json::from_str(line).unwrap();
        let answer = generate(engine, "f16", &reference.prompt, reference.greedy_ids.len());
        assert_eq!(answer.prompt_ids, reference.prompt_ids);
        let mut steps = answer.output_ids.iter().zip(&reference.greedy_ids);
        if let Some(step) = steps.position(|(ours, theirs)| ours != theirs) {
            assert!(
                reference.top2_margins[step] < CLOSE_MARGIN,
                "{engine}, step {step}: {}",
                answer.text
            );
        }
    }
}

#[test]
#[ignore = "slow: run by scripts/test.sh --full"]
fn every_quantisation_still_knows_the_days() {
    for quant in ["q8_0", "q4_0", "q4_k_m"] {
        let text = generate("llamacpp", quant, WEEK, 64).text;
        assert!(text.contains("Monday") && text.contains("Tuesday"), "{quant}: {text}");
    }
}
