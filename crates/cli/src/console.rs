//! Results go to standard output and everything else to standard error. Unlike `println!`, these
//! don't panic when the reader has gone.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use console::Term;
use indicatif::ProgressBar;
use pocketbench_report::{Format, plain_table, wrap, wrap_after};

/// No table can be read in less.
const NARROWEST: u16 = 20;

/// The progress bar, which a message must not be drawn over.
static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// What our libraries have to say. Other crates' logs are not for users.
struct Messages;

pub(crate) fn install() {
    log::set_max_level(log::LevelFilter::Info);
    // It fails only if there is one already.
    let _ = log::set_logger(&Messages);
}

pub(crate) fn set_bar(bar: Option<ProgressBar>) {
    *BAR.lock().unwrap_or_else(PoisonError::into_inner) = bar;
}

impl log::Log for Messages {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.target().starts_with("pocketbench")
    }

    fn log(&self, record: &log::Record) {
        match record.level() {
            _ if !self.enabled(record.metadata()) => {}
            log::Level::Info => note(record.args()),
            _ => warn(record.args()),
        }
    }

    fn flush(&self) {}
}

/// Prints `text`, ending in one newline.
pub(crate) fn print(text: &str) -> Result<()> {
    match writeln!(io::stdout(), "{}", text.strip_suffix('\n').unwrap_or(text)) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("can't write to standard output"),
    }
}

/// `COLUMNS`, or else the terminal's, which a pager leaves on standard error. `None` where there is no
/// terminal, so that a log keeps whole lines to search.
pub(crate) fn width() -> Option<u16> {
    let told = std::env::var("COLUMNS").ok().and_then(|text| text.trim().parse().ok());
    let own = || Some(Term::stdout().size_checked().or_else(|| Term::stderr().size_checked())?.1);
    told.filter(|&columns| columns > 0).or_else(own).map(|columns| columns.max(NARROWEST))
}

pub(crate) fn format() -> Format {
    Format::Table { width: width() }
}

pub(crate) fn table(header: &[&str], rows: &[Vec<String>]) -> String {
    plain_table(header, rows, width())
}

/// One line of plain text, wrapped to the terminal. It ends in a newline.
pub(crate) fn line(text: impl Display) -> String {
    wrap(&plain(text), width())
}

/// The same, with all of its lines to the right of `start`.
pub(crate) fn line_after(start: &str, text: impl Display) -> String {
    wrap_after(start, &plain(text), width())
}

/// Messages quote file names and other programs' output, which must stay one line of plain text.
pub(crate) fn plain(text: impl Display) -> String {
    text.to_string().replace(char::is_control, " ")
}

/// A note of several sentences, wrapped. Others stay whole, as they hold paths and commands to copy.
pub(crate) fn explain(text: &str) {
    line(text).lines().for_each(note);
}

pub(crate) fn note(message: impl Display) {
    // There is nowhere left to report a failure to.
    let write = || drop(writeln!(io::stderr(), "{}", plain(&message)));
    BAR.lock()
        .unwrap_or_else(PoisonError::into_inner)
        .as_ref()
        .map_or_else(write, |bar| bar.suspend(write));
}

pub(crate) fn warn(message: impl Display) {
    note(format_args!("warning: {message}"));
}

pub(crate) fn error(message: impl Display) {
    note(format_args!("error: {message}"));
}
