//! Decides whether a device is fit for a case, and whether a case was throttled.
//!
//! It is caps that slow a case, and not warmth, so caps are what is waited for. Temperatures tell
//! whether a wait is still doing any good, and stand in for caps that can't be read.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use itertools::Itertools;
use pocketbench_results::Heat;

use super::state::{CHIP_SWING_C, Caps, Part, REAL_CAP, State, body};
use super::wait::{LASTING, Wait};

/// A device that has held a level is throttled this far below it, whatever the cause.
const FAR_BELOW: f64 = 0.9;
/// Anything may have happened between readings that are further apart.
const LONGEST_GAP: Duration = Duration::from_secs(15);

/// A chip sheds its own heat within a second or two. One that is still above this has little room
/// below the 95 °C at which it limits itself, unseen.
const CHIP_READY_C: f64 = 70.0;
/// Makers begin to protect the skin at about 37 °C, and let go again 2 °C lower.
const SAFE_BODY_C: f64 = 34.0;
/// So a cap below this is only their policy.
const COOL: Degrees = Degrees { chip: 48.0, body: 33.0 };
/// A device above this is busy or in the sun, however steady it is. On USB, some rest at 38 °C.
const HOT: Degrees = Degrees { chip: 60.0, body: 42.0 };
/// A body that is this near to its rest takes minutes to get any nearer.
pub(super) const NEAR_REST_C: f64 = 1.5;

/// Android's thermal statuses. Beyond the first, it says itself that the user would notice.
const LIGHT: u8 = 1;
const MODERATE: u8 = 2;

struct Degrees {
    chip: f64,
    body: f64,
}

/// What a device can be held to.
#[derive(Clone, Default)]
struct Standard {
    /// A part that isn't here has no cap.
    caps: Caps,
    status: u8,
    /// Its own, where they are above the usual limits.
    chip_c: Option<f64>,
    body_c: Option<f64>,
}

/// What keeps a case from starting.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Obstacle {
    Cap { part: Part, now: f64, wanted: f64 },
    Status(u8),
    Chip { now: f64, wanted: f64 },
    Body { now: f64, wanted: f64 },
}

#[derive(Default)]
pub(super) struct Gate {
    /// The device at rest. A sample that falls short of this is marked.
    rest: Standard,
    /// What is waited for: the same, unless a wait has shown that to be out of reach.
    goal: Standard,
    /// The highest caps that have lasted.
    held: Caps,
    /// The caps at rest before the run was resumed.
    recalled: Heat,
    /// No sample below these is at rest, as the device has done far better.
    floor: Caps,
    first: Option<State>,
    latest: Duration,
    /// Each change of caps and status in the last [`LASTING`], and the one before.
    recent: VecDeque<(Duration, Caps, Option<u8>)>,
    /// The temperatures at rest.
    coolest: Heat,
}

impl Gate {
    /// It has seen nothing of the device yet.
    pub(super) fn is_new(&self) -> bool {
        self.first.is_none()
    }

    /// The device at rest, for the parts that `state` uses.
    pub(super) fn idle(&self, state: &State) -> Heat {
        let lowest = |of_cpu: bool| {
            let parts =
                state.caps_in_use().filter(|(part, _)| matches!(part, Part::Cluster(_)) == of_cpu);
            parts.map(|(part, _)| self.rest.cap(part)).reduce(f64::min)
        };
        Heat {
            clock_cap: lowest(true),
            accelerator_cap: lowest(false),
            thermal_status: state.heat.thermal_status.map(|_| self.rest.status),
            ..self.coolest
        }
    }

    /// Takes in what a sample had as `idle` before the run was resumed. Unless the device `reached`
    /// those caps, they may only have been assumed.
    pub(super) fn recall(&mut self, idle: &Heat, reached: bool) {
        self.lower_to(idle);
        if reached {
            lower(&mut self.recalled.clock_cap, idle.clock_cap);
            lower(&mut self.recalled.accelerator_cap, idle.accelerator_cap);
        }
    }

    /// Takes in a reading from this time of the run. What is better, and lasts, becomes the standard.
    pub(super) fn see(&mut self, at: Duration, state: &State) {
        self.lower_to(&state.heat);
        self.first.get_or_insert_with(|| state.clone());
        if at > std::mem::replace(&mut self.latest, at) + LONGEST_GAP {
            self.recent.clear();
        }
        let status = state.heat.thermal_status;
        if self.recent.back().is_none_or(|(_, caps, then)| (caps, *then) != (&state.caps, status)) {
            self.recent.push_back((at, state.caps.clone(), status));
        }
        let has_lasted = |(then, ..): &(Duration, Caps, _)| *then + LASTING <= at;
        while self.recent.get(1).is_some_and(has_lasted) {
            self.recent.pop_front();
        }
        if !self.recent.front().is_some_and(has_lasted) {
            return;
        }
        for part in state.caps.keys() {
            let caps = self.recent.iter().filter_map(|(_, caps, _)| caps.get(part).copied());
            let lasting = caps.fold(1.0, f64::min);
            self.held.entry(part.clone()).or_insert(lasting);
            for caps in [&mut self.held, &mut self.rest.caps, &mut self.goal.caps] {
                caps.entry(part.clone()).and_modify(|cap| *cap = cap.max(lasting));
            }
        }
        let status = self.recent.iter().filter_map(|(.., status)| *status).max();
        for Standard { status: known, chip_c, body_c, .. } in [&mut self.rest, &mut self.goal] {
            *known = status.map_or(*known, |status| status.min(*known));
            lower(chip_c, chip_c.and(state.chip()));
            lower(body_c, body_c.and(body(&state.heat)));
        }
    }

    /// Takes in the readings of a timed case. Caps that were there both at the run's start and all
    /// through a case were no passing boost, and later samples would be pooled with this one.
    pub(super) fn see_case(&mut self, readings: &[State]) {
        for (part, &first) in self.first.iter().flat_map(|first| &first.caps) {
            let during = readings.iter().filter_map(|state| state.caps.get(part).copied());
            let Some(kept) = during.reduce(f64::min).map(|least| least.min(first)) else {
                continue;
            };
            self.held.entry(part.clone()).and_modify(|held| *held = held.max(kept)).or_insert(kept);
        }
    }

    fn lower_to(&mut self, seen: &Heat) {
        lower(&mut self.coolest.cpu_temp_c, seen.cpu_temp_c);
        lower(&mut self.coolest.skin_temp_c, seen.skin_temp_c);
        lower(&mut self.coolest.battery_temp_c, seen.battery_temp_c);
    }

    /// What there is to wait for. `ceiling` is for the body, if a case needs more room than usual.
    pub(super) fn obstacle(&self, state: &State, ceiling: Option<f64>) -> Option<Obstacle> {
        self.short_of(&self.goal, state, ceiling)
    }

    pub(super) fn is_rested(&self, state: &State, ceiling: Option<f64>) -> bool {
        self.short_of(&self.rest, state, ceiling).is_none()
    }

    /// For the readings around and during one case, of which so many came before it began to decode.
    /// Heat comes late, so a short decode must not be averaged with a long prefill.
    pub(super) fn was_throttled(&self, readings: &[State], before_decode: usize) -> bool {
        let (prefill, decode) = readings.split_at(before_decode.min(readings.len()));
        let is_capped = |part: &Part| {
            let least = (self.rest.cap(part) * REAL_CAP).max(*self.floor.get(part).unwrap_or(&0.0));
            let caps = |phase: &[State]| {
                Vec::from_iter(phase.iter().filter_map(|state| state.caps.get(part).copied()))
            };
            let is_low = |caps: Vec<f64>| caps.iter().sum::<f64>() < least * caps.len() as f64;
            // A lone low reading may have lasted a millisecond.
            caps(readings).iter().filter(|&&cap| cap < least).count() > 1
                && [prefill, decode].map(caps).into_iter().any(is_low)
        };
        readings.iter().flat_map(|state| &state.in_use).unique().any(is_capped)
            || readings.iter().any(|state| self.rest.alarm(state).is_some())
    }

    /// Learns from a `wait` that has stopped helping, and says whether it has.
    pub(super) fn give_up(&mut self, wait: &Wait) -> bool {
        let Some((end, now)) = wait.readings.last() else { return false };
        let (usual, has_levelled) = (wait.usual_caps(), wait.has_levelled());
        let best = usual.keys().filter_map(|part| Some((part.clone(), self.best(part, now)?)));
        let best: Caps = best.collect();
        let mut lost = best.clone();
        lost.retain(|part, best| usual[part] < *best * FAR_BELOW);
        let is_policy = !exceeds(now, &COOL)
            && (wait.is_over || *end >= LASTING)
            && !now.in_use.iter().any(|part| lost.contains_key(part));
        if !has_levelled && !is_policy {
            return false;
        }

        let (status, body_c) = (now.heat.thermal_status.unwrap_or(0), body(&now.heat));
        if !exceeds(now, &HOT) {
            let caps = usual.clone().into_iter().chain(lost).collect();
            self.rest = Standard { caps, status: status.min(LIGHT), chip_c: None, body_c };
            // A slight standing cap and a slight throttle must not add up unseen.
            let first = self.first.iter().flat_map(|first| first.caps.clone());
            let near = first
                .filter(|(part, cap)| usual.get(part).is_some_and(|now| *now >= cap * FAR_BELOW));
            let highest = near.chain(best).into_grouping_map().reduce(|a, _, b| a.max(b));
            self.floor = highest.into_iter().map(|(part, cap)| (part, cap * FAR_BELOW)).collect();
            if has_levelled {
                self.coolest = Heat::default();
                self.lower_to(&now.heat);
            }
        }
        self.goal = Standard { caps: usual, status, chip_c: now.chip(), body_c };
        true
    }

    /// The highest cap that the part is known to be able to keep. The first reading may have met a
    /// moment's boost, so it counts only if heat could have ended it.
    fn best(&self, part: &Part, now: &State) -> Option<f64> {
        let Heat { clock_cap, accelerator_cap, .. } = self.recalled;
        let recalled = if matches!(part, Part::Cluster(_)) { clock_cap } else { accelerator_cap };
        let recalled = recalled.filter(|_| now.in_use.contains(part));
        let first = self.first.as_ref().filter(|first| {
            let bodies = body(&now.heat).zip(body(&first.heat));
            bodies.is_none_or(|(now, then)| now > then + NEAR_REST_C)
                && now.heat.skin_temp_c.is_none_or(|skin| skin > COOL.body)
        });
        let seen = [self.held.get(part), first.and_then(|first| first.caps.get(part))];
        seen.into_iter().flatten().copied().chain(recalled).reduce(f64::max)
    }

    fn short_of(
        &self,
        standard: &Standard,
        state: &State,
        ceiling: Option<f64>,
    ) -> Option<Obstacle> {
        let cap = state.caps_in_use().find_map(|(part, now)| {
            let wanted = standard.cap(part);
            (now < wanted * REAL_CAP).then(|| Obstacle::Cap { part: part.clone(), now, wanted })
        });
        let wanted =
            standard.chip_c.map_or(CHIP_READY_C, |own| CHIP_READY_C.max(own + CHIP_SWING_C));
        let chip =
            state.chip().filter(|&now| now > wanted).map(|now| Obstacle::Chip { now, wanted });

        // A warm first reading is no sign of rest, until a wait has shown that it stays.
        let coolest = body(&self.coolest).filter(|&rest| rest <= SAFE_BODY_C || !state.is_blind);
        let reachable = coolest.into_iter().chain(standard.body_c).map(|rest| rest + NEAR_REST_C);
        let ceiling =
            ceiling.into_iter().chain(state.is_blind.then_some(SAFE_BODY_C)).reduce(f64::min);
        let wanted = ceiling.map(|ceiling| reachable.fold(ceiling, f64::max));
        let body = body(&state.heat).zip(wanted).filter(|(now, wanted)| now > wanted);
        let body = body.map(|(now, wanted)| Obstacle::Body { now, wanted });
        cap.or(standard.alarm(state).map(Obstacle::Status)).or(chip).or(body)
    }
}

impl Standard {
    fn cap(&self, part: &Part) -> f64 {
        self.caps.get(part).copied().unwrap_or(1.0)
    }

    /// Android's status, if it is too high. Short of `severe` it only says that caps may have come, so
    /// it counts where they can't be read.
    fn alarm(&self, state: &State) -> Option<u8> {
        let highest = self.status.max(if state.is_blind { 0 } else { MODERATE });
        state.heat.thermal_status.filter(|&status| status > highest)
    }
}

fn exceeds(state: &State, limit: &Degrees) -> bool {
    state.chip() > Some(limit.chip) || body(&state.heat) > Some(limit.body)
}

fn lower(known: &mut Option<f64>, seen: Option<f64>) {
    *known = known.iter().copied().chain(seen).reduce(f64::min);
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cap { part, now, wanted } => {
                write!(
                    f,
                    "{part} capped at {:.0}%, waiting for {:.0}%",
                    now * 100.0,
                    wanted * 100.0
                )
            }
            Self::Status(status) => write!(f, "thermal status {status}, waiting for it to fall"),
            Self::Chip { now, wanted } => write!(f, "chip at {now:.0} °C, waiting for {wanted:.0}"),
            Self::Body { now, wanted } => write!(f, "body at {now:.1} °C, waiting for {wanted:.1}"),
        }
    }
}
