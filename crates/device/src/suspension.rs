//! Time in which this process or a runner stood still: after Ctrl-Z, in a paused container, or with
//! the machine asleep. It is no part of a time limit, and it spoils whatever was being timed.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use crate::platform;

/// Twice the longest that any wait sleeps between two looks at its [`Stopwatch`].
const LONGEST_LAP: Duration = Duration::from_millis(500);

/// Seldom enough to cost the timed runner nothing.
const BEAT: Duration = Duration::from_millis(500);

/// A thread that only sleeps is not kept waiting this long by any ordinary load.
const LONGEST_GAP: Duration = Duration::from_secs(2);

static COUNT: AtomicU64 = AtomicU64::new(0);

/// By the calendar's clock, as the steady one stops while the machine sleeps.
static LAST_BEAT: LazyLock<Mutex<SystemTime>> = LazyLock::new(|| {
    platform::on_continue(note);
    thread::spawn(|| {
        loop {
            thread::sleep(BEAT);
            beat();
        }
    });
    Mutex::new(SystemTime::now())
});

/// A number that grows with each suspension after the first call. A signal tells of even the
/// shortest stop. A pause or a sleep sends none, and shows as a gap between two beats.
pub fn suspensions() -> u64 {
    // After a gap, the caller may well wake before the thread does.
    beat();
    COUNT.load(Ordering::SeqCst)
}

/// A signal's handler may call this.
pub(crate) fn note() {
    COUNT.fetch_add(1, Ordering::SeqCst);
}

fn beat() {
    let mut last = LAST_BEAT.lock().unwrap_or_else(PoisonError::into_inner);
    let now = SystemTime::now();
    if now.duration_since(*last).is_ok_and(|gap| gap > LONGEST_GAP) {
        note();
    }
    *last = now;
}

/// The time that a wait has really spent listening.
pub(crate) struct Stopwatch {
    looked: Instant,
    counted: Duration,
}

impl Stopwatch {
    pub(crate) fn start() -> Self {
        Self { looked: Instant::now(), counted: Duration::ZERO }
    }

    /// To be called at least every quarter of a second.
    pub(crate) fn elapsed(&mut self) -> Duration {
        self.elapsed_at(Instant::now())
    }

    fn elapsed_at(&mut self, now: Instant) -> Duration {
        let lap = now.saturating_duration_since(std::mem::replace(&mut self.looked, now));
        self.counted += lap.min(LONGEST_LAP);
        self.counted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_hours_suspension_counts_as_one_lap() {
        let mut watch = Stopwatch::start();
        let start = watch.looked;
        let counted = [100, 300, 3_600_300, 3_600_400]
            .map(|ms| watch.elapsed_at(start + Duration::from_millis(ms)).as_millis());
        assert_eq!(counted, [100, 300, 800, 900]);
    }
}
