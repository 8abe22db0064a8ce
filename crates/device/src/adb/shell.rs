//! A shell that stays open on a device. Asking it starts no process at either end, and it ends with
//! the connection, however briefly that drops.

use std::io::{self, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::Link;
use crate::platform::in_own_group;
use crate::session::lines::{read_line, shorten};
use crate::suspension::Stopwatch;

const END: &str = "@@pocketbench-end@@";

/// Sensors and services answer in kilobytes. Anything beyond this is dropped.
const ANSWER_BYTES: usize = 1 << 20;

/// Enough of adb's or the shell's last words to name a cause.
const QUOTED_CHARS: usize = 200;

/// For the shell to run its exit trap, so that the next run finds the device free.
const GRACE: Duration = Duration::from_secs(2);

/// As often as a [`Stopwatch`] must be looked at.
const LAP: Duration = Duration::from_millis(250);

pub(crate) struct Shell {
    /// Its input is taken away once the shell has failed.
    child: Child,
    lines: Receiver<String>,
}

impl Shell {
    pub(crate) fn open(link: &Link) -> Result<Self> {
        let (output, writer) = io::pipe()?;
        // In a group of its own, it outlives a Ctrl-C for long enough to clear up.
        let child = in_own_group(&mut link.shell_command("exec sh")?)
            .stdin(Stdio::piped())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn()
            .context("cannot run adb")?;
        let (sender, lines) = mpsc::sync_channel(64);
        thread::spawn(move || {
            let mut reader = BufReader::new(output);
            let lines = std::iter::from_fn(|| read_line(&mut reader, ANSWER_BYTES as u64));
            lines
                .map(|line| String::from_utf8_lossy(&line).into_owned())
                .try_for_each(|line| sender.send(line))
        });
        Ok(Self { child, lines })
    }

    /// What `script` prints. After an error, every later call fails too.
    pub(crate) fn run(&mut self, script: &str, limit: Duration) -> Result<String> {
        let answer = self.exchange(script, limit);
        if answer.is_err() {
            self.child.stdin = None;
            let _ = self.child.kill();
        }
        answer
    }

    fn exchange(&mut self, script: &str, limit: Duration) -> Result<String> {
        let input = self.child.stdin.as_mut().context("the connection is closed")?;
        // If the shell has gone, its last words are still to be read.
        let _ =
            input.write_all(format!("{{ {script}\n}} </dev/null\necho; echo {END}\n").as_bytes());

        let (mut waited, mut answer) = (Stopwatch::start(), String::new());
        while waited.elapsed() < limit {
            match self.lines.recv_timeout(LAP) {
                Ok(line) if line.trim_end() == END => return Ok(answer),
                Ok(line) if answer.len() < ANSWER_BYTES => answer.push_str(&line),
                Ok(_) | Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => match answer.trim().lines().last() {
                    Some(words) => bail!(shorten(words, QUOTED_CHARS)),
                    None => bail!("the connection is closed"),
                },
            }
        }
        bail!("no answer in {} s", limit.as_secs())
    }

    /// Lets it end by itself. Every later call fails.
    pub(crate) fn close(&mut self) {
        if self.child.stdin.take().is_some() {
            let deadline = Instant::now() + GRACE;
            while let Some(left) = deadline.checked_duration_since(Instant::now())
                && self.lines.recv_timeout(left).is_ok()
            {}
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        self.close();
    }
}
