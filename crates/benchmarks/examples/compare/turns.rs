//! Runs two programs at once, in short turns, so that both meet the same drift in the machine's speed.
//!
//! Each is stopped for every other turn while its clock goes on, so a rate that it measures must be
//! divided by its share of the time.

use std::fs::{self, File};
use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Output};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::command;

/// A shared machine's speed changes by 10% or more within a second.
const TURN: Duration = Duration::from_millis(20);

/// Between turns, so that neither side pays for stopping the other, and each starts on idle cores.
const GAP: Duration = Duration::from_millis(2);

pub(crate) struct Outcome {
    pub(crate) said: String,
    /// Of the time, that in which it was not stopped.
    pub(crate) share: f64,
}

/// Both programs time their last work, so the one that takes longer starts earlier.
#[derive(Default)]
pub(crate) struct Turns {
    /// How many more turns the first program needed than the second, in each run so far.
    leads: Vec<i64>,
}

impl Turns {
    pub(crate) fn run(&mut self, [first, second]: [Command; 2]) -> Result<[Outcome; 2]> {
        let lists_children = Path::new("/proc/thread-self/children").exists();
        ensure!(lists_children, "--in-turns needs Linux, with /proc/PID/task/TID/children");
        self.leads.sort_unstable();
        let lead = self.leads.get(self.leads.len() / 2).copied().unwrap_or(0);
        let mut sides = [Side::new(first, -lead)?, Side::new(second, lead)?];

        // A side that has yet to start, or has ended, leaves its turns idle.
        let mut start = Instant::now();
        while sides.iter().any(|side| side.status.is_none()) {
            for side in &mut sides {
                sleep_until(start);
                side.take_turn(start + TURN)?;
                start += TURN + GAP;
            }
        }
        let [first, second] = &mut sides;
        self.leads.push(first.turns - second.turns);
        Ok([first.outcome()?, second.outcome()?])
    }
}

struct Side {
    command: Command,
    /// Turns to let pass before it starts, if positive.
    wait: i64,
    child: Option<Child>,
    status: Option<ExitStatus>,
    /// Its own and its descendants', as of its last turn.
    processes: Vec<u32>,
    turns: i64,
    ran: Duration,
    // Files, as a pipe that nobody reads would fill.
    stdout: File,
    stderr: File,
}

impl Side {
    fn new(mut command: Command, wait: i64) -> Result<Self> {
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        let (child, status, processes, ran) = (None, None, Vec::new(), Duration::ZERO);
        Ok(Self { command, wait, child, status, processes, turns: 0, ran, stdout, stderr })
    }

    fn take_turn(&mut self, end: Instant) -> Result<()> {
        if self.wait > 0 || self.status.is_some() {
            self.wait -= 1;
            return Ok(());
        }
        let child = match &mut self.child {
            Some(child) => child,
            None => {
                let child = self.command.spawn();
                self.child.insert(child.with_context(|| command::cannot_start(&self.command))?)
            }
        };
        let start = Instant::now();
        signal(&self.processes, libc::SIGCONT);
        sleep_until(end);
        signal(&self.processes, libc::SIGSTOP);
        self.ran += start.elapsed();
        // Looking for new ones takes longer the more threads there are, so it comes after the turn.
        self.processes = family(child.id());
        signal(&self.processes, libc::SIGSTOP);
        self.turns += 1;
        self.status = child.try_wait()?;
        Ok(())
    }

    fn outcome(&mut self) -> Result<Outcome> {
        let read = |file: &mut File| -> Result<Vec<u8>> {
            let mut bytes = Vec::new();
            file.rewind()?;
            file.read_to_end(&mut bytes)?;
            Ok(bytes)
        };
        let status = self.status.context("it has not ended")?;
        let (stdout, stderr) = (read(&mut self.stdout)?, read(&mut self.stderr)?);
        let said = command::stdout(&self.command, Output { status, stdout, stderr })?;
        let turn = self.ran.as_secs_f64() / self.turns as f64;
        Ok(Outcome { said, share: turn / (2 * (TURN + GAP)).as_secs_f64() })
    }
}

impl Drop for Side {
    fn drop(&mut self) {
        if let (Some(child), None) = (&mut self.child, self.status) {
            signal(&family(child.id()), libc::SIGKILL);
            let _ = child.wait();
        }
    }
}

fn sleep_until(time: Instant) {
    sleep(time.saturating_duration_since(Instant::now()));
}

/// It and its descendants.
fn family(process: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let lists =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    let children: String = lists.collect();
    children.split_whitespace().flat_map(str::parse).flat_map(family).chain([process]).collect()
}

fn signal(processes: &[u32], signal: libc::c_int) {
    for process in processes {
        // SAFETY: the call takes no pointer. It fails only for a process that has just ended.
        unsafe { libc::kill(process.cast_signed(), signal) };
    }
}
