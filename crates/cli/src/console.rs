//! Results go to standard output and everything else to standard error. Unlike `println!`, these
//! don't panic when the reader has gone.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use indicatif::ProgressBar;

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

/// Messages quote file names and other programs' output, which must stay one line of plain text.
pub(crate) fn plain(text: impl Display) -> String {
    text.to_string().replace(char::is_control, " ")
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
