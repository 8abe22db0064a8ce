//! The memory that real engines need.

use assert_cmd::assert::OutputAssertExt;
use serde_json::Value;

use crate::fixture::{ENGINES, Fixture, QUICK, prepared, stdout};

const MIB: f64 = 1024.0 * 1024.0;
/// SmolLM2-135M's keys and values for one token, as half floats.
const CACHE_BYTES: f64 = 30.0 * 2.0 * 192.0 * 2.0;

/// On a copy that is written at once, as the page cache may then hold it in its largest folios.
fn summaries(options: &str) -> Vec<Value> {
    let fixture = Fixture::new();
    fixture.write("m.gguf", std::fs::read(prepared(&["smollm2-135m:q4_0"])).unwrap());
    let usual =
        "--model m.gguf --no-check --rounds 1 --throttle-repeats 0 --threads 1 --gen-tokens 4";
    fixture.pocketbench(&format!("run {usual} --out out.jsonl {options}")).assert().success();
    let mut summaries = fixture.records("summary");
    summaries.sort_by_key(|summary| summary["cell"].as_u64());
    summaries
}

fn mib(summary: &Value, field: &str) -> f64 {
    summary[field].as_f64().unwrap() / MIB
}

#[test]
fn weights_that_were_mapped_and_then_repacked_count_once() {
    let [mapped, read] = &summaries("--prompt-tokens 16 --mmap on,off")[..] else { panic!() };
    let (with, without) = (mib(mapped, "working_set_bytes"), mib(read, "working_set_bytes"));
    assert!((with / without - 1.0).abs() < 0.1, "{with} and {without}");
    assert!((without / mib(read, "peak_rss_bytes") - 1.0).abs() < 0.1, "{read}");
}

fn a_longer_context_costs_its_cache(engine: &str) {
    let options = format!("--engine {engine} --prompt-tokens 16 --context 20,532");
    let [short, long] = &summaries(&options)[..] else { panic!() };
    let growth = mib(long, "working_set_bytes") - mib(short, "working_set_bytes");
    // Two processes never hold quite the same, and mistral.rs grows by little but its cache.
    let error = if engine == "mistralrs" { 0.01 * mib(short, "working_set_bytes") } else { 0.0 };
    assert!(growth > 512.0 * CACHE_BYTES / MIB - error, "{engine} grew by {growth} MiB");
}

#[test]
fn a_cache_that_grows_as_it_fills_is_counted_full() {
    a_longer_context_costs_its_cache("candle");
}

#[test]
#[ignore = "slow: run by scripts/test.sh --full"]
fn the_copies_in_a_prefix_cache_are_counted() {
    let options = "--engine mistralrs --prompt-tokens 16 --context 512 --depth 0,480";
    let [plain, cached] = &summaries(options)[..] else { panic!() };
    let growth = mib(cached, "working_set_bytes") - mib(plain, "working_set_bytes");
    assert!(growth > 480.0 * CACHE_BYTES / MIB, "it grew by {growth} MiB");
}

#[test]
#[ignore = "slow: run by scripts/test.sh --full"]
fn memory_does_not_grow_with_the_number_of_cached_cases() {
    let options = "--engine mistralrs --depth 64 --prompt-tokens 2,3,4,5,6,7,8,9";
    let [summary] = &summaries(options)[..] else { panic!() };
    assert!(mib(summary, "anon_bytes") < 1.1 * mib(summary, "working_set_bytes"), "{summary}");
}

#[test]
#[ignore = "slow: run by scripts/test.sh --full"]
fn every_engine_is_charged_for_its_context() {
    ENGINES.into_iter().for_each(a_longer_context_costs_its_cache);
}

#[test]
fn what_was_measured_while_pages_were_evicted_is_not_kept_and_meets_no_limit() {
    let fixture = Fixture::new();
    let runner = r#"echo '{"type":"hello","protocol":1,"fills_context":true,"engine":{"name":"toy","version":"0","backends":["cpu"],"formats":["gguf"]}}'
while read -r job; do case $job in
    *'"load"'*) echo '{"type":"loaded","load_ns":5,"placement":{"backend":"cpu"}}' ;;
    *'"score"'*) echo '{"type":"error","kind":"unsupported","message":"no logits"}' ;;
    *fill_context*) echo '{"type":"context_filled","peak_held_bytes":7,"filling_held_bytes":7,"halfway_held_bytes":7,"mapped_bytes":2,"evicted":'$(cat evicted)'}' ;;
    *) echo '{"type":"generated","output_ids":[1,2,3,4],"memory":{"peak_rss_bytes":9},"trace":{"prompt_tokens":16,"prefill_ns":10,"token_ns":[10,20,30,40]}}' ;;
esac; done"#;
    fixture.add_runner("toy", runner);
    let advice = |evicted: &str| {
        fixture.write("evicted", evicted);
        fixture.run(&format!("run --engine toy --model tiny.gguf {QUICK}")).success();
        fixture.run("report out.jsonl --max-rss 1GB")
    };
    let said = stdout(&advice("true").code(1));
    assert!(
        said.contains("working set was not measured (the device's memory didn't hold"),
        "{said}"
    );
    assert!(stdout(&fixture.run("report out.jsonl")).contains("low memory: toy: the device's"));
    advice("false").success();
    assert!(fixture.read("out.jsonl").contains(r#""working_set_bytes":9"#));
}
