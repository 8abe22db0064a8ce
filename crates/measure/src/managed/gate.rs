//! Decides when a device has cooled down, and whether it is throttled. Both are judged against the
//! device's own idle state: no fixed temperature suits every phone and every room.

use std::time::Duration;

use pocketbench_results::Heat;

/// A (CPU, body) pair of degrees Celsius. The body is the skin, or else the battery.
type Degrees = [f64; 2];

/// Near enough to idle. A core's sensor swings by several degrees with any background task, while
/// the body holds its heat for minutes and is what governors go by.
const NEAR: Degrees = [5.0, 1.5];

/// A device that starts above this may still be cooling from other work. Real phones at rest read
/// 27 to 44 °C on their cores and 22 to 30 °C on their bodies.
const WARM: Degrees = [48.0, 35.0];

/// A device that stays above this is not at rest, however steady it is.
const HOT: Degrees = [60.0, 40.0];

/// How far idle may rise in a run, as charging or the room warms the device.
const DRIFT: Degrees = [10.0, 4.0];

/// With a smaller fall over [`PLATEAU`], waiting longer gains nothing.
const STILL_FALLING: Degrees = [1.0, 0.2];
const PLATEAU: Duration = Duration::from_secs(60);

/// Some kernels round a cap to the clock's steps, which leaves it a hair under the maximum.
const CAPPED_BELOW: f64 = 0.99;

/// A reading, as far as heat goes.
#[derive(Clone, Debug, Default)]
pub(super) struct State {
    pub(super) heat: Heat,
    /// Each cluster's first core, and its cap as a share of its hardware's maximum.
    pub(super) caps: Vec<(u32, f64)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Temperature {
    Cool,
    Cooling,
    /// Too warm or capped, and no longer improving.
    Stuck,
}

pub(super) struct Gate {
    idle: State,
    coolest: Heat,
    /// False until the device has been seen at rest. Until then, idle means no cap at all.
    known: bool,
    /// The idle cap from before the run was resumed, after whether the device was seen to reach it.
    recalled_cap: Option<(bool, f64)>,
}

impl Gate {
    pub(super) fn new(first: &State) -> Self {
        let heat = Heat {
            clock_cap: first.heat.clock_cap.map(|_| 1.0),
            thermal_status: first.heat.thermal_status.map(|_| 0),
            ..first.heat
        };
        let mut gate = Self {
            idle: State { heat, caps: Vec::new() },
            coolest: heat,
            known: false,
            recalled_cap: None,
        };
        gate.learn(first);
        gate
    }

    pub(super) fn idle(&self) -> Heat {
        self.idle.heat
    }

    /// Android's status alone would not do: it can stay 0 at 80 °C, long after clocks are capped.
    pub(super) fn is_throttled(&self, state: &State) -> bool {
        let capped = |&(cpu, cap): &(u32, f64)| {
            let idle = self.idle.caps.iter().find(|(other, _)| *other == cpu);
            cap < idle.map_or(1.0, |&(_, cap)| cap) * CAPPED_BELOW
        };
        state.caps.iter().any(capped)
            || state.heat.thermal_status.unwrap_or(0) > self.idle.heat.thermal_status.unwrap_or(0)
    }

    /// Takes in the idle state that this run had before it was resumed. One that the device had not
    /// `reached` may only have been assumed, so its cap gives way to one that it had.
    pub(super) fn recall(&mut self, idle: &Heat, reached: bool) {
        self.lower_to(idle);
        let cap = idle.clock_cap.map(|cap| (reached, cap));
        if cap > self.recalled_cap {
            self.recalled_cap = cap;
        }
    }

    /// `wait` is this wait's readings so far, each with the time since it began. `last` if there is
    /// no time for another.
    pub(super) fn judge(&mut self, wait: &[(Duration, State)], last: bool) -> Temperature {
        let Some((_, now)) = wait.last() else { return Temperature::Cooling };
        self.learn(now);
        let throttled = self.is_throttled(now);
        if self.known && !throttled && !above(&now.heat, &self.idle.heat, NEAR) {
            return Temperature::Cool;
        }
        // Only on a cool device that has never been without it can a cap be its maker's.
        let least = self.recalled_cap.map_or(0.0, |(_, cap)| cap * CAPPED_BELOW);
        let is_new = now.caps.iter().any(|&(_, cap)| cap < least);
        let makers_cap = !self.known && !is_new && !exceeds(&now.heat, WARM);
        if !(has_levelled(wait) || last && makers_cap) {
            return Temperature::Cooling;
        }
        let too_warm = exceeds(&now.heat, HOT) || above(&now.heat, &self.coolest, DRIFT);
        if too_warm || throttled && !makers_cap {
            return Temperature::Stuck;
        }
        // So this is the device at rest, with whatever caps its maker keeps on at all times.
        let status = self.idle.heat.thermal_status;
        self.idle =
            State { heat: Heat { thermal_status: status, ..now.heat }, caps: now.caps.clone() };
        self.known = true;
        if self.is_throttled(now) { Temperature::Stuck } else { Temperature::Cool }
    }

    /// Idle is the best state that the device has shown.
    fn learn(&mut self, state: &State) {
        self.lower_to(&state.heat);
        for (cpu, cap) in &mut self.idle.caps {
            let seen = state.caps.iter().filter(|(other, _)| other == cpu);
            *cap = seen.fold(*cap, |cap, &(_, seen)| cap.max(seen));
        }
        let idle_caps = self.idle.caps.iter().map(|&(_, cap)| cap);
        self.idle.heat.clock_cap = idle_caps.reduce(f64::min).or(self.idle.heat.clock_cap);
        self.known |= !exceeds(&state.heat, WARM) && !self.is_throttled(state);
    }

    fn lower_to(&mut self, seen: &Heat) {
        for heat in [&mut self.idle.heat, &mut self.coolest] {
            let lower = |known: Option<f64>, new| known.into_iter().chain(new).reduce(f64::min);
            heat.cpu_temp_c = lower(heat.cpu_temp_c, seen.cpu_temp_c);
            heat.skin_temp_c = lower(heat.skin_temp_c, seen.skin_temp_c);
            heat.battery_temp_c = lower(heat.battery_temp_c, seen.battery_temp_c);
        }
    }
}

fn exceeds(heat: &Heat, limit: Degrees) -> bool {
    let zero = Some(0.0);
    let origin = Heat { cpu_temp_c: zero, skin_temp_c: zero, battery_temp_c: zero, ..*heat };
    above(heat, &origin, limit)
}

/// Whether a sensor that both readings have is more than `margin` higher in the first.
fn above(heat: &Heat, base: &Heat, [cpu, body]: Degrees) -> bool {
    let rise = |sensor: fn(&Heat) -> Option<f64>| Some(sensor(heat)? - sensor(base)?);
    let body_rise = rise(|heat| heat.skin_temp_c).or(rise(|heat| heat.battery_temp_c));
    rise(|heat| heat.cpu_temp_c).is_some_and(|rise| rise > cpu)
        || body_rise.is_some_and(|rise| rise > body)
}

fn has_levelled(wait: &[(Duration, State)]) -> bool {
    let Some((end, now)) = wait.last() else { return false };
    let Some(start) = wait.iter().rposition(|(at, _)| *at + PLATEAU <= *end) else { return false };
    let steady = |(_, state): &(Duration, State)| state.caps == now.caps;
    !above(&wait[start].1.heat, &now.heat, STILL_FALLING) && wait[start..].iter().all(steady)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn state(cpu: f64, skin: f64, caps: [f64; 2]) -> State {
        let heat = Heat {
            cpu_temp_c: Some(cpu),
            skin_temp_c: Some(skin),
            clock_cap: Some(caps[0].min(caps[1])),
            thermal_status: Some(0),
            ..Heat::default()
        };
        State { heat, caps: vec![(0, caps[0]), (4, caps[1])] }
    }

    fn at_rest() -> Gate {
        Gate::new(&state(33.0, 28.0, [1.0, 1.0]))
    }

    /// The second at which the wait ends, and how, with one reading a second.
    fn wait(gate: &mut Gate, reading: impl Fn(f64) -> State) -> Option<(u64, Temperature)> {
        let mut readings = Vec::new();
        (0..1000).find_map(|second| {
            readings.push((Duration::from_secs(second), reading(second as f64)));
            Some((second, gate.judge(&readings, false)))
                .filter(|(_, verdict)| *verdict != Temperature::Cooling)
        })
    }

    #[test]
    fn a_device_at_rest_or_with_no_sensors_is_not_kept_waiting() {
        let cool = Some((0, Temperature::Cool));
        assert_eq!(wait(&mut at_rest(), |_| state(37.0, 29.0, [1.0, 1.0])), cool);
        assert_eq!(wait(&mut Gate::new(&State::default()), |_| State::default()), cool);
    }

    #[test]
    fn the_wait_lasts_until_cores_body_and_clocks_are_all_back() {
        let hot_cores = |t| state(80.0 - t, 28.0, [1.0, 1.0]);
        assert_eq!(wait(&mut at_rest(), hot_cores), Some((42, Temperature::Cool)));
        let warm_body = |t| state(33.0, 37.5 - t / 32.0, [1.0, 1.0]);
        assert_eq!(wait(&mut at_rest(), warm_body), Some((256, Temperature::Cool)));
        let capped = |t| state(33.0, 28.0, [1.0, if t < 20.0 { 0.7 } else { 1.0 }]);
        assert_eq!(wait(&mut at_rest(), capped), Some((20, Temperature::Cool)));
    }

    #[test]
    fn a_device_that_starts_hot_does_not_take_that_for_idle() {
        let cooling = |t: f64| state((80.0 - t).max(33.0), (41.0 - t / 8.0).max(28.0), [1.0, 1.0]);
        assert_eq!(wait(&mut Gate::new(&cooling(0.0)), cooling), Some((48, Temperature::Cool)));

        let busy = |_| state(80.0, 42.0, [1.0, 0.6]);
        let mut gate = Gate::new(&busy(0.0));
        assert_eq!(wait(&mut gate, busy), Some((60, Temperature::Stuck)));
        assert!(gate.is_throttled(&busy(0.0)));
    }

    #[test]
    fn a_charger_may_raise_idle_but_only_so_far() {
        let mut gate = at_rest();
        let steady = |skin| move |_| state(36.0, skin, [1.0, 1.0]);
        assert_eq!(wait(&mut gate, steady(31.0)), Some((60, Temperature::Cool)));
        assert_eq!(wait(&mut gate, steady(31.5)), Some((0, Temperature::Cool)));
        assert_eq!(wait(&mut gate, steady(34.0)), Some((60, Temperature::Stuck)));
    }

    #[test]
    fn a_cap_that_a_cool_device_always_has_is_not_throttling_and_hides_none() {
        let standing = |_| state(33.0, 28.0, [1.0, 0.8]);
        let mut gate = Gate::new(&standing(0.0));
        assert_eq!(wait(&mut gate, standing), Some((60, Temperature::Cool)));
        assert_eq!(gate.idle().clock_cap, Some(0.8));
        assert!(!gate.is_throttled(&standing(0.0)));
        assert!(gate.is_throttled(&state(33.0, 28.0, [0.9, 0.8])));
    }

    #[test]
    fn a_warm_devices_cap_is_never_its_makers_and_a_cool_ones_is_even_after_a_short_wait() {
        let warm = |_| state(58.0, 39.5, [1.0, 0.5]);
        let mut gate = Gate::new(&warm(0.0));
        assert_eq!(wait(&mut gate, warm), Some((60, Temperature::Stuck)));
        assert!(gate.is_throttled(&warm(0.0)));

        let cool = state(35.0, 30.0, [1.0, 0.93]);
        assert_eq!(Gate::new(&cool).judge(&[(Duration::ZERO, cool)], true), Temperature::Cool);
    }

    #[test]
    fn a_resumed_run_goes_back_to_the_idle_state_that_it_had() {
        let warmer = |t: f64| state(47.0 - t, 30.0, [1.0, 1.0]);
        let mut gate = Gate::new(&warmer(0.0));
        gate.recall(&state(35.0, 30.0, [1.0, 1.0]).heat, true);
        assert_eq!(wait(&mut gate, warmer), Some((7, Temperature::Cool)));
    }

    #[test]
    fn a_resumed_run_takes_no_lower_cap_for_the_makers_than_it_had() {
        let verdict = |earlier: &[(f64, bool)], cap| {
            let now = |_| state(33.0, 28.0, [1.0, cap]);
            let mut gate = Gate::new(&now(0.0));
            for &(cap, reached) in earlier {
                gate.recall(&state(33.0, 28.0, [1.0, cap]).heat, reached);
            }
            (wait(&mut gate, now).unwrap().1, gate.is_throttled(&now(0.0)))
        };
        assert_eq!(verdict(&[(1.0, true)], 0.36), (Temperature::Stuck, true));
        assert_eq!(verdict(&[(0.8, true)], 0.6), (Temperature::Stuck, true));
        assert_eq!(verdict(&[(0.8, true), (1.0, true)], 0.8), (Temperature::Stuck, true));
        assert_eq!(verdict(&[(0.8, true), (1.0, false)], 0.8), (Temperature::Cool, false));
    }

    #[test]
    fn a_cap_that_comes_later_is_throttling_however_long_it_stays() {
        let capped = |_| state(33.0, 28.0, [1.0, 0.8]);
        assert_eq!(wait(&mut at_rest(), capped), Some((60, Temperature::Stuck)));
    }

    #[test]
    fn a_raised_status_is_throttling_even_with_no_cap() {
        let mut light = state(33.0, 28.0, [1.0, 1.0]);
        light.heat.thermal_status = Some(1);
        assert!(at_rest().is_throttled(&light));
    }
}
