//! A conversation with one runner process.

mod event;
mod exit;
pub(crate) mod lines;
pub(crate) mod process;
mod program;
#[cfg(test)]
#[cfg(unix)]
mod tests;
#[cfg(test)]
mod usage_tests;
mod watchdog;

use std::process::Command;

use event::parse_event;
use pocketbench_protocol::{EngineInfo, Event, Hello, Job};
use process::{Heard, Process};
pub use program::{Finished, Program, Scratch};
use serde::Serialize;
use watchdog::Watchdog;

use crate::adb::Link;
use crate::session::event::Unreadable;
use crate::session::process::TICK;
use crate::suspension::Stopwatch;
use crate::{Contention, Stop, WorkLimits};

/// A running runner. Dropping it ends the runner, on its device too.
pub struct Session {
    process: Process,
    pub limits: WorkLimits,
    hello: Hello,
}

impl Session {
    pub(crate) fn start(
        command: Command,
        link: Option<Link>,
        limits: WorkLimits,
    ) -> Result<Self, Stop> {
        let mut process = Process::spawn(command, link)?;
        match wait_for_event(&mut process, &limits)? {
            (Event::Hello(hello), _) => Ok(Self { process, limits, hello }),
            _ => Err(Stop::failed(process.abandon("the runner did not begin with `hello`"))),
        }
    }

    pub fn hello(&self) -> &Hello {
        &self.hello
    }

    pub fn engine(&self) -> &EngineInfo {
        &self.hello.engine
    }

    /// For a runner on this machine.
    pub fn contention(&self) -> Option<Contention> {
        Contention::of(self.process.host_pid()?)
    }

    /// After an `error` event the runner can take another job. After any other failure it is gone.
    pub fn is_alive(&self) -> bool {
        self.process.takes_jobs()
    }

    pub fn ask(&mut self, job: &Job) -> Result<Event, Stop> {
        self.ask_raw(job).map(|(event, _)| event)
    }

    /// Sends all the jobs at once, so that the runner goes from one to the next with no wait for the
    /// link. After an error, the answers that follow are out of step.
    pub fn ask_in_a_row(&mut self, jobs: &[Job]) -> Result<Vec<Event>, Stop> {
        jobs.iter().try_for_each(|job| self.send(job))?;
        jobs.iter().map(|_| self.receive().map(|(event, _)| event)).collect()
    }

    /// Sends anything as a job. The answer comes with its line, which has the fields that we don't know.
    pub fn ask_raw(&mut self, job: &impl Serialize) -> Result<(Event, String), Stop> {
        self.send(job)?;
        self.receive()
    }

    fn send(&mut self, job: &impl Serialize) -> Result<(), Stop> {
        let line = serde_json::to_string(job)
            .map_err(|error| Stop::failed(format!("cannot encode a job: {error}")))?;
        Ok(self.process.send(line)?)
    }

    fn receive(&mut self) -> Result<(Event, String), Stop> {
        match wait_for_event(&mut self.process, &self.limits)? {
            (Event::Hello(_), _) => {
                Err(Stop::failed(self.process.abandon("the runner said `hello` twice")))
            }
            answer => Ok(answer),
        }
    }
}

/// The next event other than `progress`, and its line.
fn wait_for_event(process: &mut Process, limits: &WorkLimits) -> Result<(Event, String), Stop> {
    let mut waited = Stopwatch::start();
    let mut watchdog = Watchdog::new(limits.timeout);
    loop {
        limits.check().inspect_err(|_| process.kill())?;
        match process.listen(TICK) {
            Heard::Nothing => {}
            Heard::End => return Err(process.explain_end("the runner")),
            Heard::Line(line) => match parse_event(&line) {
                Ok(Event::Progress { tokens, cpu_ns }) => {
                    watchdog.note(waited.elapsed(), tokens, cpu_ns)
                }
                Ok(Event::Error(failure)) => return Err(failure.into()),
                Ok(event) => return Ok((event, line)),
                Err(Unreadable::Garbled(problem)) => {
                    return Err(Stop::Garbled(process.abandon(&problem)));
                }
                Err(Unreadable::OtherVersion(problem)) => {
                    return Err(Stop::failed(process.abandon(&problem)));
                }
            },
        }
        if let Some(hang) = watchdog.hang(waited.elapsed()) {
            return Err(Stop::failed(process.abandon(&hang)));
        }
    }
}
