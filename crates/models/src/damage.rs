//! Bad input for property tests.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

/// The same cases on every run.
pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        cases,
        ..ProptestConfig::default()
    }
}

/// Mostly `valid` with a few bytes changed, added or removed, and otherwise noise.
pub fn bytes(valid: Vec<u8>) -> impl Strategy<Value = Vec<u8>> {
    let noise =
        |most| prop::collection::vec(prop_oneof![any::<u8>(), b' '..=b'~', Just(0xFF)], 0..most);
    let edits = prop::collection::vec((any::<Index>(), 0..4usize, noise(4), any::<bool>()), 1..3);
    let edited = edits.prop_map(move |edits| {
        let mut bytes = valid.clone();
        for (place, removed, added, in_place) in edits {
            let start = place.index(bytes.len() + 1);
            let end = start + if in_place { added.len() } else { removed };
            bytes.splice(start..end.min(bytes.len()), added);
        }
        bytes
    });
    prop_oneof![7 => edited, 1 => noise(64)]
}

pub fn text(valid: &str) -> impl Strategy<Value = String> + use<> {
    bytes(valid.into()).prop_map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

/// Mostly well-formed, with one value replaced by an extreme one or one of another type.
pub fn json(valid: &[u8]) -> impl Strategy<Value = Vec<u8>> + use<> {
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
    prop_oneof![3 => replaced, 1 => bytes(valid.into())]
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
