//! What `--fail-over 5` says of simulated runs in which every gated figure is noisy.

use pocketbench_protocol::Bytes;
use pocketbench_report::{GateVerdict, compare};
use pocketbench_results::{Results, Summary};
use pocketbench_testkit::jitter;
use pocketbench_testkit::rows::{measured, run_of, with};
use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::comparing::over;

/// Enough that a rate of 3% has a standard error of 0.55 points.
const TRIALS: u32 = 1000;
/// Standard deviations: of a round's load, and of a cell's working set.
const LOAD_NOISE: f64 = 0.15;
const MEMORY_NOISE: f64 = 0.01;

/// Gives a cell's standard deviations in the old and the new run, for each round as a whole.
type Noise = fn(&mut TestRng) -> [f64; 2];

/// Shares of the trials.
#[derive(Debug)]
struct Rates {
    regressed: f64,
    too_noisy: f64,
    passed: f64,
}

/// Each cell has two cases. The first cell's decode takes `slowdown` times as long in the new run.
fn rates((cells, rounds): (usize, usize), slowdown: f64, noise: Noise) -> Rates {
    let mut rng = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
    let [mut old, mut new] = ["old", "new"].map(|run| Results {
        rows: run_of(run, (0..cells).map(|cell| two_cases(&format!("e{cell}"), rounds))),
        ..Results::default()
    });
    let trial = |_| {
        for (cell, (old, new)) in old.rows.iter_mut().zip(&mut new.rows).enumerate() {
            let [before, after] = noise(&mut rng);
            draw(old, 1.0, before, &mut rng);
            draw(new, if cell == 0 { slowdown } else { 1.0 }, after, &mut rng);
        }
        compare(&old, &new, &over(5.0)).unwrap().verdict.unwrap()
    };
    let verdicts: Vec<_> = (0..TRIALS).map(trial).collect();
    let [regressed, too_noisy, passed] =
        [GateVerdict::Regressed, GateVerdict::TooNoisy, GateVerdict::Passed].map(|sought| {
            verdicts.iter().filter(|verdict| **verdict == sought).count() as f64 / f64::from(TRIALS)
        });
    let rates = Rates { regressed, too_noisy, passed };
    println!("{cells} cells, {rounds} rounds, {slowdown} times as long: {rates:?}");
    rates
}

fn two_cases(engine: &str, rounds: usize) -> Summary {
    with(measured(engine, &vec![20.0; rounds]), |row| {
        let mut case = row.cases[0].clone();
        case.case.name = "b".into();
        row.cell.workload.push(case.case.clone());
        row.cases.push(case);
        row.load_ms = Some(2000.0);
        for round in &mut row.by_round {
            round.cases.push(round.cases[0].clone());
            round.cases[1].name = "b".into();
        }
    })
}

/// TTFT gets noise of its own, which is the harder test: it really follows prefill.
fn draw(row: &mut Summary, slowdown: f64, sd: f64, rng: &mut TestRng) {
    row.cell.working_set_bytes = Some(Bytes((1e9 * jitter(rng, MEMORY_NOISE)) as u64));
    for round in &mut row.by_round {
        round.load_ms = Some(2000.0 * jitter(rng, LOAD_NOISE));
        for case in &mut round.cases {
            // The mean of two cases then has the noise of a round.
            let mut noisy = |figure: f64| Some(figure * jitter(rng, sd * 2_f64.sqrt()));
            (case.decode_tps, case.prefill_tps) = (noisy(20.0 / slowdown), noisy(200.0));
            case.ttft_ms = noisy(500.0);
        }
    }
}

/// From 0.5% to 20%, evenly in its logarithm.
fn any_noise(rng: &mut TestRng) -> f64 {
    0.005 * 40_f64.powf(f64::from(rng.next_u32()) / f64::from(u32::MAX))
}

#[test]
fn an_unchanged_quiet_run_passes() {
    assert!(rates((1, 3), 1.0, |_| [0.01; 2]).passed > 0.93);
    assert!(rates((4, 5), 1.0, |_| [0.02; 2]).passed > 0.95);
}

#[test]
fn a_slowdown_of_twice_the_limit_seldom_passes() {
    let quiet = rates((4, 5), 1.1, |_| [0.02; 2]);
    assert!(quiet.regressed > 0.9 && quiet.passed < 0.025);
    assert!(rates((1, 3), 1.1, |_| [0.02; 2]).passed < 0.025);
    assert!(rates((4, 5), 1.1, |_| [0.08; 2]).passed < 0.025);
}

#[test]
fn an_unchanged_noisy_run_is_too_noisy_and_seldom_a_regression() {
    for size in [(1, 3), (4, 5), (20, 3)] {
        let noisy = rates(size, 1.0, |_| [0.08; 2]);
        assert!(noisy.regressed < 0.05 && noisy.too_noisy > 0.9);
    }
}

#[test]
fn enough_rounds_let_a_noisy_run_pass_or_fail() {
    let unchanged = rates((4, 35), 1.0, |_| [0.08; 2]);
    assert!(unchanged.regressed < 0.05 && unchanged.passed > 0.9);
    assert!(rates((4, 35), 1.1, |_| [0.08; 2]).regressed > 0.9);
}

#[test]
fn false_alarms_stay_rare_when_every_cell_and_run_has_its_own_noise() {
    for size in [(4, 3), (4, 5)] {
        assert!(rates(size, 1.0, |rng| [any_noise(rng), any_noise(rng)]).regressed < 0.05);
    }
}

#[test]
fn false_alarms_stay_rare_when_one_run_is_ten_times_as_noisy() {
    for size in [(4, 3), (4, 5)] {
        assert!(rates(size, 1.0, |_| [0.02, 0.2]).regressed < 0.05);
    }
}
