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
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use pocketbench_protocol::{
    Detailed, EngineInfo, Event, Failure, HelloDetails, Job, LoadDetails, LoadSpec, LoadedDetails,
    Query, Reply,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Contention;
use crate::adb::Link;
use crate::suspension::Stopwatch;
use event::{parse_event, unknown_event};
pub use exit::cut_short;
use process::{Heard, Process};
pub use program::{Finished, Program, Scratch};
use watchdog::Watchdog;

/// Often enough for Ctrl-C to feel instant, and seldom enough to cost the timed runner nothing.
const TICK: Duration = Duration::from_millis(100);

/// A line that is neither `progress` nor `error`.
struct Answer {
    /// Or what is wrong with the line, if it must be one.
    event: Result<Event, String>,
    line: String,
}

#[derive(Clone, Debug)]
pub struct Limits {
    /// The longest wait for a new token or an answer.
    pub timeout: Duration,
    /// Set it to stop the runner. It is polled about every 100 ms.
    pub interrupted: Arc<AtomicBool>,
}

/// A running runner. Dropping it ends the runner, on its device too.
pub struct Session {
    process: Process,
    limits: Limits,
    engine: EngineInfo,
    offers: HelloDetails,
}

impl Session {
    pub(crate) fn start(
        command: Command,
        link: Option<Link>,
        limits: Limits,
    ) -> Result<Self, Failure> {
        let mut process = Process::spawn(command, link)?;
        let Answer { event, line } = wait_for_event(&mut process, &limits, &mut || {})?;
        let offers = serde_json::from_str(&line).unwrap_or_default();
        match event {
            Ok(Event::Hello { engine, .. }) => Ok(Self { process, limits, engine, offers }),
            Ok(_) => Err(process.abandon("the runner did not begin with `hello`")),
            Err(problem) => Err(process.abandon(&problem)),
        }
    }

    pub fn engine(&self) -> &EngineInfo {
        &self.engine
    }

    /// The queries that the runner says it knows.
    pub fn offers(&self) -> &HelloDetails {
        &self.offers
    }

    /// For a runner on this machine.
    pub fn contention(&self) -> Option<Contention> {
        Contention::of(self.process.host_pid()?)
    }

    /// Sends a job and returns its answer, calling `progress` about every 100 ms meanwhile.
    ///
    /// After an `error` event the runner can take another job. After any other failure it is gone.
    pub fn ask(&mut self, job: &Job, progress: &mut dyn FnMut()) -> Result<Event, Failure> {
        let answer = self.exchange(job, progress)?;
        answer.event.map_err(|problem| self.process.abandon(&problem))
    }

    /// [`ask`](Self::ask) for a `load` job, with the details of both the job and its answer.
    pub fn load(
        &mut self,
        spec: &LoadSpec,
        details: &LoadDetails,
        progress: &mut dyn FnMut(),
    ) -> Result<Detailed<Event, LoadedDetails>, Failure> {
        self.ask_detailed(&Job::Load(spec.clone()), details, progress)
    }

    /// [`ask`](Self::ask), with the details of both the job and its answer.
    pub fn ask_detailed<D: DeserializeOwned>(
        &mut self,
        job: &Job,
        details: &impl Serialize,
        progress: &mut dyn FnMut(),
    ) -> Result<Detailed<Event, D>, Failure> {
        let Answer { event, line } = self.exchange(&Detailed { core: job, details }, progress)?;
        let core = event.map_err(|problem| self.process.abandon(&problem))?;
        Ok(Detailed { core, details: self.read(&line)? })
    }

    pub fn query(&mut self, query: &Query, progress: &mut dyn FnMut()) -> Result<Reply, Failure> {
        let answer = self.exchange(query, progress)?;
        self.read(&answer.line)
    }

    fn read<T: DeserializeOwned>(&mut self, line: &str) -> Result<T, Failure> {
        serde_json::from_str(line)
            .map_err(|error| self.process.abandon(&unknown_event(line, &error)))
    }

    fn exchange(
        &mut self,
        job: &impl Serialize,
        progress: &mut dyn FnMut(),
    ) -> Result<Answer, Failure> {
        let line = serde_json::to_string(job)
            .map_err(|error| Failure::failed(format!("cannot encode a job: {error}")))?;
        self.process.send(line)?;
        match wait_for_event(&mut self.process, &self.limits, progress)? {
            Answer { event: Ok(Event::Hello { .. }), .. } => {
                Err(self.process.abandon("the runner said `hello` twice"))
            }
            answer => Ok(answer),
        }
    }
}

/// The next event other than `progress`.
fn wait_for_event(
    process: &mut Process,
    limits: &Limits,
    progress: &mut dyn FnMut(),
) -> Result<Answer, Failure> {
    let (start, mut waited) = (Instant::now(), Stopwatch::start());
    let mut watchdog = Watchdog::new(start, limits.timeout);
    let mut next_tick = Instant::now() + TICK;
    loop {
        if limits.interrupted.load(Ordering::Relaxed) {
            process.kill();
            return Err(Failure::failed("interrupted"));
        }
        match process.listen(next_tick.saturating_duration_since(Instant::now())) {
            Heard::Nothing => {}
            Heard::End => return Err(process.explain_end()),
            Heard::Line(line) => match parse_event(&line) {
                Ok(Event::Progress { tokens, cpu_ns }) => {
                    watchdog.note(start + waited.elapsed(), tokens, cpu_ns)
                }
                Ok(Event::Error(failure)) => return Err(failure),
                event => return Ok(Answer { event, line }),
            },
        }
        let now = Instant::now();
        if let Some(hang) = watchdog.hang(start + waited.elapsed()) {
            return Err(process.abandon(&hang));
        }
        if now >= next_tick {
            progress();
            next_tick = now + TICK;
        }
    }
}
