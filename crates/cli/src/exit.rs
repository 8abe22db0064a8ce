//! How the command ends: its status, and the one line that explains an error.

use std::process::ExitCode;

use clap::error::ErrorKind;
use pocketbench_device::Stop;
use pocketbench_protocol::FailureKind;

use crate::console;

#[derive(Clone, Copy)]
pub(crate) enum Exit {
    Done = 0,
    /// A cell or a runner failed, or a checked document is stale.
    Failed = 1,
    BadInput = 2,
    Interrupted = 130,
}

pub(crate) fn code(result: anyhow::Result<Exit>) -> ExitCode {
    let outcome = result.unwrap_or_else(|error| {
        console::error(format_args!("{error:#}"));
        match Stop::from(error).into_failure() {
            Ok(failure) if failure.kind != FailureKind::Unsupported => Exit::Failed,
            _ => Exit::BadInput,
        }
    });
    ExitCode::from(outcome as u8)
}

pub(crate) fn usage(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        error.exit();
    }
    console::error(format_args!("{} (see --help)", explain(error)));
    ExitCode::from(Exit::BadInput as u8)
}

/// clap's message, on one line.
pub(crate) fn explain(error: &clap::Error) -> String {
    let rendered = error.to_string();
    let explanation: Vec<_> = rendered
        .trim_start_matches("error: ")
        .split("\n\n")
        .filter(|part| !part.starts_with("Usage:") && !part.starts_with("For more information"))
        .map(|part| part.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect();
    explanation.join("; ")
}
