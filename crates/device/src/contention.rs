//! How much of its cores' time a process on this machine loses to other work. Only Linux tells.

use std::fs;
use std::time::{Duration, Instant};

/// The unit of /proc/stat, which is the same on every Linux.
const TICK_SECONDS: f64 = 0.01;

/// Twice the share of their cores' time that mistral.rs's thread pools wait for each other on an idle
/// machine. A longer wait that no other work explains is for a CPU quota.
const MOST_OWN_WAIT: f64 = 0.2;

/// A reading of counters that only grow, in seconds.
pub struct Contention {
    pid: u32,
    at: Instant,
    own: Threads,
    machine: Machine,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Threads {
    ran: f64,
    /// Ready to run, with no core or no quota.
    queued: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Machine {
    busy: f64,
    /// Given to another virtual machine.
    stolen: f64,
}

/// Time on a core that a process wanted and didn't get.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lost {
    pub time: Duration,
    /// Of all the time that its cores had.
    pub share: f64,
}

impl Contention {
    pub(crate) fn of(pid: u32) -> Option<Self> {
        let threads = fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten();
        let each =
            threads.filter_map(|thread| fs::read_to_string(thread.path().join("schedstat")).ok());
        let own = each
            .filter_map(|text| Threads::parse(&text))
            .reduce(|a, b| Threads { ran: a.ran + b.ran, queued: a.queued + b.queued })?;
        let machine = Machine::parse(&fs::read_to_string("/proc/stat").ok()?)?;
        Some(Self { pid, at: Instant::now(), own, machine })
    }

    /// Since this reading, by a process that is meant to keep so many `cores` busy.
    pub fn lost(&self, cores: u32) -> Option<Lost> {
        self.until(&Self::of(self.pid)?, cores)
    }

    fn until(&self, later: &Self, cores: u32) -> Option<Lost> {
        let capacity = (later.at - self.at).as_secs_f64() * f64::from(cores);
        let (ran, queued) = (later.own.ran - self.own.ran, later.own.queued - self.own.queued);
        let busy = later.machine.busy - self.machine.busy;
        let own_share = (ran / busy.max(TICK_SECONDS)).min(1.0);
        let stolen = (later.machine.stolen - self.machine.stolen) * own_share;
        // Threads that queue behind each other have lost nothing, as their cores were all theirs.
        let waited = queued.min(capacity - ran);
        let explained =
            if waited > MOST_OWN_WAIT * capacity { waited } else { waited.min(busy - ran) };
        let lost = (explained.max(0.0) + stolen).min(capacity - ran).max(0.0);
        Some(Lost {
            time: Duration::try_from_secs_f64(lost).ok()?,
            share: lost / capacity.max(TICK_SECONDS),
        })
    }
}

impl Threads {
    fn parse(schedstat: &str) -> Option<Self> {
        match numbers(schedstat)?[..] {
            [ran, queued, ..] => Some(Self { ran: ran / 1e9, queued: queued / 1e9 }),
            _ => None,
        }
    }
}

impl Machine {
    fn parse(stat: &str) -> Option<Self> {
        let [user, nice, system, _idle, _iowait, _irq, _softirq, stolen, ..] =
            numbers(stat.lines().next()?.strip_prefix("cpu ")?)?[..]
        else {
            return None;
        };
        Some(Self { busy: (user + nice + system) * TICK_SECONDS, stolen: stolen * TICK_SECONDS })
    }
}

fn numbers(line: &str) -> Option<Vec<f64>> {
    line.split_whitespace()
        .map(|word| word.parse::<u64>().ok().map(|number| number as f64))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Over one second, for two cores.
    fn share(schedstat: &str, stat: &str) -> f64 {
        let start = Contention {
            pid: 0,
            at: Instant::now(),
            own: Threads::default(),
            machine: Machine::default(),
        };
        let (own, machine) = (Threads::parse(schedstat).unwrap(), Machine::parse(stat).unwrap());
        let end = Contention { pid: 0, at: start.at + Duration::from_secs(1), own, machine };
        (100.0 * start.until(&end, 2).unwrap().share).round()
    }

    #[test]
    fn waits_and_stolen_time_are_lost_unless_the_process_had_its_cores_anyway() {
        let busy = "cpu  200 0 0 0 0 0 0 0 0 0\ncpu0 1";
        assert_eq!(share("1000000000 1000000000 9", busy), 50.0, "other work took half");
        assert_eq!(share("2000000000 2000000000 9", busy), 0.0, "four threads on its two cores");
        assert_eq!(share("1800000000 200000000 9", busy), 10.0, "other work took a little");
        assert_eq!(
            share("1800000000 200000000 9", "cpu  180 0 0 20 0 0 0 0"),
            0.0,
            "its own pools"
        );
        assert_eq!(share("500000000 1500000000 9", "cpu  50 0 0 150 0 0 0 0"), 75.0, "a quota");
        assert_eq!(share("500000000 0 9", busy), 0.0, "it slept");
        assert_eq!(share("1400000000 0 9", "cpu  140 0 0 0 0 0 0 60"), 30.0, "stolen from it");
        assert_eq!(share("0 0 0", "cpu  140 0 0 0 0 0 0 60"), 0.0, "stolen from others");
    }

    #[test]
    fn counters_in_another_form_are_no_reading() {
        assert_eq!((Threads::parse("12"), Threads::parse("1 -2 3")), (None, None));
        assert_eq!((Machine::parse("cpu  1 2 3 4"), Machine::parse("")), (None, None));
    }
}
