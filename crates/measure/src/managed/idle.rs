//! Decides when a battery gauge has forgotten the last load, and so shows the device at rest.

use std::time::Duration;

use pocketbench_results::Draw;

/// A little more than the 2 s for which a gauge holds a value.
pub(super) const WINDOW: Duration = Duration::from_millis(2250);

/// About 30 s. By then idle has really risen, as when the screen has come on.
const MOST_WINDOWS: u32 = 13;

/// A gauge that averages over time falls by more than this from one window to the next.
const STILL_FALLING: f64 = 0.97;

/// One that updates seldom is flat too, so it must also be near the idle that was seen before.
const NEAR_LOWEST: f64 = 1.1;

pub(super) struct IdleDraw {
    /// The size of the lowest idle current so far, in the gauge's own unit.
    lowest: Option<f64>,
    latest: Vec<Draw>,
    windows: u32,
}

impl IdleDraw {
    /// `first` is from before any work.
    pub(super) fn new(first: Option<Draw>) -> Self {
        Self { lowest: mean_current(first.as_slice()), latest: Vec::new(), windows: 0 }
    }

    pub(super) fn restart(&mut self) {
        (self.latest, self.windows) = (Vec::new(), 0);
    }

    /// Takes the next window's readings, and says whether they will do.
    pub(super) fn settles_with(&mut self, window: Vec<Draw>) -> bool {
        let (before, now) = (mean_current(&self.latest), mean_current(&window));
        (self.latest, self.windows) = (window, self.windows + 1);
        if self.windows >= MOST_WINDOWS {
            self.lowest = now;
            return true;
        }
        let (Some(before), Some(now)) = (before, now) else { return false };
        let lowest = self.lowest.map_or(now, |lowest| lowest.min(now));
        let settled = now >= before * STILL_FALLING && now <= lowest * NEAR_LOWEST;
        self.lowest = if settled { Some(lowest) } else { self.lowest };
        settled
    }

    pub(super) fn readings(&self) -> &[Draw] {
        &self.latest
    }
}

fn mean_current(draws: &[Draw]) -> Option<f64> {
    let sum: f64 = draws.iter().map(|draw| draw.current.unsigned_abs() as f64).sum();
    (!draws.is_empty()).then(|| sum / draws.len() as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The window at which a gauge that idled at 250 is accepted, and its current then.
    fn settled(current: impl Fn(u32) -> i64) -> (u32, i64) {
        let draw = |current: i64| Draw { current: -current, voltage: 4000 };
        let mut idle = IdleDraw::new(Some(draw(250)));
        let window =
            (1..).find(|&window| idle.settles_with(vec![draw(current(window)); 4])).unwrap();
        (window, -idle.readings()[0].current)
    }

    #[test]
    fn a_gauge_is_read_until_it_has_forgotten_the_load() {
        assert_eq!(settled(|_| 250), (2, 250));
        assert_eq!(settled(|window| 250 + (1000 >> (2 * window))), (5, 250));
        assert_eq!(settled(|window| if window < 6 { 1250 } else { 250 }), (7, 250));
    }

    #[test]
    fn an_idle_that_has_really_risen_is_taken_in_the_end() {
        assert_eq!(settled(|_| 600), (MOST_WINDOWS, 600));
    }
}
