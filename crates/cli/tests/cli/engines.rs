//! Every engine, on the same weights.

use pocketbench_models::Quant;
use pocketbench_testkit::{Tiny, write_tiny_of};
use serde_json::Value;

use crate::fixture::{ENGINES, Fixture, prepared, stdout};

const ALL: &str = "run --engine all --threads 1 --rounds 1 --gen-tokens 8 --out out.jsonl";

fn run_tiny(fixture: &Fixture, tiny: Tiny, quant: Quant) -> String {
    write_tiny_of(&fixture.path("model.gguf"), tiny, quant).unwrap();
    stdout(&fixture.run(&format!("{ALL} --model model.gguf --prompt-tokens 64")).success())
}

fn verdict(summary: &Value) -> (&str, &str) {
    (summary["status"].as_str().unwrap(), summary["check"]["verdict"].as_str().unwrap_or("none"))
}

/// The latest row of each engine is `ok`, checked, and has llama.cpp's fingerprint.
#[track_caller]
pub fn assert_all_agree(fixture: &Fixture) {
    let fingerprint = fixture.summary_of("llamacpp")["weights"]["fingerprint"].clone();
    assert!(fingerprint.is_string());
    for summary in ENGINES.map(|engine| fixture.summary_of(engine)) {
        assert_eq!(verdict(&summary), ("ok", "agrees"), "{summary}");
        assert_eq!(summary["weights"]["fingerprint"], fingerprint, "{summary}");
    }
}

#[test]
fn the_real_model_gives_four_checked_rows_on_the_same_weights() {
    let fixture = Fixture::new();
    std::os::unix::fs::symlink(prepared(&["smollm2-135m:q4_0"]), fixture.path("real.gguf"))
        .unwrap();
    fixture.run(&format!("{ALL} --model real.gguf --prompt-tokens 32")).success();
    assert_all_agree(&fixture);
}

/// At this width an ordinary q4_0 file keeps its output matrix in Q6_K.
#[test]
fn every_architecture_agrees_in_every_exact_quantisation() {
    let fixture = Fixture::new();
    for tiny in [Tiny::Llama, Tiny::Qwen2, Tiny::Qwen3, Tiny::Phi3] {
        for quant in [Quant::F16, Quant::Q8_0, Quant::Q4_0, Quant::Q4_0Pure] {
            run_tiny(&fixture, tiny, quant);
            if (tiny, quant) == (Tiny::Phi3, Quant::F16) {
                // mistral.rs's phi3 has no code for matrices that aren't quantised.
                let statuses = ENGINES.map(|engine| fixture.summary_of(engine)["status"].clone());
                assert_eq!(statuses, ["ok", "ok", "unsupported", "ok"]);
            } else {
                assert_all_agree(&fixture);
            }
        }
    }
}

#[test]
fn weights_that_onnx_cannot_hold_exactly_are_another_quantisation_that_agrees() {
    let fixture = Fixture::new();
    let table = run_tiny(&fixture, Tiny::Llama, Quant::Q4KM);
    assert!(table.contains("other weights"), "{table}");
    let (ort, candle) = (fixture.summary_of("ort"), fixture.summary_of("candle"));
    assert_eq!((verdict(&ort), verdict(&candle)), (("ok", "agrees"), ("ok", "agrees")));
    assert_eq!([&ort["quant"], &candle["quant"]], ["int4", "q4_k_m"]);
    assert_ne!(ort["weights"]["fingerprint"], candle["weights"]["fingerprint"]);
}

#[test]
fn ignored_rope_factors_are_a_deviation_that_keeps_its_speed() {
    let fixture = Fixture::new();
    for tiny in [Tiny::LlamaRopeFactors, Tiny::Phi3RopeFactors] {
        let table = run_tiny(&fixture, tiny, Quant::Q8_0);
        assert!(table.contains("deviation: candle"), "{table}");
        let rows = ENGINES.map(|engine| fixture.summary_of(engine));
        let expected = ["agrees", "deviation", "deviation", "agrees"].map(|check| ("ok", check));
        assert_eq!(rows.each_ref().map(verdict), expected, "{table}");
        assert!(rows.iter().all(|row| row["decode_tps"].is_number()));
    }
}

#[test]
fn a_file_without_an_optional_key_runs_or_is_unsupported() {
    let fixture = Fixture::new();
    let mut model = std::fs::read(fixture.path("tiny.gguf")).unwrap();
    let key = b"rope.dimension_count";
    let at = model.windows(key.len()).position(|bytes| bytes == key).unwrap();
    model[at] = b'h';
    fixture.write("model.gguf", model);
    fixture.run(&format!("{ALL} --model model.gguf --prompt-tokens 8")).success();
    let statuses = ENGINES.map(|engine| fixture.summary_of(engine)["status"].clone());
    assert_eq!(statuses, ["ok", "ok", "unsupported", "ok"]);
}

#[test]
fn a_context_beyond_an_engines_limit_is_an_unsupported_row() {
    let fixture = Fixture::new();
    let run =
        "run --engine candle --model tiny.gguf --prompt-tokens 8 --context 8192 --out out.jsonl";
    fixture.run(run).success();
    let summary = fixture.summary_of("candle");
    assert_eq!(summary["status"], "unsupported");
    assert!(summary["reason"].as_str().unwrap().contains("4096"), "{summary}");
}
