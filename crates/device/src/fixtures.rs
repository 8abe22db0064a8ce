//! Inputs for the parsers' tests.

use std::fs;
use std::ops::Range;
use std::path::Path;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

pub(crate) fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// What a parser's arithmetic, slicing and splitting are likeliest to trip on, between bars.
const HAZARDS: &str = "|0|-1|255|2147483648|-2147483648|4294967295|18446744073709551615|1e999|NaN|\
    0-8191|é|\u{2003}|\0|\u{1b}[2J|\n|\r\n|\t| |\n@@ |:|,|-|=|/|../|%|\"|[|]|{|}";

/// Any bytes, or `valid` with a few of its parts changed, repeated or lost.
pub(crate) fn damaged_bytes(valid: Vec<u8>) -> impl Strategy<Value = Vec<u8>> {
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
pub(crate) fn damaged(valid: &str) -> impl Strategy<Value = String> + use<> {
    damaged_bytes(valid.into()).prop_map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

fn next_number(bytes: &[u8], from: usize) -> Range<usize> {
    let start = from + bytes[from..].iter().take_while(|byte| !byte.is_ascii_digit()).count();
    start..start + bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count()
}

/// (name, text) of real devices' output, where a collection of it lies beside the checkout.
pub(crate) fn captures(kind: &str) -> Vec<(String, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/captures").join(kind);
    let read = |path: &Path| {
        (path.file_stem().unwrap().to_str().unwrap().into(), fs::read_to_string(path).unwrap())
    };
    crate::lookup::files_in(&folder).unwrap_or_default().iter().map(|path| read(path)).collect()
}
