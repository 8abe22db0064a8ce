//! How much of every prompt a server takes from its cache: the opening of its template.
//!
//! A server that doesn't say is timed. Each token that it really reads adds the same time, so the
//! time of a short prompt shows how many of its tokens were read.

use std::time::Duration;

/// Other work can only add time, so the quickest of this many tries counts.
pub(super) const TRIES: usize = 5;
/// If the long prompt takes less than this many times as long, a cached template saves under 5%.
const FLAT: f64 = 1.2;
/// A cache that answers a repeated prompt does so in far less than this share of the time which its
/// further tokens took.
const REPEAT_SHARE: f64 = 0.5;
/// Fewer cached tokens than this can't be told from the error of timing.
const LEAST_TOKENS: f64 = 2.5;
/// With no other sign of a cache, it must explain this much of the short prompt: two runs on a
/// shared machine differ by 14%.
const LEAST_SHARE: f64 = 0.25;
/// Of a prompt's length. It is the gate's usual limit.
const MOST_DOUBT: f64 = 0.05;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Opening {
    pub(super) tokens: u32,
    /// How far the count moves if the next quickest tries are believed.
    doubt: f64,
}

/// Tries of one length, by the server's count, and each one's wait for its first token.
#[derive(Default)]
pub(super) struct Tries {
    pub(super) tokens: u32,
    pub(super) waits: Vec<Duration>,
}

impl Tries {
    /// In seconds, from the quickest.
    fn ranked(&self, rank: usize) -> Option<f64> {
        let mut waits = self.waits.clone();
        waits.sort_unstable();
        waits.get(rank).map(Duration::as_secs_f64)
    }

    /// Then a cache would change no figure.
    pub(super) fn is_as_quick_as(&self, short: &Self) -> bool {
        self.tokens <= short.tokens || self.ranked(0) < short.ranked(0).map(|wait| FLAT * wait)
    }
}

impl Opening {
    pub(super) fn told(tokens: u32) -> Self {
        Self { tokens, doubt: 0.0 }
    }

    /// `short` and `long` were new each time, and `short` had `words` of our own. `repeated` had been
    /// sent before.
    pub(super) fn timed([short, long, repeated]: [&Tries; 3], words: u32) -> Self {
        let tokens = f64::from(short.tokens);
        let estimate = |rank| {
            let (wait, again) = (short.ranked(rank)?, repeated.ranked(rank)?);
            let further = long.ranked(rank)? - wait;
            let per_token = further / f64::from(long.tokens.saturating_sub(short.tokens));
            let (read, least) = if again < wait + REPEAT_SHARE * further {
                // A repeat costs what every request does, and its last token.
                ((wait - again) / per_token + 1.0, LEAST_TOKENS)
            } else {
                (wait / per_token, LEAST_TOKENS.max(LEAST_SHARE * tokens))
            };
            let cached = tokens - read.max(f64::from(words));
            (per_token > 0.0).then_some(if cached < least { 0.0 } else { cached })
        };
        let best = estimate(0).unwrap_or(0.0);
        let doubt = estimate(1).map_or(tokens, |next| (next - best).abs());
        Self { tokens: best.round() as u32, doubt }
    }

    /// Whether a rate can be given for a prompt of which so many tokens were read.
    pub(super) fn is_known_for(&self, read: u32) -> bool {
        self.doubt <= LEAST_TOKENS.max(MOST_DOUBT * f64::from(read))
    }
}

#[cfg(test)]
mod tests {
    use pocketbench_testkit::seeded;
    use proptest::prelude::*;

    use super::*;

    /// Of a server that takes `fixed` tokens' time for any request, and 5 ms a token.
    fn tries(tokens: u32, read: u32, fixed: u32) -> Tries {
        Tries { tokens, waits: vec![Duration::from_millis(5) * (read + fixed); TRIES] }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_cached_opening_is_counted_whatever_a_request_costs(
            cached in 3..200_u32, fixed in 0..300_u32,
        ) {
            let [short, long] = [16, 112].map(|read| tries(cached + read, read, fixed));
            let found = Opening::timed([&short, &long, &tries(cached + 112, 1, fixed)], 4);
            prop_assert_eq!(found.tokens, cached);
            prop_assert!(found.is_known_for(16));
        }

        #[test]
        fn a_server_with_no_cache_has_none_found(template in 0..200_u32, fixed in 0..300_u32) {
            let [short, long] = [16, 112].map(|own| tries(template + own, template + own, fixed));
            prop_assert_eq!(Opening::timed([&short, &long, &long], 4), Opening::told(0));
        }
    }

    #[test]
    fn a_server_that_keeps_only_its_template_is_found_too() {
        let [short, long] = [16, 112].map(|read| tries(30 + read, read, 0));
        assert_eq!(Opening::timed([&short, &long, &long], 4).tokens, 30);
    }

    #[test]
    fn a_count_that_one_lucky_try_gave_serves_only_long_prompts() {
        let [mut short, long] = [26, 122].map(|read| tries(20 + read, read, 0));
        short.waits[2] = Duration::from_millis(80);
        let found = Opening::timed([&short, &long, &tries(142, 1, 0)], 4);
        assert_eq!([64, 512].map(|read| found.is_known_for(read)), [false, true]);
    }
}
