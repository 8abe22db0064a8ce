//! The gate's rules, one at a time, on scripted readings.

use std::time::Duration;

use anyhow::Result;
use pocketbench_results::Heat;

use super::cooling::{Cooling, Delay, Outcome, Subject};
use super::state::{Part, State};

/// With no cap, it can't be read.
fn state(skin: f64, cap: impl Into<Option<f64>>) -> State {
    let (part, cap) = (Part::Cluster(vec![0]), cap.into());
    let heat = Heat {
        cpu_temp_c: Some(skin + 5.0),
        skin_temp_c: Some(skin),
        clock_cap: cap,
        ..Heat::default()
    };
    let caps = cap.map(|cap| (part.clone(), cap)).into_iter().collect();
    State { heat, caps, in_use: vec![part], is_blind: cap.is_none() }
}

fn with_status(status: u8, state: State) -> State {
    State { heat: Heat { thermal_status: Some(status), ..state.heat }, ..state }
}

struct Bench {
    cooling: Cooling,
    clock: Duration,
}

struct Script<'a>(&'a mut Duration, Duration, &'a dyn Fn(f64) -> State);

impl Subject for Script<'_> {
    fn read(&mut self) -> Result<(Duration, State)> {
        Ok((*self.0, self.2((*self.0 - self.1).as_secs_f64())))
    }

    fn pause(&mut self, _: Duration, _: &Delay) -> Result<()> {
        *self.0 += Duration::from_secs(1);
        Ok(())
    }
}

impl Bench {
    fn new(cooldown: u64) -> Self {
        Self { cooling: Cooling::new(Duration::from_secs(cooldown), None), clock: Duration::ZERO }
    }

    /// A minute of work in this state.
    fn holding(mut self, state: &State) -> Self {
        for _ in 0..=60 {
            self.clock += Duration::from_secs(1);
            self.cooling.gate.see(self.clock, state);
        }
        self
    }

    /// The seconds waited, and whether the device is then at rest.
    fn wait(&mut self, reading: impl Fn(f64) -> State) -> (u64, bool) {
        let start = self.clock;
        let (_, state) =
            self.cooling.wait(&mut Script(&mut self.clock, start, &reading), None).unwrap();
        ((self.clock - start).as_secs(), self.cooling.gate.is_rested(&state, None))
    }

    fn throttled(&self, caps: &[f64], before_decode: usize) -> bool {
        let readings = Vec::from_iter(caps.iter().map(|&cap| state(30.0, cap)));
        self.cooling.gate.was_throttled(&readings, before_decode)
    }
}

#[test]
fn a_device_with_no_cap_or_no_sensors_is_not_kept_waiting() {
    assert_eq!(Bench::new(300).wait(|_| state(39.0, 0.96)), (0, true));
    assert_eq!(Bench::new(300).wait(|_| State::default()), (0, true));
}

#[test]
fn a_cap_is_waited_for_while_the_device_cools() {
    let cooling = |t: f64| state(41.0 - t / 40.0, if t < 200.0 { 0.7 } else { 1.0 });
    assert_eq!(Bench::new(300).wait(cooling), (200, true));
    assert_eq!(Bench::new(30).wait(cooling), (30, false));
}

#[test]
fn a_standing_cap_costs_one_wait_and_hides_no_lower_one() {
    for (cooldown, seconds) in [(300, 60), (30, 30)] {
        let mut bench = Bench::new(cooldown);
        assert_eq!(
            [(); 2].map(|()| bench.wait(|_| state(37.0, 0.66))),
            [(seconds, true), (0, true)]
        );
        assert!(!bench.throttled(&[0.66; 4], 2) && bench.throttled(&[0.6; 4], 2));
    }
}

#[test]
fn a_device_that_is_hot_or_far_below_what_it_held_stays_marked_but_is_waited_for_once() {
    let mut resumed = Bench::new(300);
    resumed.cooling.gate.recall(&state(30.0, 1.0).heat, true);
    let benches = [
        (Bench::new(300), 44.0),
        (Bench::new(300).holding(&state(30.0, 1.0)), 38.0),
        (resumed, 38.0),
    ];
    for (mut bench, skin) in benches {
        assert_eq!([(); 2].map(|()| bench.wait(|_| state(skin, 0.7))), [(60, false), (0, false)]);
        assert!(bench.throttled(&[0.7; 4], 2));
    }
}

#[test]
fn a_cap_that_comes_after_the_first_case_and_stays_is_throttling() {
    for (had_a_case, is_rest) in [(true, false), (false, true)] {
        let mut bench = Bench::new(300);
        bench.wait(|_| state(37.0, 1.0));
        bench.cooling.gate.see_case(&vec![state(37.0, if had_a_case { 1.0 } else { 0.7 }); 2]);
        assert_eq!(bench.wait(|_| state(37.0, 0.7)), (60, is_rest));
    }
}

#[test]
fn a_better_level_becomes_the_rest_only_if_it_lasts() {
    let mut bench = Bench::new(300);
    bench.wait(|_| with_status(1, state(37.0, 0.66)));
    bench.wait(|_| state(37.0, 1.0));
    assert!(!bench.throttled(&[0.66; 4], 2));
    let bench = bench.holding(&with_status(0, state(30.0, 1.0)));
    assert!(bench.throttled(&[0.66; 4], 2));
    assert!(bench.cooling.gate.was_throttled(&[with_status(1, state(30.0, None))], 0));
}

#[test]
fn a_cap_counts_if_it_is_real_and_lasts_through_either_phase() {
    let bench = Bench::new(300);
    assert!(!bench.throttled(&[0.96; 4], 2) && !bench.throttled(&[1.0, 0.3, 1.0], 2));
    let late = [[1.0; 20].as_slice(), &[0.7; 3]].concat();
    assert!(bench.throttled(&late, 20) && !bench.throttled(&late, 1));
}

#[test]
fn a_status_short_of_severe_counts_only_where_caps_are_hidden() {
    let gate = Bench::new(300).cooling.gate;
    let throttled =
        |status, cap: Option<f64>| gate.was_throttled(&[with_status(status, state(30.0, cap))], 0);
    assert_eq!(
        [throttled(2, Some(1.0)), throttled(3, Some(1.0)), throttled(1, None)],
        [false, true, true]
    );
}

#[test]
fn with_hidden_caps_a_warm_start_is_rest_only_if_it_stays() {
    assert_eq!(Bench::new(300).wait(|t| state(41.0 - t / 16.0, None)), (112, true));
    assert_eq!(Bench::new(300).wait(|_| state(38.0, None)), (60, true));
    assert_eq!(Bench::new(300).wait(|_| state(44.0, None)), (60, false));
}

#[test]
fn the_budget_for_all_waits_grows_with_the_work() {
    let mut bench = Bench::new(300);
    let wait = |bench: &mut Bench| bench.wait(|t| state(50.0 - t / 40.0, 0.5)).0;
    assert_eq!([(); 3].map(|()| wait(&mut bench)), [300, 240, 0]);
    bench.cooling.worked = Duration::from_secs(390);
    assert_eq!(wait(&mut bench), 60);
    let spent = bench
        .cooling
        .wait(&mut Script(&mut bench.clock, Duration::ZERO, &|_| state(50.0, 0.5)), None);
    assert_eq!(spent.unwrap().0, Outcome::OutOfBudget);
}
