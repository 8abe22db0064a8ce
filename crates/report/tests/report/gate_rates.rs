//! How often `--fail-over 5` fails on 20 cells of 5 rounds, whose decode and prefill are both gated.

use pocketbench_protocol::Row;
use pocketbench_report::compare;
use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::comparing::over;
use crate::intervals::jitter;
use crate::measured::{measured, run_of};

/// Enough that a rate of 4% has a standard error of 0.45 points.
const TRIALS: u32 = 2000;

/// `noise` gives a cell's standard deviations in the old and the new run, for each round as a whole.
/// The first cell's decode takes `slowdown` times as long in the new one.
fn failure_rate(slowdown: f64, noise: fn(&mut TestRng) -> [f64; 2]) -> f64 {
    let mut rng = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
    let matrix = |run| run_of(run, (0..20).map(|cell| measured(&format!("e{cell}"), &[20.0; 5])));
    let (mut old, mut new) = (matrix("old"), matrix("new"));
    for row in old.iter_mut().chain(&mut new) {
        // They aren't gated, and would only slow the test.
        (row.core.speed.ttft_ms, row.core.load_ms, row.core.peak_rss_bytes) = (None, None, None);
    }
    let mut failures = 0;
    for _ in 0..TRIALS {
        for (cell, (old, new)) in old.iter_mut().zip(&mut new).enumerate() {
            let [before, after] = noise(&mut rng);
            draw(old, 1.0, before, &mut rng);
            draw(new, if cell == 0 { slowdown } else { 1.0 }, after, &mut rng);
        }
        let found = compare(&old, &new, &over(5.0)).unwrap().failures;
        let sought = if slowdown > 1.0 { "on e0: decode regressed" } else { "" };
        failures += u32::from(found.iter().any(|failure| failure.contains(sought)));
    }
    let rate = f64::from(failures) / f64::from(TRIALS);
    println!("{failures} of {TRIALS} failed");
    rate
}

fn draw(row: &mut Row, slowdown: f64, sd: f64, rng: &mut TestRng) {
    for case in row.details.by_round.iter_mut().flat_map(|round| &mut round.cases) {
        case.decode_tps = Some(20.0 / slowdown * jitter(rng, sd));
        case.prefill_tps = Some(200.0 * jitter(rng, sd));
    }
}

/// From 0.5% to 20%, evenly in its logarithm.
fn any_noise(rng: &mut TestRng) -> f64 {
    0.005 * 40_f64.powf(f64::from(rng.next_u32()) / f64::from(u32::MAX))
}

#[test]
fn one_cells_slowdown_of_ten_percent_is_caught_nine_times_in_ten() {
    assert!(failure_rate(1.1, |_| [0.02; 2]) > 0.9);
}

#[test]
fn unchanged_runs_seldom_fail() {
    assert!(failure_rate(1.0, |_| [0.02; 2]) < 0.05);
}

#[test]
fn false_alarms_stay_rare_when_every_cell_and_run_has_its_own_noise() {
    assert!(failure_rate(1.0, |rng| [any_noise(rng), any_noise(rng)]) < 0.05);
}

#[test]
fn false_alarms_stay_rare_when_one_run_is_ten_times_as_noisy() {
    assert!(failure_rate(1.0, |_| [0.02, 0.2]) < 0.05);
}
