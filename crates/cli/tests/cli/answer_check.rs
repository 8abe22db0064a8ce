//! Faults planted between pocketbench and the real llama.cpp runner, which the check must catch.

use std::fs;
use std::path::Path;

use assert_cmd::assert::OutputAssertExt;
use pocketbench_models::synthetic::write_tiny;
use pocketbench_models::{Quant, gguf};

use crate::fixture::{Fixture, POCKETBENCH, QUICK, prepared, stdout};

/// Copies `model.gguf`, with the bytes of each tensor whose name ends in one of `names` changed.
fn spoil(fixture: &Fixture, copy: &str, names: &[&str], change: impl Fn(&mut [u8], usize)) {
    let header = gguf::open(&fixture.path("model.gguf")).unwrap();
    let mut bytes = fs::read(fixture.path("model.gguf")).unwrap();
    for tensor in &header.tensors {
        if names.iter().any(|name| tensor.spec.name.ends_with(name)) {
            let range = tensor.range().unwrap();
            let rows = tensor.spec.dimensions.get(1).map_or(1, |&rows| rows as usize);
            change(&mut bytes[range.start as usize..range.end as usize], rows);
        }
    }
    fixture.write(copy, bytes);
}

/// Has each head's rows in the order of the other rope layout: halves where there were pairs.
fn other_rope_layout(matrix: &mut [u8], rows: usize) {
    const HEAD_SIZE: usize = 64;
    let row_bytes = matrix.len() / rows;
    for head in matrix.chunks_mut(HEAD_SIZE * row_bytes) {
        let rows: Vec<_> = head.chunks(row_bytes).collect();
        let order = (0..HEAD_SIZE).step_by(2).chain((1..HEAD_SIZE).step_by(2));
        let reordered = order.map(|row| rows[row]).collect::<Vec<_>>().concat();
        head.copy_from_slice(&reordered);
    }
}

/// Loses the first 32 gains of the last norm: the mildest fault that must keep a row from shipping.
fn spoil_norm(fixture: &Fixture) {
    spoil(fixture, "norm.gguf", &["output_norm.weight"], |gains, _| gains[..32 * 4].fill(0));
}

fn plant(fixture: &Fixture, engine: &str, script: &str) {
    fixture.add_runner(engine, &edited_llama_cpp(script));
}

/// An engine that asks for an ONNX model, and has llama.cpp run the GGUF that `pattern` matches instead.
fn plant_onnx(fixture: &Fixture, engine: &str, pattern: &str) {
    let swap = format!(r#"s|[^\"]*/model.onnx\"|$(ls {pattern} 2>/dev/null)\"|"#);
    let events = r#"while read -r event; do printf '%s\n' "$event" | sed 's/"gguf"/"onnx"/'; done"#;
    fixture.add_runner(engine, &format!("{} | {events}", edited_llama_cpp(&swap)));
}

/// A runner that is llama.cpp's, but with each job passed through a sed script.
fn edited_llama_cpp(script: &str) -> String {
    let runner = Path::new(POCKETBENCH).with_file_name("pocketbench-llamacpp");
    let edit = format!("printf '%s\\n' \"$job\" | sed \"{script}\"");
    // `seen` is the tokens of the job before, which a stale cache would still hold.
    let remember = r#"seen=$(printf %s "$job" | sed -n 's/.*"prompt_ids":\[\([^]]*\).*/\1,/p')"#;
    let jobs = format!("while read -r job; do {edit}; {remember}; done");
    format!("{jobs} | '{}'", runner.display())
}

/// An engine's verdict, and how far its logits were off.
fn outcome(fixture: &Fixture, engine: &str) -> (String, f64) {
    let summary = fixture.summary_of(engine);
    let error = summary["check"]["agreement"]["error"].as_f64();
    (summary["check"]["verdict"].as_str().unwrap().into(), error.unwrap())
}

/// The fault is caught, although rounding weights or a cache can move logits as far.
#[track_caller]
fn assert_mild_fault_is_wrong(fixture: &Fixture) {
    let (verdict, error) = outcome(fixture, "norm");
    assert!(verdict == "wrong" && error < 0.5, "{verdict} at {error}");
}

fn every_fault_is_caught(fixture: &Fixture) {
    spoil(fixture, "rope.gguf", &["attn_q.weight", "attn_k.weight"], other_rope_layout);
    // As an f16, this is the scale of the first block of the tied output matrix.
    spoil(fixture, "nan.gguf", &["token_embd.weight"], |blocks, _| blocks[..2].fill(0xff));
    spoil_norm(fixture);
    plant(fixture, "sound", "");
    plant(fixture, "norm", "s/model.gguf/norm.gguf/");
    plant(fixture, "rope", "s/model.gguf/rope.gguf/");
    plant(fixture, "nan", "s/model.gguf/nan.gguf/");
    plant(fixture, "stale", r#"s/prompt_ids\":\[/&$seen/"#);

    let run = "run --engine sound,norm,rope,nan,stale --model model.gguf --threads 1 --rounds 1 \
               --prompt-tokens 64 --gen-tokens 16 --context 256 --out out.jsonl";
    let table = stdout(&fixture.run(run).code(1));
    // With --nocapture, these are the figures that the thresholds rest on.
    println!("{table}");
    assert_ne!(outcome(fixture, "norm").0, "agrees", "{table}");
    for engine in ["rope", "nan", "stale"] {
        let summary = fixture.summary_of(engine);
        assert_eq!(summary["status"], "wrong_output", "{engine}: {table}");
        assert!(summary["decode_tps"].is_null() && summary["reason"].is_string());
    }
    assert_eq!(fixture.summary_of("sound")["check"]["verdict"], "agrees", "{table}");
}

#[test]
fn planted_faults_are_caught_on_synthetic_weights() {
    let fixture = Fixture::new();
    let model = prepared(&["smollm2-135m:q4_0", "--synthetic"]);
    fs::copy(model, fixture.path("model.gguf")).unwrap();
    every_fault_is_caught(&fixture);
}

#[test]
fn planted_faults_are_caught_on_real_weights() {
    let fixture = Fixture::new();
    fs::copy(prepared(&["smollm2-135m:q4_0"]), fixture.path("model.gguf")).unwrap();
    every_fault_is_caught(&fixture);
}

#[test]
fn a_requantised_model_is_another_quantisation_and_is_checked_on_its_own_numbers() {
    let fixture = Fixture::new();
    write_tiny(&fixture.path("source.gguf"), Quant::Q4KM).unwrap();
    let run = |engines| format!("run --engine {engines} --model source.gguf --rounds 1 {QUICK}");
    let twin = "home/models/v1/.derived/*/requantised.gguf";
    plant_onnx(&fixture, "sound", twin);
    fixture.run(&run("llamacpp,sound")).success();
    for (engine, quant) in [("llamacpp", "q4_k_m"), ("sound", "int4")] {
        assert_eq!(fixture.summary_of(engine)["quant"], quant);
        assert_eq!(outcome(&fixture, engine), ("agrees".into(), 0.0));
    }

    fixture.command("sh").args(["-c", &format!("cp {twin} model.gguf")]).assert().success();
    spoil_norm(&fixture);
    plant_onnx(&fixture, "norm", "norm.gguf");
    fixture.run(&run("norm")).code(1);
    assert_mild_fault_is_wrong(&fixture);
}

#[test]
fn a_quantised_cache_is_checked_against_one_of_its_own_type() {
    let fixture = Fixture::new();
    fs::copy(fixture.path("tiny.gguf"), fixture.path("model.gguf")).unwrap();
    spoil_norm(&fixture);
    plant(&fixture, "norm", "s/model.gguf/norm.gguf/");
    for cache in ["q8_0", "q4_0"] {
        let options = format!("--model model.gguf --kv-type {cache} --rounds 1 {QUICK}");
        fixture.run(&format!("run --engine llamacpp,norm {options}")).code(1);
        assert_eq!(outcome(&fixture, "llamacpp"), ("agrees".into(), 0.0));
        assert_mild_fault_is_wrong(&fixture);
    }
}

#[test]
fn a_row_whose_check_was_skipped_is_marked() {
    let fixture = Fixture::new();
    let run =
        fixture.run(&format!("run --model tiny.gguf --rounds 1 --no-check {QUICK}")).success();
    assert!(stdout(&run).contains("unchecked"), "{}", stdout(&run));
}

#[test]
fn a_skipped_check_does_not_count_towards_the_pace() {
    let run = Fixture::new().run(&format!("run --model tiny.gguf --rounds 2 --no-check {QUICK}"));
    let said = crate::fixture::stderr(&run.success());
    let tells_time_left =
        |round| said.lines().find(|line| line.contains(round)).unwrap().ends_with(" left)");
    assert_eq!(["round 1/2", "round 2/2"].map(tells_time_left), [false, true], "{said}");
}

#[test]
fn reference_logits_are_kept_and_a_damaged_copy_is_replaced() {
    let fixture = Fixture::new();
    let computes = || {
        let run = fixture.run(&format!("run --model tiny.gguf --rounds 1 {QUICK}")).success();
        assert_eq!(fixture.summary_of("llamacpp")["check"]["verdict"], "agrees");
        crate::fixture::stderr(&run).contains("Computing reference logits")
    };
    assert_eq!([computes(), computes()], [true, false]);
    for entry in fixture.path("home/logits/v1").read_dir().unwrap() {
        fs::write(entry.unwrap().path(), "[{\"vocab").unwrap();
    }
    assert!(computes());
}
