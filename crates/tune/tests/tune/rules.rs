//! What the search promises on any device.

use std::time::Duration;

use fastrand::Rng;
use pocketbench_results::stats::{Ratio, paired_ratio};
use pocketbench_tune::{Advantage, Brief, Fate, Goal, Next, Search, SearchEvent, StepResult};

use crate::device::{Device, NO_BUDGET};
use crate::landscape::{DEFAULT, Kind, Landscape, Truth, route};

/// One engine for each (prefill, decode) pair. The first is the default.
fn engines(speeds: &[(f64, f64)], noise: f64) -> (Device, Search) {
    let routes = (0..speeds.len()).map(|index| route(&format!("e{index}"), "cpu", 0.0, 4, &[]));
    let truth = |&(prefill_tps, decode_tps)| Truth { prefill_tps, decode_tps, wrong: false };
    let landscape =
        Landscape { routes: routes.collect(), truths: speeds.iter().map(truth).collect() };
    let device = Device::new(landscape, noise, 1);
    let search = device.search(0, Goal::Decode);
    (device, search)
}

fn phone(seed: u64) -> (Device, Search) {
    let device = Device::new(Landscape::draw(Kind::Phone, &mut Rng::with_seed(seed)), 0.03, seed);
    let search = device.search(DEFAULT, Goal::Decode);
    (device, search)
}

fn until_confirming(device: &mut Device, search: &mut Search) {
    while search.confirming().is_none() {
        assert!(device.step(search, NO_BUDGET));
    }
}

fn decode_speeds(events: &[SearchEvent], of: usize) -> Vec<f64> {
    let speed = |event: &SearchEvent| match event {
        SearchEvent::Step { route, outcome: StepResult::Measured(figures), .. } if *route == of => {
            figures.score(Goal::Decode)
        }
        _ => None,
    };
    events.iter().filter_map(speed).collect()
}

#[test]
fn only_a_narrow_interval_around_one_is_a_tie() {
    let verdict = |interval| Advantage::of(&Ratio { estimate: 1.0, interval });
    assert_eq!(verdict(Some((0.98, 1.02))), Advantage::Tie);
    assert_eq!(verdict(Some((1.001, 1.02))), Advantage::Better);
    assert_eq!(verdict(Some((0.9, 0.99))), Advantage::Worse);
    for wide in [Some((0.99, 1.04)), Some((0.96, 1.01)), None] {
        assert_eq!(verdict(wide), Advantage::Inconclusive);
    }
}

#[test]
fn equal_routes_tie_on_a_quiet_device_and_are_inconclusive_on_a_noisy_one() {
    for (noise, verdict) in [(0.005, Advantage::Tie), (0.15, Advantage::Inconclusive)] {
        let as_expected = (0..100).filter(|&seed| {
            let (mut device, mut search) = engines(&[(80.0, 20.0); 3], noise);
            device.rng.seed(seed);
            device.tune(&mut search, NO_BUDGET);
            let finding = search.finding();
            let found = finding.comparison.unwrap().verdict;
            assert!(found != Advantage::Tie || finding.winner == Some(0));
            found == verdict
        });
        // One interval in twenty misses the truth.
        assert!(as_expected.count() >= 90, "{verdict:?}");
    }
}

#[test]
fn the_ratio_comes_from_the_confirmations_rounds_alone() {
    let (mut device, mut search) = engines(&[(80.0, 20.0), (80.0, 40.0)], 0.03);
    until_confirming(&mut device, &mut search);
    assert_eq!(search.finding().comparison, None);
    device.events.clear();
    device.landscape.truths[1].decode_tps = 15.0;
    device.tune(&mut search, NO_BUDGET);

    let speeds = |route| decode_speeds(&device.events, route);
    let pairs: Vec<_> = speeds(1).into_iter().zip(speeds(0)).collect();
    let finding = search.finding();
    assert_eq!(Some(finding.comparison.unwrap().ratio), paired_ratio(&pairs));
    assert_eq!(finding.winner, Some(0));
}

#[test]
fn a_confirmed_winner_is_not_among_the_merely_likeliest() {
    let (mut device, mut search) = engines(&[(80.0, 20.0), (40.0, 40.0)], 0.03);
    until_confirming(&mut device, &mut search);
    let before = search.finding();
    assert_eq!(before.likeliest(Goal::Decode), [(Goal::Prefill, 0), (Goal::Decode, 1)]);
    device.tune(&mut search, NO_BUDGET);
    // As if there had been no time to confirm the best for prefill.
    let mut after = search.finding();
    after.unconfirmed = before.unconfirmed;
    assert_eq!(after.likeliest(Goal::Decode), [(Goal::Prefill, 0)]);
}

#[test]
fn a_challenger_that_goes_wrong_in_the_confirmation_gives_way_to_the_next() {
    let (mut device, mut search) = engines(&[(80.0, 20.0), (80.0, 40.0), (80.0, 30.0)], 0.03);
    until_confirming(&mut device, &mut search);
    device.landscape.truths[1].wrong = true;
    device.tune(&mut search, NO_BUDGET);
    let finding = search.finding();
    assert_eq!((finding.winner, finding.comparison.unwrap().challenger), (Some(2), 2));
    assert_eq!(finding.fates[1], Fate::Dropped("wrong output".into()));
}

#[test]
fn with_a_wrong_default_the_second_best_is_the_baseline_and_with_all_wrong_none_wins() {
    for (wrong, winner, baseline) in [(1, Some(2), Some(1)), (2, Some(2), None), (3, None, None)] {
        let (mut device, mut search) = engines(&[(80.0, 50.0), (80.0, 20.0), (80.0, 30.0)], 0.03);
        device.landscape.truths[..wrong].iter_mut().for_each(|truth| truth.wrong = true);
        device.tune(&mut search, NO_BUDGET);
        let finding = search.finding();
        assert_eq!(
            (finding.winner, finding.comparison.map(|comparison| comparison.baseline)),
            (winner, baseline)
        );
    }
}

#[test]
fn the_only_route_that_is_left_may_take_all_the_time() {
    let (mut device, mut search) = engines(&[(80.0, 20.0), (2.0, 2.0)], 0.0);
    device.landscape.truths[0].wrong = true;
    // Its check and one round take 1,296 s.
    device.tune(&mut search, 1400.0);
    assert_eq!(decode_speeds(&device.events, 1).len(), 1);
}

#[test]
fn a_clear_loser_gets_one_round_and_a_crawler_is_cut_without_costing_the_confirmation() {
    let speeds = [(80.0, 20.0), (0.1, 0.1), (80.0, 8.0), (80.0, 30.0)];
    let (mut device, mut search) = engines(&speeds, 0.03);
    device.tune(&mut search, 3000.0);
    let finding = search.finding();
    assert_eq!(finding.fates, [Fate::Finalist, Fate::Cut, Fate::Beaten, Fate::Finalist]);
    assert_eq!(decode_speeds(&device.events, 2).len(), 1);
    assert_eq!(finding.comparison.unwrap().verdict, Advantage::Better);
}

#[test]
fn a_tight_budget_goes_on_a_second_route_and_not_on_confirming_the_default_alone() {
    // A check and a round take 56 s.
    let (mut device, mut search) = engines(&[(80.0, 20.0), (80.0, 30.0)], 0.03);
    device.tune(&mut search, 140.0);
    let finding = search.finding();
    assert_eq!((finding.winner, finding.comparison, finding.settled), (Some(1), None, false));
}

#[test]
fn time_that_holds_no_confirmation_goes_on_the_search() {
    // A check and a round take 56 s, and scoring the text 400 s.
    let (mut device, _) = engines(&[(80.0, 20.0), (80.0, 21.0), (80.0, 30.0)], 0.01);
    let brief = Brief { goal: Goal::Decode, has_limits: false, quality_tokens: 8000 };
    let mut search = Search::new(device.landscape.routes.clone(), vec![0], brief);
    device.tune(&mut search, 240.0);
    let finding = search.finding();
    assert_eq!((finding.winner, finding.settled), (Some(2), false));
    assert!(!finding.fates.contains(&Fate::Untried) && device.now <= 240.0);
}

#[test]
fn every_engine_is_timed_however_far_the_leader_is_ahead_of_the_default() {
    let (mut device, mut search) = engines(&[(4.0, 1.0), (400.0, 100.0), (800.0, 200.0)], 0.03);
    device.tune(&mut search, NO_BUDGET);
    assert_eq!(search.finding().winner, Some(2));
}

#[test]
fn a_route_that_is_confirmed_only_for_its_prefill_is_said_to_have_lost() {
    let (mut device, mut search) = engines(&[(50.0, 10.0), (50.0, 30.0), (400.0, 20.0)], 0.01);
    device.tune(&mut search, NO_BUDGET);
    let finding = search.finding();
    assert_eq!((finding.prefill.unwrap().route, finding.settled), (2, true));
    assert_eq!(finding.fates, [Fate::Finalist, Fate::Finalist, Fate::Beaten]);
}

#[test]
fn each_goal_has_its_own_winner_and_names_the_best_for_both_phases() {
    for (goal, winner) in [(Goal::Decode, 1), (Goal::Prefill, 2), (Goal::Latency, 3)] {
        let speeds = [(50.0, 10.0), (50.0, 30.0), (400.0, 8.0), (300.0, 25.0)];
        let (mut device, _) = engines(&speeds, 0.01);
        let mut search = device.search(0, goal);
        device.tune(&mut search, NO_BUDGET);
        let finding = search.finding();
        assert_eq!(finding.winner, Some(winner));
        assert_eq!((finding.prefill.unwrap().route, finding.decode.unwrap().route), (2, 1));
    }
}

#[test]
fn no_budget_names_another_route_for_prefill_in_place_of_one_that_was_timed_far_faster() {
    let mut unconfirmed = 0;
    for budget in (20..2000).step_by(20) {
        let (mut device, mut search) =
            engines(&[(100.0, 10.0), (100.0, 14.0), (1000.0, 8.0)], 0.01);
        device.tune(&mut search, budget.into());
        if decode_speeds(&device.events, 2).is_empty() {
            continue;
        }
        let finding = search.finding();
        unconfirmed += u32::from(finding.unconfirmed.is_some());
        let named =
            finding.prefill.map(|best| best.route).or(finding.unconfirmed.map(|pair| pair[0]));
        assert_eq!(named, Some(2), "in {budget} s");

        search.record(&SearchEvent::Resumed { new_budget: true });
        device.tune(&mut search, NO_BUDGET);
        assert_eq!(search.finding().prefill.map(|best| best.route), Some(2), "after {budget} s");
    }
    assert!(unconfirmed > 0);
}

#[test]
fn no_budget_is_overrun_and_a_new_one_finishes_what_was_left_open() {
    for (seed, budget) in (0..).zip([0.0, 5.0, 60.0, 200.0, 500.0, 900.0, 1500.0]) {
        let (mut device, mut search) = phone(seed);
        device.tune(&mut search, budget);
        assert!(device.now <= budget + 1e-6 && !search.finding().settled, "{budget}");

        search.record(&SearchEvent::Resumed { new_budget: true });
        device.tune(&mut search, NO_BUDGET);
        assert!(search.finding().settled, "{budget}");
        search.record(&SearchEvent::Resumed { new_budget: true });
        assert_eq!(search.next(Duration::MAX), Next::Stop);
    }
}

#[test]
fn stored_events_rebuild_the_search_at_any_step() {
    let (mut device, mut search) = phone(3);
    let mut replayed = device.search(DEFAULT, Goal::Decode);
    while device.step(&mut search, NO_BUDGET) {
        let stored = serde_json::to_string(device.events.last().unwrap()).unwrap();
        replayed.record(&serde_json::from_str(&stored).unwrap());
        let left = Duration::from_secs(2000);
        assert_eq!(
            (replayed.next(left), replayed.finding()),
            (search.next(left), search.finding())
        );
    }
}

#[test]
fn a_device_that_is_much_faster_after_a_break_changes_neither_winner_nor_ratio() {
    for steps in 1..30 {
        let speeds = [(80.0, 20.0), (80.0, 24.0), (80.0, 21.0), (80.0, 19.0)];
        let (mut device, mut search) = engines(&speeds, 0.005);
        (0..steps).for_each(|_| _ = device.step(&mut search, NO_BUDGET));
        search.record(&SearchEvent::Resumed { new_budget: false });
        device.landscape.truths.iter_mut().for_each(|truth| truth.decode_tps *= 1.3);
        device.tune(&mut search, NO_BUDGET);
        let comparison = search.finding().comparison.unwrap();
        assert_eq!((comparison.challenger, comparison.rounds), (1, 4), "{steps}");
        assert!((comparison.ratio.estimate - 1.2).abs() < 0.02, "{steps}");
    }
}

/// Three engines for each of three models, from the largest down, with these speeds of decoding.
fn models(speeds: [[f64; 3]; 3], min_decode: f64) -> (Device, Search) {
    let speeds = Vec::from_iter(speeds.as_flattened().iter().map(|&decode| (4.0 * decode, decode)));
    let (mut device, _) = engines(&speeds, 0.01);
    device.landscape.routes.iter_mut().zip(0..).for_each(|(route, place)| route.rank = place / 3);
    device.min_decode = Some(min_decode);
    let brief = Brief { goal: Goal::Decode, has_limits: true, quality_tokens: 0 };
    let search = Search::new(device.landscape.routes.clone(), vec![0, 3, 6], brief);
    (device, search)
}

const MODELS: [[f64; 3]; 3] = [[4.0, 9.0, 5.0], [9.0, 14.0, 20.0], [50.0, 60.0, 70.0]];

#[test]
fn the_best_model_within_the_limits_wins_and_no_lesser_one_is_timed() {
    let (mut device, mut search) = models(MODELS, 10.0);
    device.tune(&mut search, NO_BUDGET);
    let finding = search.finding();
    assert_eq!((finding.winner, finding.settled), (Some(5), true));
    assert_eq!(finding.comparison.unwrap().baseline, 4);
    assert_eq!(finding.fates[..4], vec![Fate::MissesLimits("too slow".into()); 4]);
    assert_eq!(finding.fates[6..], vec![Fate::Outranked; 3]);
    let timed = (0..9).filter(|&route| !decode_speeds(&device.events, route).is_empty());
    assert_eq!(Vec::from_iter(timed), [1, 3, 4, 5]);
}

#[test]
fn with_nothing_within_the_limits_the_nearest_miss_is_named() {
    let (mut device, mut search) = models(MODELS, 80.0);
    device.tune(&mut search, NO_BUDGET);
    let finding = search.finding();
    assert_eq!((finding.winner, finding.nearest.unwrap().0, finding.settled), (None, 8, true));
}

#[test]
fn a_large_model_that_nearly_fits_does_not_use_up_the_time_of_one_that_does() {
    let (mut device, mut search) = models([[8.0; 3], [8.0; 3], [50.0; 3]], 10.0);
    device.tune(&mut search, 600.0);
    assert!(search.finding().winner.is_some_and(|winner| winner >= 6));
}

#[test]
fn a_route_whose_first_rounds_were_disturbed_is_timed_again() {
    let (mut device, mut search) = engines(&[(80.0, 20.0), (80.0, 18.0), (80.0, 24.0)], 0.01);
    device.disturbed = (2, 2);
    device.tune(&mut search, NO_BUDGET);
    assert_eq!(search.finding().winner, Some(2));
}
