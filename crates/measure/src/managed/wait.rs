//! What the readings of one wait show.

use std::time::Duration;

use itertools::Itertools;

use super::state::{CHIP_SWING_C, Caps, REAL_CAP, State, body};

/// A level that lasts this long is no touch boost, and no swing of a governor.
pub(super) const LASTING: Duration = Duration::from_secs(60);
/// With a smaller fall over [`LASTING`], waiting longer gains nothing.
const BODY_FALL_C: f64 = 0.2;
const CHIP_FALL_C: f64 = 1.0;
/// After work, the last degree may be the one that lifts a cap, so any fall that shows is a gain.
const BODY_FALL_AFTER_WORK_C: f64 = 0.05;
/// After work, a battery goes on warming for two or three minutes, and its peak would pass for a plateau.
const PAST_THE_PEAK: Duration = Duration::from_secs(240);
/// Over less, a phone that is cooling fast may not move its sensor.
const SHORTEST_PLATEAU: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(super) struct Wait {
    /// Each with the time since it began.
    pub readings: Vec<(Duration, State)>,
    /// There is no time for another.
    pub is_over: bool,
    /// It is not the run's first, so work has heated the device.
    pub follows_work: bool,
}

impl Wait {
    /// The device has stopped cooling. The body tells if it can, as a chip's sensor is never still.
    pub(super) fn has_levelled(&self) -> bool {
        let Some((end, now)) = self.readings.last() else { return false };
        let is_cut_short = self.is_over && !self.follows_work;
        let span = if is_cut_short { (*end).clamp(SHORTEST_PLATEAU, LASTING) } else { LASTING };
        let Some(then) = end.checked_sub(span).and_then(|start| self.at(start)) else {
            return false;
        };
        let fall = |sensor: fn(&State) -> Option<f64>| Some(sensor(then)? - sensor(now)?);
        let (chip, share) = (fall(State::chip), span.div_duration_f64(LASTING));
        let Some(body) = fall(|state| body(&state.heat)) else {
            return chip <= Some(CHIP_FALL_C);
        };
        let may_lag = self.follows_work && (now.heat.skin_temp_c.is_none() || -body > BODY_FALL_C);
        let least = if self.follows_work { BODY_FALL_AFTER_WORK_C } else { BODY_FALL_C * share };
        body <= least && chip <= Some(CHIP_SWING_C) && (!may_lag || *end >= PAST_THE_PEAK)
    }

    /// For each part, the best cap that it had for a quarter of the last [`LASTING`]: one that comes and
    /// goes can be waited for, and a moment's boost can't. A slight cap is none.
    pub(super) fn usual_caps(&self) -> Caps {
        let end = self.readings.last().map_or(Duration::ZERO, |(end, _)| *end);
        let moments =
            (0..LASTING.as_secs()).filter_map(|ago| end.checked_sub(Duration::from_secs(ago)));
        let states = moments.filter_map(|moment| self.at(moment));
        let usual = states.flat_map(|state| &state.caps).into_group_map().into_iter().map(
            |(part, mut caps)| {
                caps.sort_by(|a, b| b.total_cmp(a));
                (part.clone(), *caps[caps.len() / 4])
            },
        );
        usual.filter(|&(_, cap)| cap < REAL_CAP).collect()
    }

    fn at(&self, moment: Duration) -> Option<&State> {
        self.readings.iter().rfind(|(at, _)| *at <= moment).map(|(_, state)| state)
    }
}
