//! The runner under test, and processes of it whose every job has a deadline.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use pocketbench_device::{Device, Limits, Runner, Session};
use pocketbench_protocol::Failure;

use super::finding::Flaw;
use crate::interrupt;

/// The session's own watchdog goes first, as it quotes the runner's last words.
const WATCHDOGS_LEAD: Duration = Duration::from_millis(500);

pub(super) struct Candidate<'a> {
    pub(super) device: &'a Device,
    runner: Runner,
    timeout: Duration,
    hung: Cell<bool>,
}

pub(super) struct Process<'a> {
    candidate: &'a Candidate<'a>,
    pub(super) session: Session,
    stop: Arc<AtomicBool>,
    /// For the last answer, by our clock.
    pub(super) waited: Duration,
}

impl<'a> Candidate<'a> {
    pub(super) fn new(device: &'a Device, runner: Runner, timeout: Duration) -> Self {
        Self { device, runner, timeout, hung: Cell::new(false) }
    }

    /// Whether any job has taken the whole timeout.
    pub(super) fn has_hung(&self) -> bool {
        self.hung.get()
    }

    pub(super) fn start(&self) -> Result<Process<'_>, Flaw> {
        let stop = interrupt::flag();
        let limits = Limits { timeout: self.timeout, interrupted: stop.clone() };
        let (session, waited) = self.in_time(&stop, || self.device.start(&self.runner, limits));
        let session = session.map_err(|failure| {
            let remedy = "make the file executable on this device, and have it write `hello` \
                          unasked, as its first line, and flush it. A script needs LF line \
                          endings and no byte order mark";
            Flaw::unanswered("`hello`", &failure, remedy)
        })?;
        Ok(Process { candidate: self, session, stop, waited })
    }

    /// A session waits for as long as `progress` counts tokens, which a runner can do for ever.
    fn in_time<T>(
        &self,
        stop: &AtomicBool,
        job: impl FnOnce() -> Result<T, Failure>,
    ) -> (Result<T, Failure>, Duration) {
        let (limit, (done, finished)) = (self.timeout + WATCHDOGS_LEAD, mpsc::channel::<()>());
        let (answer, waited) = thread::scope(|scope| {
            scope.spawn(move || {
                if finished.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
                    stop.store(true, Ordering::Relaxed);
                }
            });
            let start = Instant::now();
            let outcome = (job(), start.elapsed());
            drop(done);
            outcome
        });
        let answer = answer.map_err(|failure| {
            if waited < self.timeout {
                return failure;
            }
            self.hung.set(true);
            let cause = match failure.message.as_str() {
                "interrupted" => format!("no answer in {} s", self.timeout.as_secs()),
                _ => failure.message,
            };
            Failure::failed(format!("{cause} (if it is only slow, raise --timeout)"))
        });
        (answer, waited)
    }
}

impl Process<'_> {
    pub(super) fn ask<T>(
        &mut self,
        job: impl FnOnce(&mut Session) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let (answer, waited) = self.candidate.in_time(&self.stop, || job(&mut self.session));
        self.waited = waited;
        answer
    }
}
