//! Faults planted between pocketbench and the real llama.cpp runner, which the check must catch.

use std::fs;
use std::path::Path;

use assert_cmd::assert::OutputAssertExt;
use pocketbench_models::synthetic::{Tiny, write_tiny_of};
use pocketbench_models::{Quant, gguf};

use crate::bench::{Bench, POCKETBENCH, QUICK, prepared, stdout};

/// Copies `model.gguf`, with the bytes of each tensor whose name ends in one of `names` changed.
fn spoil(bench: &Bench, copy: &str, names: &[&str], change: impl Fn(&mut [u8], usize)) {
    let header = gguf::open(&bench.path("model.gguf")).unwrap();
    let mut bytes = fs::read(bench.path("model.gguf")).unwrap();
    for tensor in &header.tensors {
        if names.iter().any(|name| tensor.spec.name.ends_with(name)) {
            let range = tensor.range().unwrap();
            let rows = tensor.spec.dimensions.get(1).map_or(1, |&rows| rows as usize);
            change(&mut bytes[range.start as usize..range.end as usize], rows);
        }
    }
    bench.write(copy, bytes);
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
fn spoil_norm(bench: &Bench) {
    spoil(bench, "norm.gguf", &["output_norm.weight"], |gains, _| gains[..32 * 4].fill(0));
}

fn plant(bench: &Bench, engine: &str, script: &str) {
    bench.add_runner(engine, &edited_llama_cpp(script));
}

/// An engine that asks for an ONNX model, and has llama.cpp run the GGUF that `pattern` matches instead.
fn plant_onnx(bench: &Bench, engine: &str, pattern: &str) {
    let swap = format!(r#"s|[^\"]*/model.onnx\"|$(ls {pattern} 2>/dev/null)\"|"#);
    let events = r#"while read -r event; do printf '%s\n' "$event" | sed 's/"gguf"/"onnx"/'; done"#;
    bench.add_runner(engine, &format!("{} | {events}", edited_llama_cpp(&swap)));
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
fn outcome(bench: &Bench, engine: &str) -> (String, f64) {
    let summary = bench.summary_of(engine);
    let error = summary["check"]["agreement"]["error"].as_f64();
    (summary["check"]["verdict"].as_str().unwrap().into(), error.unwrap())
}

/// The fault is caught, although rounding weights or a cache can move logits as far.
#[track_caller]
fn assert_mild_fault_is_wrong(bench: &Bench) {
    let (verdict, error) = outcome(bench, "norm");
    assert!(verdict == "wrong" && error < 0.5, "{verdict} at {error}");
}

fn every_fault_is_caught(bench: &Bench) {
    spoil(bench, "rope.gguf", &["attn_q.weight", "attn_k.weight"], other_rope_layout);
    // As an f16, this is the scale of the first block of the tied output matrix.
    spoil(bench, "nan.gguf", &["token_embd.weight"], |blocks, _| blocks[..2].fill(0xff));
    spoil_norm(bench);
    plant(bench, "sound", "");
    plant(bench, "norm", "s/model.gguf/norm.gguf/");
    plant(bench, "rope", "s/model.gguf/rope.gguf/");
    plant(bench, "nan", "s/model.gguf/nan.gguf/");
    plant(bench, "stale", r#"s/prompt_ids\":\[/&$seen/"#);

    let run = "run --engine sound,norm,rope,nan,stale --model model.gguf --threads 1 --rounds 1 \
               --prompt-tokens 64 --gen-tokens 16 --context 256 --out out.jsonl";
    let table = stdout(&bench.run(run).code(1));
    // With --nocapture, these are the figures that the thresholds rest on.
    println!("{table}");
    assert_ne!(outcome(bench, "norm").0, "agrees", "{table}");
    for engine in ["rope", "nan", "stale"] {
        let summary = bench.summary_of(engine);
        assert_eq!(summary["status"], "wrong_output", "{engine}: {table}");
        assert!(summary["decode_tps"].is_null() && summary["reason"].is_string());
    }
    assert_eq!(bench.summary_of("sound")["check"]["verdict"], "agrees", "{table}");
}

#[test]
fn planted_faults_are_caught_on_synthetic_weights() {
    let bench = Bench::new();
    let model = prepared(&["smollm2-135m:q4_0", "--synthetic"]);
    fs::copy(model, bench.path("model.gguf")).unwrap();
    every_fault_is_caught(&bench);
}

#[test]
fn planted_faults_are_caught_on_real_weights() {
    let bench = Bench::new();
    fs::copy(prepared(&["smollm2-135m:q4_0"]), bench.path("model.gguf")).unwrap();
    every_fault_is_caught(&bench);
}

#[test]
fn a_requantised_model_is_another_quantisation_and_is_checked_on_its_own_numbers() {
    let bench = Bench::new();
    write_tiny_of(&bench.path("source.gguf"), Tiny::Llama, Quant::Q4KM).unwrap();
    let run = |engines| format!("run --engine {engines} --model source.gguf --rounds 1 {QUICK}");
    let twin = "home/models/v1/.derived/*/requantised.gguf";
    plant_onnx(&bench, "sound", twin);
    bench.run(&run("llamacpp,sound")).success();
    for (engine, quant) in [("llamacpp", "q4_k_m"), ("sound", "int4")] {
        assert_eq!(bench.summary_of(engine)["quant"], quant);
        assert_eq!(outcome(&bench, engine), ("agrees".into(), 0.0));
    }

    bench.command("sh").args(["-c", &format!("cp {twin} model.gguf")]).assert().success();
    spoil_norm(&bench);
    plant_onnx(&bench, "norm", "norm.gguf");
    bench.run(&run("norm")).code(1);
    assert_mild_fault_is_wrong(&bench);
}

#[test]
fn a_quantised_cache_is_checked_against_one_of_its_own_type() {
    let bench = Bench::new();
    fs::copy(bench.path("tiny.gguf"), bench.path("model.gguf")).unwrap();
    spoil_norm(&bench);
    plant(&bench, "norm", "s/model.gguf/norm.gguf/");
    for cache in ["q8_0", "q4_0"] {
        let options = format!("--model model.gguf --kv-type {cache} --rounds 1 {QUICK}");
        bench.run(&format!("run --engine llamacpp,norm {options}")).code(1);
        assert_eq!(outcome(&bench, "llamacpp"), ("agrees".into(), 0.0));
        assert_mild_fault_is_wrong(&bench);
    }
}

#[test]
fn a_row_whose_check_was_skipped_is_marked() {
    let bench = Bench::new();
    let run = bench.run(&format!("run --model tiny.gguf --rounds 1 --no-check {QUICK}")).success();
    assert!(stdout(&run).contains("unchecked"), "{}", stdout(&run));
}

#[test]
fn a_skipped_check_does_not_count_towards_the_pace() {
    let run = Bench::new().run(&format!("run --model tiny.gguf --rounds 2 --no-check {QUICK}"));
    let said = crate::bench::stderr(&run.success());
    let tells_time_left =
        |round| said.lines().find(|line| line.contains(round)).unwrap().ends_with(" left)");
    assert_eq!(["round 1/2", "round 2/2"].map(tells_time_left), [false, true], "{said}");
}

#[test]
fn reference_logits_are_kept_and_a_damaged_copy_is_replaced() {
    let bench = Bench::new();
    let computes = || {
        let run = bench.run(&format!("run --model tiny.gguf --rounds 1 {QUICK}")).success();
        assert_eq!(bench.summary_of("llamacpp")["check"]["verdict"], "agrees");
        crate::bench::stderr(&run).contains("Computing reference logits")
    };
    assert_eq!([computes(), computes()], [true, false]);
    for entry in bench.path("home/logits/v1").read_dir().unwrap() {
        fs::write(entry.unwrap().path(), "[{\"vocab").unwrap();
    }
    assert!(computes());
}
