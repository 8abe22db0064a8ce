use anyhow::Result;
use pocketbench_protocol::TokenId;

/// Values compared side by side: enough for the compiler to fill any CPU's vector registers.
const LANES: usize = 32;
/// Only the winning block is searched one value at a time.
const BLOCK: usize = 16 * LANES;

/// The index of the first largest logit, ignoring NaNs; `None` if none is above minus infinity.
///
/// This runs inside the timed span, so it makes one pass that the compiler can vectorise.
pub fn argmax(logits: &[f32]) -> Option<usize> {
    let mut best = f32::NEG_INFINITY;
    let mut winner = None;
    for (index, block) in logits.chunks(BLOCK).enumerate() {
        let largest = largest(block);
        if largest > best {
            best = largest;
            winner = Some((index, block));
        }
    }
    let (index, block) = winner?;
    Some(index * BLOCK + block.iter().position(|&logit| logit == best)?)
}

/// For untimed steps. `None` if any logit is broken; minus infinity is how some models forbid a token.
pub(crate) fn best_of(logits: &[f32]) -> Result<Option<TokenId>> {
    let broken = logits.iter().any(|&logit| logit.is_nan() || logit == f32::INFINITY);
    Ok(argmax(logits).filter(|_| !broken).map(TokenId::try_from).transpose()?)
}

fn largest(block: &[f32]) -> f32 {
    // Unlike `f32::max`, this is a single instruction on x86.
    let larger = |best: f32, value: f32| if value > best { value } else { best };
    let (rows, rest) = block.as_chunks::<LANES>();
    let mut lanes = [f32::NEG_INFINITY; LANES];
    for row in rows {
        for (lane, &value) in lanes.iter_mut().zip(row) {
            *lane = larger(*lane, value);
        }
    }
    lanes.iter().chain(rest).copied().fold(f32::NEG_INFINITY, larger)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn logits_with_no_usable_value_have_no_winner() {
        assert_eq!(argmax(&[]), None);
        assert_eq!(argmax(&[f32::NAN, f32::NEG_INFINITY]), None);
    }

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn the_first_largest_logit_wins_whatever_the_length(
            logits in prop::collection::vec(
                prop_oneof![20 => (-900..900).prop_map(|n| n as f32), 1 => Just(f32::NAN)],
                1..4 * BLOCK,
            )
        ) {
            let top = logits.iter().copied().fold(f32::NAN, f32::max);
            prop_assert_eq!(argmax(&logits), logits.iter().position(|&logit| logit == top));
        }
    }
}
