use pocketbench_protocol::Nanos;
use pocketbench_results::stats::{Ratio, paired_ratio};
use pocketbench_testkit::records::*;
use pocketbench_testkit::{coverage, jitter};

#[test]
fn a_paired_ratio_is_the_geometric_mean_with_a_t_interval() {
    let ratio = paired_ratio(&[(3.0, 3.0), (10.0, 5.0), (28.0, 7.0)]).unwrap();
    assert_near(Some(ratio.estimate), 2.0);
    let (low, high) = ratio.interval.unwrap();
    assert_near(Some((2.0 / low).ln()), 1.721873);
    assert_near(Some((high / 2.0).ln()), 1.721873);
}

#[test]
fn one_pair_has_no_interval_and_unusable_pairs_have_no_ratio() {
    assert_eq!(paired_ratio(&[(5.0, 5.0)]), Some(Ratio { estimate: 1.0, interval: None }));
    assert_eq!(paired_ratio(&[]), None);
    for bad in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert_eq!(paired_ratio(&[(1.0, 2.0), (1.0, bad)]), None);
    }
}

#[test]
fn paired_intervals_cover_the_true_ratio_95_times_in_100() {
    for count in [2, 3, 10, 60] {
        let covered = coverage(|rng| {
            let pair = |_| {
                let drift = jitter(rng, 0.3);
                (97.0 * drift * jitter(rng, 0.1), 100.0 * drift * jitter(rng, 0.1))
            };
            let pairs: Vec<_> = (0..count).map(pair).collect();
            let (low, high) = paired_ratio(&pairs).unwrap().interval.unwrap();
            (low..=high).contains(&0.97)
        });
        assert!((0.935..0.965).contains(&covered), "{count} pairs: {covered}");
    }
}

#[test]
fn noise_around_the_median_covers_the_true_speed_about_95_times_in_100() {
    for count in [2, 3, 5] {
        let covered = coverage(|rng| {
            let mut samples = Vec::new();
            for round in 1..=count {
                // Shared by a round's cases, which is why they can't count as independent.
                let process = jitter(rng, 0.1);
                for (case, tokens, seconds) in [("a", 100, 0.1), ("b", 200, 0.2)] {
                    let mut trace = trace(tokens, 1, 1);
                    trace.prefill_ns = Nanos((seconds * 1e9 * process * jitter(rng, 0.03)) as u64);
                    samples.push(sample(round, case, trace, 1));
                }
            }
            let summary = summarize(&cell(), &[], &samples, None);
            let error = (summary.speed.prefill_tps.unwrap() / 1000.0).ln();
            error.abs() <= summary.noise.prefill_tps.unwrap()
        });
        assert!((0.93..0.97).contains(&covered), "{count} rounds: {covered}");
    }
}
