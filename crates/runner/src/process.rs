//! A runner as a process: its streams, its heartbeat and its end.

#![allow(clippy::print_stderr, reason = "the host reads a runner's stderr for as long as it lives")]

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use crate::Inference;
use crate::outbox::Outbox;
use crate::platform::{exit_at_once, take_stdout};
use crate::probes::SystemProbes;
use crate::serve::answer_jobs;

/// Rare enough to cost the engine nothing, and often enough to notice soon that the host is gone.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// A runner's whole `main`: jobs on standard input, events on standard output.
pub fn main<E: Inference>() -> ExitCode {
    #[cfg(any(target_os = "linux", target_os = "android"))]
    die_first_when_memory_runs_out();
    // The host keeps the last lines of standard error, where a backtrace would bury the cause.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("the engine panicked: {}", panic.payload_as_str().unwrap_or("no message"));
    }));
    if io::stdin().is_terminal() {
        eprintln!("This is a runner, which reads JSON jobs. To measure it, use `pocketbench run`.");
    }
    match run::<E>() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("the runner lost its connection to pocketbench: {error}");
            ExitCode::FAILURE
        }
    }
}

/// adb's children inherit a score that shields them, so a model that is too large would get the
/// phone's apps killed, or freeze it, before its runner died.
#[cfg(any(target_os = "linux", target_os = "android"))]
fn die_first_when_memory_runs_out() {
    // Raising it takes no privilege. Where /proc is hidden, the measurement is as good without.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
}

fn run<E: Inference>() -> io::Result<()> {
    let outbox = Arc::new(Outbox::new(take_stdout()?));
    let probes = Arc::new(SystemProbes::new());

    let (heart_outbox, heart_probes) = (outbox.clone(), probes.clone());
    thread::Builder::new().name("heartbeat".into()).spawn(move || {
        while heart_outbox.report_progress(&*heart_probes).is_ok() {
            thread::sleep(HEARTBEAT);
        }
        // Nobody is listening, so don't go on heating the phone. Exit handlers are skipped
        // because the engine's threads are still using what they would destroy.
        exit_at_once()
    })?;

    answer_jobs::<E, _>(io::stdin().lock(), &outbox, probes)
}
