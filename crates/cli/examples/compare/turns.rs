//! Runs two programs at once, in short turns, so that both meet the same drift in the machine's speed.
//!
//! Each is stopped for every other turn while its clock goes on, so it measures half its speed.

use std::fs::{self, File};
use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::command;

/// A shared machine's speed changes by 10% or more within a second, and a switch takes about 0.1 ms.
const TURN: Duration = Duration::from_millis(20);

/// What a rate that was measured in turns is multiplied by.
pub(crate) const SLOWDOWN: f64 = 2.0;

/// Both programs time their last work, so the one that takes longer starts earlier.
#[derive(Default)]
pub(crate) struct Turns {
    /// How many more turns the first program needed than the second, in each run so far.
    leads: Vec<i64>,
}

impl Turns {
    /// Returns what each printed.
    pub(crate) fn run(&mut self, [first, second]: [Command; 2]) -> Result<[String; 2]> {
        let lists_children = Path::new("/proc/thread-self/children").exists();
        ensure!(lists_children, "--in-turns needs Linux, with /proc/PID/task/TID/children");
        self.leads.sort_unstable();
        let lead = self.leads.get(self.leads.len() / 2).copied().unwrap_or(0);
        let mut sides = [Side::new(first, -lead)?, Side::new(second, lead)?];

        // A side that has yet to start, or has ended, leaves its turns idle.
        let mut end = Instant::now();
        while sides.iter().any(|side| side.status.is_none()) {
            for side in &mut sides {
                end += TURN;
                side.take_turn(end)?;
            }
        }
        let [first, second] = &mut sides;
        self.leads.push(first.turns - second.turns);
        Ok([first.said()?, second.said()?])
    }
}

struct Side {
    command: Command,
    /// Turns to let pass before it starts, if positive.
    wait: i64,
    child: Option<Child>,
    status: Option<ExitStatus>,
    turns: i64,
    // Files, as a pipe that nobody reads would fill.
    stdout: File,
    stderr: File,
}

impl Side {
    fn new(mut command: Command, wait: i64) -> Result<Self> {
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        Ok(Self { command, wait, child: None, status: None, turns: 0, stdout, stderr })
    }

    fn take_turn(&mut self, end: Instant) -> Result<()> {
        let rest = || sleep(end.saturating_duration_since(Instant::now()));
        if self.wait > 0 || self.status.is_some() {
            self.wait -= 1;
            rest();
            return Ok(());
        }
        let child = match &mut self.child {
            Some(child) => child,
            None => {
                let child = self.command.spawn();
                self.child.insert(child.with_context(|| command::cannot_start(&self.command))?)
            }
        };
        signal_tree(child.id(), libc::SIGCONT);
        rest();
        signal_tree(child.id(), libc::SIGSTOP);
        self.turns += 1;
        self.status = child.try_wait()?;
        Ok(())
    }

    fn said(&mut self) -> Result<String> {
        let read = |file: &mut File| -> Result<Vec<u8>> {
            let mut bytes = Vec::new();
            file.rewind()?;
            file.read_to_end(&mut bytes)?;
            Ok(bytes)
        };
        let status = self.status.context("it has not ended")?;
        let (stdout, stderr) = (read(&mut self.stdout)?, read(&mut self.stderr)?);
        command::stdout(&self.command, Output { status, stdout, stderr })
    }
}

impl Drop for Side {
    fn drop(&mut self) {
        if let (Some(child), None) = (&mut self.child, self.status) {
            signal_tree(child.id(), libc::SIGKILL);
            let _ = child.wait();
        }
    }
}

/// A runner is in a process group of its own, so it is found as its parent's child.
fn signal_tree(process: u32, signal: libc::c_int) {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let lists = threads.filter_map(|it| fs::read_to_string(it.path().join("children")).ok());
    for child in lists.collect::<String>().split_whitespace().flat_map(str::parse) {
        signal_tree(child, signal);
    }
    // SAFETY: the call takes no pointer. It fails only for a process that has just ended.
    unsafe { libc::kill(process.cast_signed(), signal) };
}
