//! Runs one adb command to its end.

use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{io, thread};

use anyhow::{Context, Result, bail};

use crate::platform::Killer;
use crate::session::lines::shorten;
use crate::suspension::Stopwatch;

/// Twice the largest report that a tool may leave, which is the most that is ever asked for.
const OUTPUT_BYTES: u64 = 32 << 20;

/// A failed push names both of its paths before the cause, and adb allows 1,024 bytes for one.
const QUOTED_CHARS: usize = 4096;
const QUOTED_LINES: usize = 4;

/// Short beside the time that it takes to find a link dead.
const HOPE_PERIOD: Duration = Duration::from_millis(250);

/// What adb printed, if it ends well and within the time limit.
pub(super) fn call(command: &mut Command, limit: Duration) -> Result<String> {
    call_while(command, limit, || true)
}

/// The same, but given up as soon as there is no `hope` of an answer.
pub(super) fn call_while(
    command: &mut Command,
    limit: Duration,
    hope: impl Fn() -> bool,
) -> Result<String> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let child = command.spawn().context("cannot run adb")?;
    let killer = Killer::of(&child).context("cannot watch adb")?;
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(collect(child)));
    let mut waited = Stopwatch::start();
    let output = loop {
        if let Ok(output) = receiver.recv_timeout(limit.min(HOPE_PERIOD)) {
            break output;
        }
        if waited.elapsed() >= limit || !hope() {
            killer.kill();
            bail!("adb gave no answer in {} s: check the connection", waited.elapsed().as_secs());
        }
    };
    let output = output.context("cannot read adb's answer")?;
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    if output.status.success() {
        return Ok(stdout);
    }
    // `adb push` prints its errors on stdout.
    let said = format!("{}\n{stdout}", String::from_utf8_lossy(&output.stderr));
    let lines = said.lines().filter(|line| !line.trim().is_empty());
    let lines: Vec<_> = lines.take(QUOTED_LINES).map(|line| shorten(line, QUOTED_CHARS)).collect();
    if lines.is_empty() {
        bail!("adb ended with {}: check the connection", output.status);
    }
    bail!(lines.join("; "))
}

/// [`Child::wait_with_output`], with a limit on each stream.
fn collect(mut child: Child) -> io::Result<Output> {
    let (stdout, stderr) =
        child.stdout.take().zip(child.stderr.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    let stderr = thread::spawn(move || pocketbench_files::read(stderr, OUTPUT_BYTES));
    let streams = pocketbench_files::read(stdout, OUTPUT_BYTES)
        .and_then(|stdout| Ok((stdout, stderr.join().map_err(|_| io::ErrorKind::Other)??)));
    if streams.is_err() {
        let _ = child.kill();
    }
    let status = child.wait()?;
    streams.map(|(stdout, stderr)| Output { status, stdout, stderr })
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    #[test]
    fn a_call_that_never_ends_is_given_up() {
        let error = call(Command::new("sleep").arg("600"), Duration::from_millis(10)).unwrap_err();
        assert!(error.to_string().contains("no answer"), "{error}");
    }

    #[test]
    fn a_flood_on_either_stream_is_refused() {
        for script in ["exec cat /dev/zero", "exec cat /dev/zero >&2"] {
            let error = call(Command::new("sh").args(["-c", script]), Duration::from_secs(60));
            assert!(format!("{:#}", error.unwrap_err()).ends_with("over 32 MiB"), "{script}");
        }
    }
}
