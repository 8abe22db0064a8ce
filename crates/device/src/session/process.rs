//! A runner's process, or the adb client that stands for it.
//!
//! Each of its three pipes has a thread, which sleeps in the kernel until there is work. So no
//! runner can block the caller, and waiting takes no CPU from the one being timed.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use pocketbench_protocol::Failure;

use super::exit;
use super::lines::{Tail, read_line};
use crate::adb::Link;
use crate::platform::{self, Group, PeakWatch, Usage};
use crate::{Stop, suspension};

/// Room for the ids of millions of tokens. A longer line is cut, and then fails to parse.
const EVENT_BYTES: u64 = 64 << 20;

/// More than is kept of a line, so that a progress bar's last state is usually in it.
const STDERR_LINE_BYTES: u64 = 16 << 10;

/// Time for a runner to unmap a large model and exit, or for its last words to arrive.
const GRACE: Duration = Duration::from_secs(2);

/// Used only while a runner is ending, when nothing is being timed.
const POLL: Duration = Duration::from_millis(5);

/// Often enough for Ctrl-C to feel instant, and seldom enough to cost the timed runner nothing.
pub(super) const TICK: Duration = Duration::from_millis(100);

pub(crate) enum Heard {
    Line(String),
    Nothing,
    End,
}

pub(crate) struct Process {
    child: Child,
    /// `None` if the system refused one. Only the child itself can then be killed.
    group: Option<Group>,
    peak: PeakWatch,
    watches_memory: bool,
    usage: Usage,
    /// `None` once the runner's input is closed.
    jobs: Option<Sender<String>>,
    lines: Receiver<String>,
    stderr: Arc<Mutex<Tail>>,
    stderr_reader: JoinHandle<()>,
    link: Option<Link>,
    device_pid: Arc<OnceLock<u32>>,
    /// When the child was reaped, and with what.
    ended: Option<(Instant, Option<ExitStatus>)>,
}

impl Process {
    /// With a `link`, the command must print the runner's process id first.
    pub(crate) fn spawn(mut command: Command, link: Option<Link>) -> Result<Self, Failure> {
        // In a group of its own, Ctrl-C reaches only us, and isn't mistaken for a crash.
        platform::in_own_group(&mut command)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn().map_err(|error| {
            let program = if link.is_some() { "adb" } else { "the runner" };
            Failure::failed(format!("cannot start {program}: {error}"))
        })?;
        let group = if link.is_some() { Group::of_adb(&child) } else { Group::of(&child) };
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(Failure::failed("cannot open the runner's pipes"));
        };
        let device_pid = Arc::new(OnceLock::new());
        let tail = Arc::new(Mutex::new(Tail::default()));
        Ok(Self {
            group: group.ok(),
            peak: PeakWatch::new(&child),
            watches_memory: false,
            usage: Usage::default(),
            child,
            jobs: Some(write_jobs(stdin)),
            lines: read_lines(stdout, link.as_ref().map(|_| device_pid.clone())),
            stderr_reader: keep_tail(stderr, tail.clone()),
            stderr: tail,
            link,
            device_pid,
            ended: None,
        })
    }

    /// Has [`listen`](Self::listen) read the child's peak as it runs. On Linux, nothing else gives
    /// the peak of one that stays smaller than this process.
    pub(crate) fn watch_memory(&mut self) {
        self.watches_memory = true;
    }

    /// How the child ended, waiting a moment for that. `None` if it goes on, or if we killed it.
    pub(crate) fn status(&mut self) -> Option<ExitStatus> {
        wait_until(|| self.reap());
        self.ended?.1
    }

    /// What the child used, once it has ended, waiting a moment for that. Empty over adb, where the
    /// child is only the client.
    pub(crate) fn usage(&mut self) -> Usage {
        wait_until(|| self.reap());
        if self.link.is_some() { Usage::default() } else { self.usage }
    }

    /// `None` over adb, where the child is only the client.
    pub(crate) fn host_pid(&self) -> Option<u32> {
        self.link.is_none().then(|| self.child.id())
    }

    pub(crate) fn takes_jobs(&self) -> bool {
        self.jobs.is_some()
    }

    pub(crate) fn send(&mut self, line: String) -> Result<(), Failure> {
        let jobs = self.jobs.as_ref().ok_or_else(|| Failure::failed("the runner has ended"))?;
        // If the runner has stopped reading, waiting for its answer finds out why.
        let _ = jobs.send(line + "\n");
        Ok(())
    }

    pub(crate) fn listen(&mut self, limit: Duration) -> Heard {
        if self.watches_memory && self.ended.is_none() {
            self.peak.look();
        }
        let heard = self.lines.recv_timeout(limit);
        if self.ended.is_none() && platform::was_stopped(&self.child) {
            suspension::note();
        }
        match heard {
            Ok(line) if line.trim().is_empty() => Heard::Nothing,
            Ok(line) => Heard::Line(line),
            Err(RecvTimeoutError::Disconnected) => Heard::End,
            Err(RecvTimeoutError::Timeout) => {
                // A child of the runner can hold the pipe open after the runner has died.
                self.reap();
                let long_dead = self.ended.is_some_and(|(at, _)| at.elapsed() >= GRACE);
                if long_dead { Heard::End } else { Heard::Nothing }
            }
        }
    }

    /// Why the output of `what`, the runner or a tool, ended.
    pub(crate) fn explain_end(&mut self, what: &str) -> Stop {
        let Some(status) = self.status() else {
            return Stop::failed(
                self.abandon(&format!("{what} closed its output without an answer")),
            );
        };
        self.jobs = None;
        let stderr = self.last_words();
        let cause =
            exit::explain(status, self.link.as_ref(), &stderr).replacen("the runner", what, 1);
        exit::kind(status, self.link.is_some())(self.failure(&cause, &stderr))
    }

    /// Kills the runner because of `problem`, and gives that with its last words.
    pub(crate) fn abandon(&mut self, problem: &str) -> String {
        self.kill();
        self.failure(problem, &self.last_words())
    }

    pub(crate) fn kill(&mut self) {
        if !self.reap() {
            self.kill_on_device();
            self.kill_group();
            if self.group.is_none() {
                let _ = self.child.kill();
            }
            // A process that is stuck in a driver can outlast SIGKILL, so this wait has a limit too.
            wait_until(|| !matches!(self.try_wait(), Ok(None)));
            self.ended = Some((Instant::now(), None));
        }
        self.jobs = None;
    }

    /// Whether the child has ended. If it just has, whatever it left behind is killed.
    fn reap(&mut self) -> bool {
        if self.ended.is_none()
            && let Ok(Some(status)) = self.try_wait()
        {
            self.ended = Some((Instant::now(), Some(status)));
            self.kill_group();
            self.kill_on_device();
        }
        self.ended.is_some()
    }

    fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        let Some((status, usage)) = platform::try_wait(&mut self.child)? else { return Ok(None) };
        self.usage = Usage { peak_rss: self.peak.own(usage.peak_rss), ..usage };
        Ok(Some(status))
    }

    fn kill_group(&self) {
        self.group.iter().for_each(Group::kill);
    }

    fn kill_on_device(&self) {
        if let (Some(link), Some(pid)) = (&self.link, self.device_pid.get()) {
            link.kill(*pid);
        }
    }

    fn last_words(&self) -> String {
        wait_until(|| self.stderr_reader.is_finished());
        self.stderr.lock().map(|tail| tail.text()).unwrap_or_default()
    }

    fn failure(&self, cause: &str, stderr: &str) -> String {
        if stderr.is_empty() {
            return cause.into();
        }
        // adb's errors name the device, and failures go into results that are shared.
        let stderr = match &self.link {
            Some(link) => link.without_serial(stderr),
            None => stderr.into(),
        };
        format!("{cause}; stderr: {stderr}")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.jobs = None;
        wait_until(|| self.reap());
        self.kill();
    }
}

/// Gives up after [`GRACE`].
fn wait_until(mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() && start.elapsed() < GRACE {
        thread::sleep(POLL);
    }
}

fn write_jobs(mut stdin: impl Write + Send + 'static) -> Sender<String> {
    let (sender, jobs) = mpsc::channel::<String>();
    thread::spawn(move || jobs.iter().try_for_each(|job| stdin.write_all(job.as_bytes())));
    sender
}

/// With `device_pid`, the first line is the runner's process id on its device.
fn read_lines(
    stdout: impl Read + Send + 'static,
    mut device_pid: Option<Arc<OnceLock<u32>>>,
) -> Receiver<String> {
    // With a bound, a runner that floods us waits on its pipe instead of filling our memory.
    let (sender, lines) = mpsc::sync_channel(1);
    thread::spawn(move || {
        let mut reader = BufReader::new(stdout);
        while let Some(line) = read_line(&mut reader, EVENT_BYTES) {
            let line = String::from_utf8_lossy(&line).into_owned();
            // To `kill`, the groups 0 and 1 mean its own and every process.
            if let (Some(slot), Ok(pid @ 2..)) = (device_pid.take(), line.trim().parse()) {
                let _ = slot.set(pid);
            } else if sender.send(line).is_err() {
                break;
            }
        }
    });
    lines
}

fn keep_tail(stderr: impl Read + Send + 'static, tail: Arc<Mutex<Tail>>) -> JoinHandle<()> {
    thread::spawn(move || {
        let mut reader = BufReader::new(stderr);
        while let Some(line) = read_line(&mut reader, STDERR_LINE_BYTES) {
            if let Ok(mut tail) = tail.lock() {
                tail.push(&line);
            }
            if !line.ends_with(b"\n") {
                let _ = reader.skip_until(b'\n');
            }
        }
    })
}
