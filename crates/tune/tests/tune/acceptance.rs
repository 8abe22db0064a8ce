//! How often the search finds the best of 48 routes, and how soon.

use std::collections::BTreeSet;
use std::ops::Range;

use fastrand::Rng;
use pocketbench_tune::{Finding, Goal};

use crate::device::{Device, NO_BUDGET};
use crate::landscape::{DEFAULT, Kind, Landscape};

const NOISE: f64 = 0.03;
const DRIFT: f64 = 0.10;
const THIRD: f64 = 1.0 / 3.0;

struct Trial {
    landscape: Landscape,
    finding: Finding,
    /// Of the exhaustive search's time.
    share: f64,
}

/// `budget` is a share of the exhaustive search's time.
fn trial(kind: Kind, noise: f64, budget: Option<f64>, seed: u64) -> Trial {
    let tune = |drift: f64| {
        let mut rng = Rng::with_seed(seed);
        let mut device = Device::new(Landscape::draw(kind, &mut rng), noise, rng.u64(..));
        device.drift = if rng.bool() { drift } else { -drift };
        let mut search = device.search(DEFAULT, Goal::Decode);
        let budget = budget.map_or(NO_BUDGET, |share| share * device.exhaustive_seconds());
        device.tune(&mut search, budget);
        (device, search.finding())
    };
    // A rehearsal tells how long the search is, so that the whole drift falls within it.
    let (device, finding) = tune(DRIFT / tune(0.0).0.now);
    Trial { share: device.now / device.exhaustive_seconds(), landscape: device.landscape, finding }
}

fn trials(kind: Kind, noise: f64, budget: Option<f64>, seeds: Range<u64>) -> Vec<Trial> {
    let trials: Vec<_> = seeds.map(|seed| trial(kind, noise, budget, seed)).collect();
    for Trial { finding, landscape, .. } in &trials {
        let bests = finding.prefill.iter().chain(&finding.decode).map(|best| best.route);
        let mut named = bests.chain([finding.winner.unwrap()]);
        assert!(named.all(|route| !landscape.truths[route].wrong));
    }
    trials
}

impl Trial {
    fn is_right(&self) -> bool {
        self.finding.winner == Some(self.landscape.ranking()[0])
    }

    fn interval_holds(&self) -> bool {
        self.finding.comparison.as_ref().is_some_and(|comparison| {
            let speed = |route: usize| self.landscape.truths[route].decode_tps;
            let truth = speed(comparison.challenger) / speed(comparison.baseline);
            comparison.ratio.interval.is_some_and(|(low, high)| (low..=high).contains(&truth))
        })
    }

    fn prefill_is_near_the_best(&self) -> bool {
        let speed = |route: usize| self.landscape.truths[route].prefill_tps;
        let best = self.landscape.ranking().into_iter().map(speed).fold(0.0, f64::max);
        self.finding.prefill.as_ref().is_some_and(|fastest| speed(fastest.route) * 1.1 >= best)
    }
}

fn count(trials: &[Trial], test: impl Fn(&Trial) -> bool) -> usize {
    trials.iter().filter(|trial| test(trial)).count()
}

#[test]
fn the_landscapes_are_as_stated_and_their_best_routes_lie_all_over() {
    let mut bests = BTreeSet::new();
    for seed in 0..100 {
        let landscape = Landscape::draw(Kind::Phone, &mut Rng::with_seed(seed));
        let (truths, ranking) = (&landscape.truths, landscape.ranking());
        let fastest = truths.iter().max_by(|a, b| a.decode_tps.total_cmp(&b.decode_tps));
        assert!(truths.len() == 48 && fastest.unwrap().wrong);
        assert!(
            (truths[ranking[0]].decode_tps / truths[ranking[1]].decode_tps - 1.05).abs() < 1e-9
        );
        bests.insert(ranking[0]);
    }
    assert!(bests.len() >= 24, "{bests:?}");
}

#[test]
fn with_no_budget_every_route_is_tried_and_the_best_correct_one_is_picked() {
    let trials = trials(Kind::Phone, NOISE, None, 0..100);
    let passes = count(&trials, |trial| trial.is_right() && trial.share < 1.0);
    assert!(passes >= 95, "{passes}");
    assert!(trials.iter().all(|trial| trial.finding.settled));
    assert!(trials.iter().flat_map(|trial| &trial.finding.fates).all(|fate| !fate.is_open()));
    assert!(count(&trials, Trial::interval_holds) >= 90);
}

#[test]
fn held_to_a_third_of_the_time_it_always_keeps_to_that_and_mostly_picks_the_best() {
    let trials = trials(Kind::Phone, NOISE, Some(THIRD), 0..100);
    assert!(count(&trials, Trial::is_right) >= 85);
    assert!(trials.iter().all(|trial| trial.share < THIRD && trial.finding.comparison.is_some()));
}

#[test]
fn a_lone_fast_route_among_slow_neighbours_is_found() {
    for kind in [Kind::Shuffled, Kind::Needle] {
        assert!(count(&trials(kind, NOISE, None, 0..100), Trial::is_right) >= 95, "{kind:?}");
    }
}

#[test]
#[ignore = "takes minutes; it prints the table in docs/tuning.md"]
fn a_survey_of_other_seeds_and_harder_landscapes_does_as_well() {
    let phone = [(Kind::Phone, NOISE), (Kind::Phone, 0.1)];
    let harder = [Kind::Crowded, Kind::Shuffled, Kind::Needle].map(|kind| (kind, NOISE));
    for (kind, noise) in phone.into_iter().chain(harder) {
        for budget in [None, Some(THIRD)] {
            let trials = trials(kind, noise, budget, 10_000..10_500);
            let least = if budget.is_some() { 50 } else { 90 };
            assert!(count(&trials, Trial::is_right) * 100 >= trials.len() * least);
            let percent = |test: fn(&Trial) -> bool| {
                100.0 * count(&trials, test) as f64 / trials.len() as f64
            };
            let mut shares: Vec<_> = trials.iter().map(|trial| trial.share).collect();
            shares.sort_by(f64::total_cmp);
            println!(
                "{kind:?}, noise {noise}, budget {budget:.2?}, {} seeds: best {:.1}%, under a third {:.1}%, \
                 median time {:.3}, longest {:.3}, interval holds {:.1}%, prefill within 10% {:.1}%",
                trials.len(),
                percent(Trial::is_right),
                percent(|trial| trial.share < THIRD),
                shares[shares.len() / 2],
                shares[shares.len() - 1],
                percent(Trial::interval_holds),
                percent(Trial::prefill_is_near_the_best),
            );
        }
    }
}
