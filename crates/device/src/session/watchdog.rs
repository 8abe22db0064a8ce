//! Tells a hung runner from a slow one.

use std::time::Duration;

use pocketbench_protocol::Nanos;

/// A deadlock needn't cost the whole timeout, but a GPU driver may compile for many seconds in
/// another process.
const IDLE_LIMIT: Duration = Duration::from_secs(60);

/// Of one core. Printing a progress line a second takes far less, and reading a file far more.
const IDLE_CPU_SHARE: f64 = 0.005;

/// Watches one wait for an answer. Times are from its start.
#[derive(Default)]
pub(super) struct Watchdog {
    timeout: Duration,
    tokens: u64,
    last_token: Duration,
    /// The last time that the runner was seen at work, and its CPU time then.
    last_busy: Option<(Duration, Nanos)>,
    idle_for: Duration,
}

impl Watchdog {
    pub(super) fn new(timeout: Duration) -> Self {
        Self { timeout, ..Self::default() }
    }

    pub(super) fn note(&mut self, now: Duration, tokens: u64, cpu: Option<Nanos>) {
        if tokens > self.tokens {
            (self.tokens, self.last_token, self.last_busy) = (tokens, now, None);
        }
        if let (Some((since, before)), Some(cpu)) = (self.last_busy, cpu) {
            let span = now.saturating_sub(since);
            if cpu.since(before).as_secs() <= span.as_secs_f64() * IDLE_CPU_SHARE {
                self.idle_for = span;
                return;
            }
        }
        (self.last_busy, self.idle_for) = (cpu.map(|cpu| (now, cpu)), Duration::ZERO);
    }

    /// What shows that the runner has hung, if it has.
    pub(super) fn hang(&self, now: Duration) -> Option<String> {
        let (span, symptom) = if self.idle_for >= IDLE_LIMIT.min(self.timeout) {
            (IDLE_LIMIT.min(self.timeout), "next to no CPU use")
        } else if now.saturating_sub(self.last_token) >= self.timeout {
            (self.timeout, "no token and no answer")
        } else {
            return None;
        };
        Some(format!("the runner hung ({symptom} for {} s) and was killed", span.as_secs_f64()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays one progress event a second, and gives the second and the words of the first hang.
    fn first_hang(event: impl Fn(u64) -> (u64, Option<u64>)) -> Option<(u64, String)> {
        let mut watchdog = Watchdog::new(Duration::from_secs(300));
        (1..1000).find_map(|second| {
            let (now, (tokens, cpu)) = (Duration::from_secs(second), event(second));
            watchdog.note(now, tokens, cpu.map(Nanos));
            watchdog.hang(now).map(|hang| (second, hang))
        })
    }

    #[test]
    fn a_slow_runner_that_makes_tokens_never_hangs() {
        assert_eq!(first_hang(|second| (second / 200, Some(second * 1_000_000_000))), None);
        assert_eq!(first_hang(|second| (second / 30, Some(0))), None);
    }

    #[test]
    fn a_runner_that_spins_or_gives_no_cpu_time_gets_the_whole_timeout() {
        for cpu in [Some(1_000_000_000), None] {
            let (second, hang) = first_hang(|second| (0, cpu.map(|cpu| cpu * second))).unwrap();
            assert_eq!(second, 300);
            assert!(hang.contains("no token and no answer for 300 s"), "{hang}");
        }
    }

    #[test]
    fn a_deadlock_is_found_a_minute_after_the_work_stops() {
        let cpu = |second: u64| second.min(10) * 1_000_000_000 + second * 100_000;
        let (second, hang) = first_hang(|second| (0, Some(cpu(second)))).unwrap();
        assert_eq!(second, 70);
        assert!(hang.contains("next to no CPU use for 60 s"), "{hang}");
    }
}
