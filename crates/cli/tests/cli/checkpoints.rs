//! The user's own model, before it is quantised.

use std::fs;

use crate::fixture::{Fixture, assert_refused, stdout};

#[test]
fn a_checkpoint_of_another_architecture_gets_upstreams_command_and_is_no_bundle_or_export() {
    let fixture = Fixture::new();
    fs::create_dir(fixture.path("ours")).unwrap();
    fixture.write("ours/config.json", r#"{"model_type": "gemma"}"#);
    fixture.write("ours/vocab.json", r#"{"dialog": 7}"#);
    fixture.write("ours/model.safetensors", "");
    let words = ["'gemma'", "convert_hf_to_gguf.py", "ours --outtype f16 --outfile ours-f16.gguf"];
    for command in ["run --model ours", "run --model ./ours:q4_0", "models prepare ./ours"] {
        assert_refused(fixture.run(command), &words);
    }
}

#[test]
fn the_runner_makes_every_quantisation_of_an_f16_file() {
    let fixture = Fixture::new();
    for quant in &pocketbench_models::Quant::ALL[1..] {
        let path = stdout(&fixture.run(&format!("models prepare tiny.gguf:{quant}")).success());
        assert!(path.trim().ends_with(&format!("/tiny-{quant}.gguf")), "{path}");
    }
}

#[test]
fn models_alone_lists_the_catalog() {
    let fixture = Fixture::new();
    let [alone, list] = ["models", "models list"].map(|own| stdout(&fixture.run(own).success()));
    assert!(alone == list && alone.contains("smollm2-135m"), "{alone}");
}
