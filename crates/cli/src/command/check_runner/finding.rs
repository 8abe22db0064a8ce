//! What each check found, printed as it comes.

use std::fmt::Display;

use anyhow::Result;
use pocketbench_protocol::Failure;

use crate::exit::Outcome;
use crate::{console, interrupt};

/// `Ok` says what was seen.
pub(super) type Finding = Result<String, Flaw>;

#[derive(Clone, Debug)]
pub(super) enum Flaw {
    /// It breaks the protocol, or would make a wrong number.
    Fail(String),
    /// A run will work, but may lose something.
    Warning(String),
    Skipped(String),
}

/// How a session describes a line that it can't read.
const STRAY_LINE: &str = "not a known event";

impl Flaw {
    pub(super) fn fail(expected: impl Display, actual: impl Display, remedy: &str) -> Self {
        Self::Fail(format!("expected {expected}, but got {actual}. Remedy: {remedy}"))
    }

    pub(super) fn warning(expected: impl Display, actual: impl Display, remedy: &str) -> Self {
        Self::fail(expected, actual, remedy).softened()
    }

    /// For a job that had no proper answer.
    pub(super) fn unanswered(expected: impl Display, failure: &Failure, remedy: &str) -> Self {
        let remedy = if failure.message.contains(STRAY_LINE) {
            "write only events to standard output, one a line, with every required field and whole \
             numbers; send logs to standard error"
        } else {
            remedy
        };
        Self::fail(expected, format_args!("this: {failure}"), remedy)
    }

    pub(super) fn softened(self) -> Self {
        match self {
            Self::Fail(text) => Self::Warning(text),
            other => other,
        }
    }
}

#[derive(Default)]
pub(super) struct Report {
    passed: u32,
    failed: u32,
    warnings: u32,
    skipped: u32,
}

impl Report {
    /// Whether the check did not fail.
    pub(super) fn add(&mut self, name: &str, finding: Finding) -> Result<bool> {
        // What Ctrl-C did to the runner is not its fault.
        if interrupt::requested() {
            return Ok(false);
        }
        let (count, word, text) = match &finding {
            Ok(text) => (&mut self.passed, "pass", text),
            Err(Flaw::Fail(text)) => (&mut self.failed, "FAIL", text),
            Err(Flaw::Warning(text)) => (&mut self.warnings, "warning", text),
            Err(Flaw::Skipped(text)) => (&mut self.skipped, "skipped", text),
        };
        *count += 1;
        // The runner supplies much of the text.
        console::print(&format!("{word:<7}  {name:<15}  {}", console::plain(text)))?;
        Ok(!matches!(finding, Err(Flaw::Fail(_))))
    }

    pub(super) fn stop_after(&mut self, name: &str) -> Result<()> {
        self.add("the rest", Err(Flaw::Skipped(format!("mend `{name}` first")))).map(drop)
    }

    pub(super) fn finish(self) -> Result<Outcome> {
        if interrupt::requested() {
            return Ok(Outcome::Interrupted);
        }
        let Self { passed, failed, warnings, skipped } = self;
        console::note(format_args!(
            "{passed} passed, {failed} failed, {warnings} warned, {skipped} skipped. \
             The protocol is in docs/adding-an-engine.md"
        ));
        Ok(if failed == 0 { Outcome::Done } else { Outcome::Failed })
    }
}
