//! How the command ends: its status, and the one line that explains an error.

use std::process::ExitCode;

use clap::error::ErrorKind;
use pocketbench_protocol::{Failure, FailureKind};

use crate::console;

#[derive(Clone, Copy)]
pub(crate) enum Outcome {
    Done = 0,
    /// A cell or a runner failed, or a checked document is stale.
    Failed = 1,
    BadInput = 2,
    Interrupted = 130,
}

pub(crate) fn code(result: anyhow::Result<Outcome>) -> ExitCode {
    let outcome = result.unwrap_or_else(|error| {
        console::error(format_args!("{error:#}"));
        match error.downcast_ref::<Failure>() {
            Some(failure) if failure.kind != FailureKind::Unsupported => Outcome::Failed,
            _ => Outcome::BadInput,
        }
    });
    ExitCode::from(outcome as u8)
}

pub(crate) fn usage(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        error.exit();
    }
    console::error(format_args!("{} (see --help)", explain(error)));
    ExitCode::from(Outcome::BadInput as u8)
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
