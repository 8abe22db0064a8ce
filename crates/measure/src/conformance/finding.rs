//! What each check found.

use std::fmt::Display;

use anyhow::Result;
use pocketbench_device::Stop;

/// `Ok` says what was seen.
pub type Seen = Result<String, Flaw>;

#[derive(Clone, Debug)]
pub enum Flaw {
    /// It breaks the protocol, or would make a wrong number.
    Fail(String),
    /// A run will work, but may lose something.
    Warning(String),
    Skipped(String),
}

impl Flaw {
    pub(super) fn fail(expected: impl Display, actual: impl Display, remedy: &str) -> Self {
        Self::Fail(format!("expected {expected}, but got {actual}. Remedy: {remedy}"))
    }

    pub(super) fn warning(expected: impl Display, actual: impl Display, remedy: &str) -> Self {
        Self::fail(expected, actual, remedy).softened()
    }

    /// For a job that had no proper answer.
    pub(super) fn unanswered(expected: impl Display, stop: &Stop, remedy: &str) -> Self {
        let remedy = if matches!(stop, Stop::Garbled(_)) {
            "write only events to standard output, one a line, with every required field and whole \
             numbers; send logs to standard error"
        } else {
            remedy
        };
        Self::fail(expected, format_args!("this: {stop}"), remedy)
    }

    pub(super) fn softened(self) -> Self {
        match self {
            Self::Fail(text) => Self::Warning(text),
            other => other,
        }
    }
}

/// Hears of each check by its name, as it ends.
pub(super) struct Listener<'a>(pub &'a mut dyn FnMut(&str, &Seen) -> Result<()>);

impl Listener<'_> {
    /// Whether the check did not fail.
    pub(super) fn add(&mut self, name: &str, seen: Seen) -> Result<bool> {
        // What Ctrl-C did to the runner is not its fault.
        if crate::interrupt::requested() {
            return Ok(false);
        }
        (self.0)(name, &seen).map(|()| !matches!(seen, Err(Flaw::Fail(_))))
    }

    pub(super) fn stop_after(&mut self, name: &str) -> Result<()> {
        self.add("the rest", Err(Flaw::Skipped(format!("mend `{name}` first")))).map(drop)
    }
}
