//! A whole report of chosen rows.

use anyhow::{Context, Result, ensure};
use pocketbench_protocol::Row;

use super::{csv, json, markdown, terminal};
use crate::html::{self, Chart};
use crate::page::{self, Block, Show};
use crate::{Filter, Licence, Limits, Recommendation, document, recommend};

/// The forms that a [`Report`] takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    Table,
    Markdown,
    /// One line for each cell.
    Csv,
    /// An array of summary records as they are stored, or the recommendation if one is asked for.
    Json,
    /// One page that opens offline. It always has a recommendation.
    Html,
}

/// Rows, and what is to be said about them.
#[derive(Clone)]
pub struct Report<'a> {
    rows: Vec<&'a Row>,
    show: Show,
    /// `Some` if the recommendation comes first.
    limits: Option<Limits>,
    licences: Option<&'a dyn Fn() -> Result<Vec<Licence>>>,
}

impl<'a> Report<'a> {
    pub fn new(rows: &'a [Row]) -> Self {
        Self { rows: rows.iter().collect(), show: Show::Report, limits: None, licences: None }
    }

    /// Keeps the rows that match. If none does, the error lists what there is.
    pub fn filter(mut self, filter: &Filter) -> Result<Self> {
        self.rows = filter.select(self.rows)?;
        Ok(self)
    }

    /// Chooses the tables, in place of [`Show::Report`].
    #[must_use]
    pub fn show(self, show: Show) -> Self {
        Self { show, ..self }
    }

    /// Puts what to ship before the tables.
    #[must_use]
    pub fn recommend(self, limits: Limits) -> Self {
        Self { limits: Some(limits), ..self }
    }

    /// `read` is called only for a recommendation, so that a faulty catalog stops no other report.
    /// Without it, no licence is known.
    #[must_use]
    pub fn licences(self, read: &'a dyn Fn() -> Result<Vec<Licence>>) -> Self {
        Self { licences: Some(read), ..self }
    }

    /// Whole lines, and the same bytes for the same rows.
    pub fn render(&self, output: Output) -> Result<String> {
        let one_table = !matches!(self.show, Show::Report | Show::Recommendation);
        ensure!(
            !(one_table && matches!(output, Output::Csv | Output::Json)),
            "CSV and JSON have cells, not tables: show that table in another format"
        );
        match output {
            Output::Table => Ok(terminal::page(&self.blocks()?)),
            Output::Markdown => Ok(markdown::page(&self.blocks()?)),
            Output::Csv => {
                ensure!(!self.advises(), "CSV has no place for a recommendation: use JSON");
                csv::table(&self.rows)
            }
            Output::Json if self.advises() => serde_json::to_string(&self.recommendation()?)
                .map(|line| line + "\n")
                .context("cannot write the recommendation as JSON"),
            Output::Json => json(self.rows.iter().copied()),
            Output::Html => {
                let tables = page::lay_out(&self.rows, self.show);
                html::page(&self.rows, &self.recommendation()?.blocks(), &tables)
            }
        }
    }

    /// False if there are limits, and nothing meets them for some device, workload or context.
    pub fn meets_limits(&self) -> Result<bool> {
        let is_limited = self.limits.as_ref().is_some_and(|limits| *limits != Limits::default());
        Ok(!is_limited || self.recommendation()?.advice.iter().all(|advice| advice.ship.is_some()))
    }

    pub fn charts(&self) -> Result<Vec<Chart>> {
        html::charts_of(&self.rows)
    }

    /// As [`update_document_rows`](crate::update_document_rows), with these rows and licences.
    /// Each marker chooses its own tables and limits.
    pub fn update(&self, document: &str) -> Result<String> {
        document::update(document, &Self { limits: None, ..self.clone() })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    fn advises(&self) -> bool {
        self.limits.is_some() || self.show == Show::Recommendation
    }

    fn blocks(&self) -> Result<Vec<Block>> {
        let mut blocks = if self.advises() { self.recommendation()?.blocks() } else { Vec::new() };
        blocks.extend(page::lay_out(&self.rows, self.show));
        Ok(blocks)
    }

    fn recommendation(&self) -> Result<Recommendation> {
        let licences = self.licences.map(|read| read()).transpose()?.unwrap_or_default();
        Ok(recommend::among(&self.rows, &self.limits.clone().unwrap_or_default(), &licences))
    }
}
