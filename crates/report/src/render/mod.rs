//! A page in each format.

pub(crate) mod csv;
mod fit;
pub(crate) mod markdown;
pub(crate) mod terminal;

use anyhow::{Context, Result};
use pocketbench_results::{Record, Summary};

use crate::page::{Column, Table};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// For a terminal of this many columns. With none, lines are as long as they come.
    Table {
        width: Option<u16>,
    },
    Markdown,
    /// One line for each cell.
    Csv,
    /// An array of summary records as they are stored, or the recommendation if one is asked for.
    Json,
    /// One page that opens offline. It always has a recommendation.
    Html,
}

/// A table for the terminal, styled and escaped as a report's are. It ends in a newline.
pub fn plain_table(header: &[&str], rows: &[Vec<String>], width: Option<u16>) -> String {
    let count = rows.iter().map(Vec::len).fold(header.len(), usize::max);
    let columns = (0..count).map(|index| Column {
        is_key: index == 0,
        ..Column::text(header.get(index).unwrap_or(&""))
    });
    let table = Table { columns: columns.collect(), rows: rows.to_vec(), ..Table::default() };
    terminal::table(&table, width)
}

pub(crate) fn json(rows: &[&Summary]) -> Result<String> {
    let mut text = String::from("[");
    for (index, &row) in rows.iter().enumerate() {
        let line = Record::Summary(Box::new(row.clone()))
            .to_line()
            .context("cannot write a summary as JSON")?;
        text.extend([if index == 0 { "\n" } else { ",\n" }, line.trim_end()]);
    }
    Ok(text + "\n]\n")
}
