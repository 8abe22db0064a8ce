//! Runs one adb command to its end.

use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use crate::platform::Killer;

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
    thread::spawn(move || sender.send(child.wait_with_output()));
    let start = Instant::now();
    let output = loop {
        if let Ok(output) = receiver.recv_timeout(limit.min(HOPE_PERIOD)) {
            break output;
        }
        if start.elapsed() >= limit || !hope() {
            killer.kill();
            bail!("adb gave no answer in {} s: check the connection", start.elapsed().as_secs());
        }
    };
    let output = output.context("cannot read from adb")?;
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    if output.status.success() {
        return Ok(stdout);
    }
    // `adb push` prints its errors on stdout.
    let said = format!("{}\n{stdout}", String::from_utf8_lossy(&output.stderr));
    let lines: Vec<_> =
        said.lines().map(str::trim).filter(|line| !line.is_empty()).take(4).collect();
    if lines.is_empty() {
        bail!("adb ended with {}: check the connection", output.status);
    }
    bail!(lines.join("; "))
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
}
