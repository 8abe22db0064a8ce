//! The memory that real engines need.

use assert_cmd::assert::OutputAssertExt;
use serde_json::Value;

use crate::fixture::{ENGINES, Fixture, prepared};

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
    assert!(growth > 512.0 * CACHE_BYTES / MIB, "{engine} grew by {growth} MiB");
}

#[test]
fn a_cache_that_grows_as_it_fills_is_counted_full() {
    a_longer_context_costs_its_cache("candle");
}

#[test]
#[ignore = "slow: run by scripts/test.sh --full"]
fn every_engine_is_charged_for_its_context() {
    ENGINES.into_iter().for_each(a_longer_context_costs_its_cache);
}
