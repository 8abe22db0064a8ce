//! A whole report of chosen rows.

use anyhow::Result;
use pocketbench_protocol::Row;

use super::{csv, json, markdown, terminal};
use crate::Filter;
use crate::page::{self, Show};

/// The forms that a [`Report`] takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    Table,
    Markdown,
    /// One line for each cell.
    Csv,
    /// An array of summary records, as they are stored.
    Json,
    /// One page with charts, which opens offline.
    Html,
}

/// Rows, and what is to be said about them.
#[derive(Clone, Debug)]
pub struct Report<'a> {
    rows: Vec<&'a Row>,
    show: Show,
}

impl<'a> Report<'a> {
    pub fn new(rows: &'a [Row]) -> Self {
        Self { rows: rows.iter().collect(), show: Show::Report }
    }

    /// Keeps the rows that match. If none does, the error lists what there is.
    pub fn filter(mut self, filter: &Filter) -> Result<Self> {
        self.rows = filter.select(self.rows)?;
        Ok(self)
    }

    /// Chooses the tables for the terminal and Markdown, in place of [`Show::Report`].
    #[must_use]
    pub fn show(self, show: Show) -> Self {
        Self { show, ..self }
    }

    /// Whole lines, and the same bytes for the same rows.
    pub fn render(&self, output: Output) -> Result<String> {
        let page = || page::lay_out(&self.rows, self.show);
        match output {
            Output::Table => Ok(terminal::page(&page())),
            Output::Markdown => Ok(markdown::page(&page())),
            Output::Html => crate::html::page(&self.rows, &[], &page()),
            Output::Csv => csv::table(&self.rows),
            Output::Json => json(self.rows.iter().copied()),
        }
    }
}
