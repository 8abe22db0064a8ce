//! Results go to standard output and everything else to standard error. Unlike `println!`, these
//! don't panic when the reader has gone.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};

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
    let _ = writeln!(io::stderr(), "{}", plain(message));
}

pub(crate) fn warn(message: impl Display) {
    note(format_args!("warning: {message}"));
}

pub(crate) fn error(message: impl Display) {
    note(format_args!("error: {message}"));
}
