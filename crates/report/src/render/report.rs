//! A whole report of chosen rows.

use anyhow::Result;
use pocketbench_protocol::Row;

use super::{json, markdown, terminal};
use crate::Filter;
use crate::page::{self, Show};

/// The forms that a [`Report`] takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    Table,
    Markdown,
    /// An array of summary records, as they are stored.
    Json,
}

/// Rows, and what is to be said about them.
#[derive(Clone, Debug)]
pub struct Report<'a> {
    rows: Vec<&'a Row>,
}

impl<'a> Report<'a> {
    pub fn new(rows: &'a [Row]) -> Self {
        Self { rows: rows.iter().collect() }
    }

    /// Keeps the rows that match. If none does, the error lists what there is.
    pub fn filter(mut self, filter: &Filter) -> Result<Self> {
        self.rows = filter.select(self.rows)?;
        Ok(self)
    }

    /// Whole lines, and the same bytes for the same rows.
    pub fn render(&self, output: Output) -> Result<String> {
        let page = || page::lay_out(&self.rows, Show::All);
        match output {
            Output::Table => Ok(terminal::page(&page())),
            Output::Markdown => Ok(markdown::page(&page())),
            Output::Json => json(self.rows.iter().copied()),
        }
    }
}
