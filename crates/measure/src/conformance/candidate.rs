//! The runner under test, and processes of it whose every job has a deadline.

use std::cell::Cell;
use std::time::{Duration, Instant};

use pocketbench_device::{Device, Runner, Session, Stop, WorkLimits};

use super::finding::Flaw;
use crate::interrupt;

/// The session's own watchdog goes first, as it quotes the runner's last words.
const WATCHDOGS_LEAD: Duration = Duration::from_millis(500);

pub(super) struct RunnerUnderTest<'a> {
    pub(super) device: &'a Device,
    runner: Runner,
    timeout: Duration,
    hung: Cell<bool>,
}

pub(super) struct Process<'a> {
    candidate: &'a RunnerUnderTest<'a>,
    pub(super) session: Session,

    /// For the last answer, by our clock.
    pub(super) waited: Duration,
}

impl<'a> RunnerUnderTest<'a> {
    pub(super) fn new(device: &'a Device, runner: Runner, timeout: Duration) -> Self {
        Self { device, runner, timeout, hung: Cell::new(false) }
    }

    /// Whether any job has taken the whole timeout.
    pub(super) fn has_hung(&self) -> bool {
        self.hung.get()
    }

    pub(super) fn start(&self) -> Result<Process<'_>, Flaw> {
        let start = |deadline| {
            self.device
                .start(&self.runner, WorkLimits { deadline, ..interrupt::limits(self.timeout) })
        };
        let (session, waited) = self.in_time(start);
        let session = session.map_err(|stop| {
            let remedy = "make the file executable on this device, and have it write `hello` \
                          unasked, as its first line, and flush it. A script needs LF line \
                          endings and no byte order mark";
            Flaw::unanswered("`hello`", &stop, remedy)
        })?;
        Ok(Process { candidate: self, session, waited })
    }

    /// A session waits for as long as `progress` counts tokens, which a runner can do for ever.
    fn in_time<T>(
        &self,
        job: impl FnOnce(Option<Instant>) -> Result<T, Stop>,
    ) -> (Result<T, Stop>, Duration) {
        let start = Instant::now();
        let (answer, waited) = (job(Some(start + self.timeout + WATCHDOGS_LEAD)), start.elapsed());
        let answer = answer.map_err(|stop| {
            if waited < self.timeout {
                return stop;
            }
            self.hung.set(true);
            let cause = match stop {
                Stop::OverTime => format!("no answer in {} s", self.timeout.as_secs()),
                other => other.to_string(),
            };
            Stop::failed(format!("{cause} (if it is only slow, raise --timeout)"))
        });
        (answer, waited)
    }
}

impl Process<'_> {
    pub(super) fn ask<T>(
        &mut self,
        job: impl FnOnce(&mut Session) -> Result<T, Stop>,
    ) -> Result<T, Stop> {
        let (answer, waited) = self.candidate.in_time(|deadline| {
            self.session.limits.deadline = deadline;
            job(&mut self.session)
        });
        self.waited = waited;
        answer
    }
}
