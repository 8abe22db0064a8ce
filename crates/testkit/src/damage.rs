//! Inputs for the parsers' tests.

use std::ops::Range;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

/// With fewer cases, for a test whose cases are slow.
pub fn seeded_cases(cases: u32) -> Config {
    Config { cases, ..seeded() }
}

/// The same cases on every run.
pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// What a parser's arithmetic, slicing and splitting are likeliest to trip on, between bars.
const HAZARDS: &str = "|0|-1|255|2147483648|-2147483648|4294967295|18446744073709551615|1e999|NaN|\
    0-8191|é|\u{2003}|\0|\u{1b}[2J|\n|\r\n|\t| |\n@@ |:|,|-|=|/|../|%|\"|[|]|{|}";

/// Any bytes, or `valid` with a few of its parts changed, repeated or lost.
pub fn damaged_bytes(valid: Vec<u8>) -> impl Strategy<Value = Vec<u8>> {
    let hazard = select(Vec::from_iter(HAZARDS.split('|')));
    let edit = (any::<Index>(), 0..6, 1..12_usize, any::<u8>(), hazard);
    let edited = prop::collection::vec(edit, 1..5).prop_map(move |edits| {
        let mut bytes = valid.clone();
        for (place, kind, length, byte, hazard) in edits {
            let start = place.index(bytes.len() + 1);
            let span = start..bytes.len().min(start + length);
            let (span, new) = match kind {
                0 => (span.clone(), vec![byte; span.len()]),
                1 => (span.clone(), bytes[span].repeat(9)),
                2 => (span, hazard.into()),
                3 if length == 1 => (start..bytes.len(), Vec::new()),
                _ => (next_number(&bytes, start), hazard.into()),
            };
            bytes.splice(span, new);
        }
        bytes
    });
    prop_oneof![1 => prop::collection::vec(any::<u8>(), 0..200), 7 => edited]
}

/// [`damaged_bytes`], decoded as a program's output is.
pub fn damaged(valid: &str) -> impl Strategy<Value = String> + use<> {
    damaged_bytes(valid.into()).prop_map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

fn next_number(bytes: &[u8], from: usize) -> Range<usize> {
    let start = from + bytes[from..].iter().take_while(|byte| !byte.is_ascii_digit()).count();
    start..start + bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count()
}

/// Mostly well-formed, with one value replaced by an extreme one or one of another type.
pub fn damaged_json(valid: &[u8]) -> impl Strategy<Value = Vec<u8>> + use<> {
    let original: Value = serde_json::from_slice(valid).unwrap();
    let odd = json!([
        null,
        true,
        -1,
        0,
        1,
        3,
        65_535,
        1 << 30,
        u32::MAX,
        u64::MAX,
        1e300,
        "",
        "é\n",
        [],
        {}
    ]);
    let replaced = (select(pointers(&original)), select(odd.as_array().unwrap().clone()));
    let replaced = replaced.prop_map(move |(pointer, value)| {
        let mut json = original.clone();
        *json.pointer_mut(&pointer).unwrap() = value;
        json.to_string().into_bytes()
    });
    prop_oneof![3 => replaced, 1 => damaged_bytes(valid.into())]
}

/// To `value` and to all that it holds.
fn pointers(value: &Value) -> Vec<String> {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(map) => map.iter().map(|(key, item)| (key.clone(), item)).collect(),
        Value::Array(items) => (0..).map(|index: u32| index.to_string()).zip(items).collect(),
        _ => Vec::new(),
    };
    let inner = children.into_iter().flat_map(|(key, child)| {
        pointers(child).into_iter().map(move |rest| format!("/{key}{rest}"))
    });
    inner.chain([String::new()]).collect()
}
