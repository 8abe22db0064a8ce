//! A report in each format.

mod csv;
pub(crate) mod markdown;
pub(crate) mod report;
pub(crate) mod terminal;

use anyhow::{Context, Result};
use pocketbench_protocol::{Entry, Row, Summary};

use crate::page::{self, Column, Show, Table};
use crate::parallel;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Table,
    Markdown,
    /// An array of summary records, as they are stored.
    Json,
}

/// [`render_rows`] for summaries that have no details.
pub fn render(summaries: &[Summary], format: Format) -> Result<String> {
    render_rows(&summaries.iter().cloned().map(Row::from).collect::<Vec<_>>(), format)
}

/// Whole lines, and the same bytes for the same rows.
pub fn render_rows(rows: &[Row], format: Format) -> Result<String> {
    let page = || page::lay_out(&rows.iter().collect::<Vec<_>>(), Show::All);
    match format {
        Format::Table => Ok(terminal::page(&page())),
        Format::Markdown => Ok(markdown::page(&page())),
        Format::Json => json(rows),
    }
}

/// A table for the terminal, styled and escaped as a report's are. It ends in a newline.
pub fn plain_table(header: &[&str], rows: &[Vec<String>]) -> String {
    let count = rows.iter().map(Vec::len).fold(header.len(), usize::max);
    let columns = (0..count).map(|index| Column::text(header.get(index).unwrap_or(&""))).collect();
    terminal::table(&Table { columns, rows: rows.to_vec() })
}

fn json<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Result<String> {
    let line = |&row: &&Row| Entry::Summary(Box::new(row.clone())).to_line();
    let mut text = String::from("[");
    for (index, line) in parallel::map(&Vec::from_iter(rows), line).into_iter().enumerate() {
        let line = line.context("cannot write a summary as JSON")?;
        text.extend([if index == 0 { "\n" } else { ",\n" }, line.trim_end()]);
    }
    Ok(text + "\n]\n")
}
