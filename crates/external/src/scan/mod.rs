//! Finds JSON, CSV and Markdown tables among the log lines of a terminal.

mod csv;
mod fields;
mod json;
mod label;
mod table;

use anyhow::{Result, ensure};
pub(crate) use fields::{AS_WRITTEN, Fields};
pub(crate) use json::each_object;
pub(crate) use label::Label;
pub(crate) use table::{Row, cells, is_header, table_rows};

pub(crate) use self::csv::{csv_rows, is_sql};

/// At five seconds each, they would take more than a day.
const MOST_TESTS: usize = 20_000;

/// What follows these whole words in a log's line, whatever comes before them.
pub(crate) fn after<'a>(line: &'a str, words: &str) -> Option<&'a str> {
    let (before, rest) = line.split_once(words)?;
    (!before.ends_with(|c: char| c.is_alphanumeric() || c == '_')).then(|| rest.trim())
}

/// `tests` were found up to this line.
pub(crate) fn check_count(tests: usize, line: usize) -> Result<()> {
    ensure!(tests <= MOST_TESTS, "line {line}: over {MOST_TESTS} tests: split the file");
    Ok(())
}
