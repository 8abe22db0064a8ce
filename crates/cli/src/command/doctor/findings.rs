//! What the checks found. Each line is printed as it comes, and kept for the report.

use std::fmt::Display;

use anyhow::Result;

use crate::console::{self, plain};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Level {
    Ok,
    /// A run will work, but will lose something.
    Warning,
    /// It blocks a run.
    Fault,
}

#[derive(Default)]
pub(super) struct Findings {
    transcript: String,
    faults: usize,
}

impl Findings {
    pub(super) fn heading(&mut self, text: impl Display) -> Result<()> {
        if !self.transcript.is_empty() {
            self.print("", "")?;
        }
        self.print("", text)
    }

    /// For a warning or a fault, `text` ends with the fix.
    pub(super) fn add(&mut self, level: Level, what: &str, text: impl Display) -> Result<()> {
        self.faults += usize::from(level == Level::Fault);
        let word = match level {
            Level::Ok => "ok",
            Level::Warning => "warning",
            Level::Fault => "FAULT",
        };
        self.print(&format!("  {word:<7}  {what:<12}  "), text)
    }

    /// `level` is that of an error.
    pub(super) fn check(
        &mut self,
        level: Level,
        what: &str,
        result: Result<impl Display>,
    ) -> Result<()> {
        match result {
            Ok(text) => self.add(Level::Ok, what, text),
            Err(error) => self.add(level, what, format_args!("{error:#}")),
        }
    }

    /// For the report alone.
    pub(super) fn detail(&mut self, text: &str) {
        for line in text.lines() {
            self.transcript.push_str(&format!("           | {}\n", plain(line)));
        }
    }

    pub(super) fn faults(&self) -> usize {
        self.faults
    }

    pub(super) fn transcript(&self) -> &str {
        &self.transcript
    }

    fn print(&mut self, start: &str, text: impl Display) -> Result<()> {
        self.transcript.push_str(&format!("{start}{}\n", plain(&text)));
        console::print(&console::line_after(start, text))
    }
}
