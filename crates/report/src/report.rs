//! A whole report of chosen rows.

use anyhow::{Context, Result, ensure};
use pocketbench_results::Summary;

use crate::html::Chart;
use crate::page::{Block, Show};
use crate::render::{csv, json, markdown, terminal};
use crate::{Filter, Format, Licence, Limits, Recommendation, html, page, recommend};

/// Rows, and what is to be said about them.
#[derive(Clone)]
pub struct Report<'a> {
    rows: Vec<&'a Summary>,
    show: Show,
    /// `Some` if the recommendation comes first.
    pub(crate) limits: Option<Limits>,
    licences: Option<&'a dyn Fn() -> Result<Vec<Licence>>>,
}

impl<'a> Report<'a> {
    pub fn new(rows: &'a [Summary]) -> Self {
        Self { rows: rows.iter().collect(), show: Show::REPORT, limits: None, licences: None }
    }

    /// Keeps the rows that match. If none does, the error lists what there is.
    pub fn filter(mut self, filter: &Filter) -> Result<Self> {
        self.rows = filter.select(self.rows)?;
        Ok(self)
    }

    /// Chooses the tables, in place of [`Show::REPORT`].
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
    pub fn render(&self, format: Format) -> Result<String> {
        let one_table = !matches!(self.show, Show::REPORT | Show::RECOMMENDATION);
        ensure!(
            !(one_table && matches!(format, Format::Csv | Format::Json)),
            "CSV and JSON have cells, not tables: show that table in another format"
        );
        match format {
            Format::Table => Ok(terminal::page(&self.blocks()?)),
            Format::Markdown => Ok(markdown::page(&self.blocks()?)),
            Format::Csv => {
                ensure!(!self.advises(), "CSV has no place for a recommendation: use JSON");
                csv::table(&self.rows)
            }
            Format::Json if self.advises() => serde_json::to_string(&self.recommendation()?)
                .map(|line| line + "\n")
                .context("cannot write the recommendation as JSON"),
            Format::Json => json(&self.rows),
            Format::Html => {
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
        html::charts(&self.rows)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    fn advises(&self) -> bool {
        self.limits.is_some() || self.show == Show::RECOMMENDATION
    }

    fn blocks(&self) -> Result<Vec<Block>> {
        let mut blocks = if self.advises() { self.recommendation()?.blocks() } else { Vec::new() };
        blocks.extend(page::lay_out(&self.rows, self.show));
        Ok(blocks)
    }

    fn recommendation(&self) -> Result<Recommendation> {
        let licences = self.licences.map(|read| read()).transpose()?.unwrap_or_default();
        Ok(recommend::recommend(&self.rows, &self.limits.clone().unwrap_or_default(), &licences))
    }
}
