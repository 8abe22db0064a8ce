//! Crossings that can be worked out by hand.

use pocketbench_tune::{CaseRates, Crossing, Figures};

/// Candidate 0 against route 1, as (prefill, decode) rates, with 100 decode steps.
fn crossing(first: (f64, f64), second: (f64, f64), lengths: &[u32]) -> Crossing {
    let figures = |(prefill_tps, decode_tps)| {
        let case =
            |&prompt_tokens| CaseRates { prompt_tokens, gen_tokens: 101, prefill_tps, decode_tps };
        Figures {
            cases: lengths.iter().map(case).collect(),
            joules_per_token: None,
            shortfall: None,
            spoilt: false,
        }
    };
    match Crossing::of((0, &figures(first)), (1, &figures(second))).unwrap() {
        Crossing::Between { prompt_tokens: n } => Crossing::Between { prompt_tokens: n.round() },
        Crossing::Outside { prompt_tokens: n } => Crossing::Outside { prompt_tokens: n.round() },
        other => other,
    }
}

#[test]
fn a_crossing_says_whether_it_lies_among_the_measured_lengths() {
    // 5 s more for the output, and 10 ms less for each token of the prompt.
    let at = |lengths| crossing((100.0, 10.0), (50.0, 20.0), lengths);
    assert_eq!(at(&[1024, 64, 256]), Crossing::Between { prompt_tokens: 500.0 });
    for lengths in [&[64, 256][..], &[64], &[1024, 2048]] {
        assert_eq!(at(lengths), Crossing::Outside { prompt_tokens: 500.0 });
    }
}

#[test]
fn a_route_that_is_ahead_in_both_phases_is_never_crossed() {
    assert_eq!(crossing((100.0, 21.0), (50.0, 20.0), &[64, 256]), Crossing::Never { quicker: 0 });
    assert_eq!(crossing((50.0, 10.0), (50.0, 20.0), &[64, 256]), Crossing::Never { quicker: 1 });
}
