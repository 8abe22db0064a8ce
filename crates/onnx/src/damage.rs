//! Bad input for property tests.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

/// The same cases on every run.
pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        cases,
        ..ProptestConfig::default()
    }
}

/// Mostly `valid` with a few bytes changed, and otherwise noise.
pub fn bytes(valid: Vec<u8>) -> impl Strategy<Value = Vec<u8>> {
    let edits =
        prop::collection::vec((any::<Index>(), prop_oneof![any::<u8>(), b' '..=b'~']), 1..3);
    let edited = edits.prop_map(move |edits| {
        let mut bytes = valid.clone();
        for (place, byte) in edits {
            *place.get_mut(&mut bytes) = byte;
        }
        bytes
    });
    prop_oneof![7 => edited, 1 => any::<Vec<u8>>()]
}
