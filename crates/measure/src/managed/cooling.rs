//! Waits at the [`Gate`], for no longer than one case and the whole run can afford.

use std::time::Duration;

use anyhow::Result;

use super::gate::{Gate, Obstacle};
use super::state::State;
use super::wait::Wait;

/// All that a small model's run may wait, whose cases take under [`SMALL_RUN`] even on a slow phone.
const LEAST_BUDGET: Duration = Duration::from_secs(9 * 60);
const SMALL_RUN: Duration = Duration::from_secs(6 * 60);
/// A phone takes about 6 W at work, and sheds about 2 W at a skin that its maker allows.
const REST_PER_WORK: u32 = 2;

/// A reading starts processes on the device, so a long wait asks less and less often.
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// A device, and the time. Tests simulate both.
pub(super) trait Subject {
    /// With the time since the run began.
    fn read(&mut self) -> Result<(Duration, State)>;
    fn pause(&mut self, span: Duration, delay: &Delay) -> Result<()>;
}

/// A wait that is under way.
pub(super) struct Delay {
    pub obstacle: Obstacle,
    pub so_far: Duration,
    /// Before the case starts anyway.
    pub most_left: Duration,
}

/// How a wait ended.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Outcome {
    Ready,
    /// The device no longer improved, and the gate now asks less of it.
    GaveUp,
    /// The limit for one wait.
    OutOfTime,
    OutOfBudget,
}

pub(super) struct Cooling {
    pub gate: Gate,
    longest_wait: Duration,
    /// The user's own.
    budget: Option<Duration>,
    pub waited: Duration,
    /// In timed cases.
    pub worked: Duration,
}

impl Cooling {
    pub(super) fn new(longest_wait: Duration, budget: Option<Duration>) -> Self {
        let (waited, worked) = Default::default();
        Self { gate: Gate::default(), longest_wait, budget, waited, worked }
    }

    /// Also returns the last reading. `ceiling` is as the gate takes it.
    pub(super) fn wait(
        &mut self,
        subject: &mut impl Subject,
        ceiling: Option<f64>,
    ) -> Result<(Outcome, State)> {
        let usual = LEAST_BUDGET.max(self.longest_wait)
            + self.worked.saturating_sub(SMALL_RUN) * REST_PER_WORK;
        let budget_left = self.budget.unwrap_or(usual).saturating_sub(self.waited);
        let (limit, earlier) = (self.longest_wait.min(budget_left), self.waited);
        let (mut start, mut wait) =
            (None, Wait { follows_work: !self.gate.is_new(), ..Wait::default() });
        loop {
            let (at, state) = subject.read()?;
            let so_far = at.saturating_sub(*start.get_or_insert(at));
            self.waited = earlier + so_far;
            self.gate.see(at, &state);
            let Some(obstacle) = self.gate.obstacle(&state, ceiling) else {
                return Ok((Outcome::Ready, state));
            };
            wait.readings.push((so_far, state.clone()));
            wait.is_over = so_far >= limit;
            if self.gate.give_up(&wait) {
                return Ok((Outcome::GaveUp, state));
            }
            if wait.is_over {
                let is_spent = limit < self.longest_wait;
                return Ok((
                    if is_spent { Outcome::OutOfBudget } else { Outcome::OutOfTime },
                    state,
                ));
            }
            let (pause, most_left) =
                ((so_far / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE), limit - so_far);
            subject.pause(pause.min(most_left), &Delay { obstacle, so_far, most_left })?;
        }
    }
}
