//! The main job on this machine, with tiny models.

use std::collections::HashSet;

use assert_cmd::assert::OutputAssertExt;
use pocketbench_models::Quant;
use pocketbench_testkit::{Tiny, write_tiny_of};
use serde_json::{Value, json};

use crate::fixture::{Fixture, QUICK, stderr, stdout};

fn prompt_lengths(fixture: &Fixture) -> Vec<Value> {
    fixture
        .records("sample")
        .iter()
        .map(|sample| sample["trace"]["prompt_tokens"].clone())
        .collect()
}

#[test]
fn a_run_stores_samples_and_a_summary_that_stands_alone() {
    let fixture = Fixture::new();
    let run = fixture.run(&format!("run --model tiny.gguf {QUICK}")).success();
    assert!(stdout(&run).contains("synthetic"), "{}", stdout(&run));

    let [summary] = &fixture.records("summary")[..] else { panic!("not one summary") };
    let facts = json!({
        "schema": 1, "engine": "llamacpp", "backend": "cpu", "model": "tiny", "quant": "f16",
        "threads": 1, "context": 20, "status": "ok", "rounds": 3,
    });
    for (name, value) in facts.as_object().unwrap() {
        assert_eq!(&summary[name], value, "{name}");
    }
    for figure in ["decode_tps", "prefill_tps", "ttft_ms", "peak_rss_bytes", "load_ms"] {
        assert!(summary[figure].as_f64().unwrap() > 0.0, "{figure}");
    }

    let samples = fixture.records("sample");
    let answers: HashSet<_> = samples.iter().map(|sample| &sample["output_hash"]).collect();
    assert_eq!((samples.len(), answers.len()), (3, 1));
    assert_eq!(stdout(&fixture.run("report out.jsonl").success()), stdout(&run));
}

#[test]
fn the_runner_has_this_cpus_vector_kernels() {
    let fixture = Fixture::new();
    fixture.run(&format!("run --model tiny.gguf --rounds 1 {QUICK}")).success();
    let summary = &fixture.records("summary")[0];
    let has = |list: &Value, name: &str| list.as_array().unwrap().contains(&json!(name));
    let (cpu, kernels) = (&summary["device"]["cpu_features"], &summary["runner"]["kernels"]);
    assert!(has(kernels, "repack"), "{kernels}");
    for (feature, kernel) in [("avx2", "avx2"), ("avx512f", "avx512"), ("asimddp", "dotprod")] {
        assert_eq!(has(cpu, feature), has(kernels, kernel), "{cpu} against {kernels}");
    }
}

#[test]
fn prompt_lengths_are_exact_with_either_kind_of_tokenizer() {
    for tiny in [Tiny::Llama, Tiny::Phi3] {
        let fixture = Fixture::new();
        write_tiny_of(&fixture.path("own.gguf"), tiny, Quant::F16).unwrap();
        let run = "run --model own.gguf --threads 1 --rounds 1 --gen-tokens 2 --out out.jsonl";
        fixture.run(run).success();
        fixture.run(&format!("{run} --prompt-tokens 1,7,81,1025")).success();
        assert_eq!(prompt_lengths(&fixture), [64, 96, 128, 256, 512, 1, 7, 81, 1025]);
    }
}

#[test]
fn lists_make_a_matrix_whose_rounds_are_interleaved() {
    let fixture = Fixture::new();
    let lists = "--gen-tokens 2,3 --context 64,128,64 --threads 1 --prompt-tokens 8";
    fixture.run(&format!("run --model tiny.gguf --rounds 2 --out out.jsonl {lists}")).success();
    let rounds: Vec<_> = fixture.records("round").iter().map(|r| r["round"].clone()).collect();
    assert_eq!(rounds, [1, 1, 1, 1, 2, 2, 2, 2]);
    assert_eq!(fixture.records("summary").len(), 4);
}

#[test]
fn results_hold_no_prompt_text_and_no_path() {
    let fixture = Fixture::new();
    let utf16 = "\u{feff}my secret plan\r\n\r\nanother secret\r\n".encode_utf16();
    fixture.write("prompts.txt", utf16.flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let run = "run --model tiny.gguf --prompts prompts.txt --threads 1 --rounds 1 --out out.jsonl";
    fixture.run(run).success();
    assert_eq!(prompt_lengths(&fixture).len(), 2);
    let stored = fixture.read("out.jsonl");
    assert!(!stored.contains("secret") && !stored.contains(fixture.path("").to_str().unwrap()));
}

#[test]
fn without_out_each_run_gets_a_new_file_under_results() {
    let fixture = Fixture::new();
    for _ in 0..2 {
        fixture.run("run --model tiny.gguf --threads 1 --rounds 1 --prompt-tokens 8").success();
    }
    assert_eq!(fixture.path("results").read_dir().unwrap().count(), 2);
    let report = stdout(&fixture.run("report results --format json").success());
    assert_eq!(serde_json::from_str::<Vec<Value>>(&report).unwrap().len(), 2);
}

#[test]
fn more_threads_than_cores_is_a_warning() {
    let fixture = Fixture::new();
    fixture.run(&format!("run --model tiny.gguf --rounds 1 {QUICK}")).success();
    let threads = fixture.records("summary")[0]["device"]["cores"].as_u64().unwrap() + 1;
    let generate =
        format!("generate --model tiny.gguf --prompt a --gen-tokens 1 --threads {threads}");
    let message = stderr(&fixture.run(&generate).success());
    assert!(message.contains(&format!("warning: {threads} threads on")), "{message}");
}

#[test]
fn an_absent_backend_is_an_unsupported_row_with_no_figure() {
    let fixture = Fixture::new();
    fixture.run(&format!("run --model tiny.gguf --backend hexagon {QUICK}")).success();
    let summary = &fixture.records("summary")[0];
    assert_eq!(summary["status"], "unsupported");
    assert!(summary["reason"].as_str().unwrap().contains("no hexagon backend"));
    assert!(summary["decode_tps"].is_null());
}

#[test]
fn a_file_name_with_a_comma_and_quotes_is_one_model() {
    let fixture = Fixture::new();
    let name = "it's a \"módel\", $(v2).gguf";
    std::fs::rename(fixture.path("tiny.gguf"), fixture.path(name)).unwrap();
    fixture.pocketbench(&format!("run --rounds 1 {QUICK} --model")).arg(name).assert().success();
    assert_eq!(fixture.records("summary")[0]["model"], name.trim_end_matches(".gguf"));
}

#[test]
fn a_documents_tables_are_rewritten_and_checked() {
    let fixture = Fixture::new();
    fixture.run(&format!("run --model tiny.gguf --rounds 1 {QUICK}")).success();
    let stale = "Before\n<!-- pocketbench:table -->\nold\n<!-- /pocketbench:table -->\nAfter\n";
    fixture.write("doc.md", stale);

    fixture.run("report out.jsonl --update doc.md --check").code(1);
    assert_eq!(fixture.read("doc.md"), stale);
    fixture.run("report out.jsonl --update doc.md").success();
    let table = stdout(&fixture.run("report out.jsonl --format md").success());
    let document = fixture.read("doc.md");
    assert!(document.contains(table.trim()) && document.ends_with("-->\nAfter\n"), "{document}");
    fixture.run("report out.jsonl --update doc.md --check").success();
}
