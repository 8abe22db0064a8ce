use serde_json::{Value, json};

use super::number;
use crate::fixture::{ENGINES, Fixture, stdout};

#[test]
fn the_sustained_suite_runs_on_every_engine() {
    let fixture = Fixture::new();
    fixture
        .run("run --suite sustained --model tiny.gguf --threads 1 --rounds 1 --out out.jsonl")
        .success();
    for engine in ENGINES {
        let summary = fixture.summary_of(engine);
        let gaps = ["p50_ms", "p90_ms", "p99_ms"].map(|name| number(&summary["latency"][name]));
        assert!(gaps[0] > 0.0 && gaps.is_sorted(), "{gaps:?}");
        assert!(summary["per_token"][0]["windows"].as_array().unwrap().len() >= 10);
    }
    let count = |trace: &Value| {
        (trace["prompt_tokens"].clone(), trace["token_ns"].as_array().unwrap().len())
    };
    for sample in fixture.records("sample") {
        assert_eq!(
            [count(&sample["trace"]), count(&sample["control"])],
            [(json!(81), 1000), (json!(81), 64)]
        );
    }
}

/// The slowdown of an engine whose tokens take 10 ms at first and `late` ms from the 129th on, and
/// `control` ms in a short case after a long one.
fn slowdown(late: u64, control: u64) -> (Value, String) {
    let fixture = Fixture::new();
    let answer = |tokens: usize, gap: &dyn Fn(usize) -> u64| {
        let times = (0..tokens).scan(0, |time, token| {
            Some(*time + gap(token) * 1_000_000).inspect(|next| *time = *next)
        });
        let trace =
            json!({ "prompt_tokens": 16, "prefill_ns": 1, "token_ns": times.collect::<Vec<_>>() });
        json!({ "type": "generated", "output_ids": vec![1; tokens], "trace": trace })
    };
    let answers = [
        json!({ "type": "loaded", "load_ns": 5, "placement": { "backend": "cpu" } }),
        answer(4, &|_| 10),
        answer(256, &|token| if token < 128 { 10 } else { late }),
        answer(64, &|_| control),
    ];
    fixture.add_engine(
        "toy",
        &answers.map(|answer| format!("read -r job || exit\necho '{answer}'\n")).concat(),
    );
    let options =
        "--model tiny.gguf --no-check --prompt-tokens 16 --gen-tokens 256 --out out.jsonl";
    let table = stdout(&fixture.run(&format!("run --engine toy --threads 1 {options}")).success());
    (fixture.summary_of("toy")["per_token"][0]["slowdown"].clone(), table)
}

#[test]
fn the_control_tells_a_longer_context_from_a_slower_device() {
    for (late, control, verdict) in
        [(10, 10, "steady"), (20, 10, "context"), (20, 20, "heat"), (40, 20, "both")]
    {
        let (slowdown, table) = slowdown(late, control);
        assert_eq!(slowdown["verdict"], verdict, "{slowdown}");
        assert!(table.contains("p99") && table.contains("context"), "{table}");
    }
}
