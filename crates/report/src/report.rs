//! A whole report of chosen rows.

use anyhow::{Context, Result, ensure};
use pocketbench_results::Summary;

use crate::html::Charts;
use crate::page::{Block, Show};
use crate::recommend::Decision;
use crate::recommend::text::{self, Place};
use crate::render::{csv, json, markdown, terminal};
use crate::{Filter, Format, Licence, Limits, Recommendation, SizeUnit, html, page, recommend};

const MORE: &str =
    "`pocketbench report` has every table with --show report, and charts with --format html.";

/// Rows, and what is to be said about them.
#[derive(Clone)]
pub struct Report<'a> {
    rows: Vec<&'a Summary>,
    show: Show,
    /// `Some` if it says what to ship.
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

    /// Also says what to ship.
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
        ensure!(
            self.show.is_whole() || !matches!(format, Format::Csv | Format::Json),
            "CSV and JSON have cells, not tables: show that table in another format"
        );
        match format {
            Format::Table { width } => Ok(terminal::page(&self.blocks(Place::Last)?, width)),
            Format::Markdown => Ok(markdown::page(&self.blocks(Place::First)?)),
            Format::Csv => {
                ensure!(!self.advises(), "CSV has no place for a recommendation: use JSON");
                csv::table(&self.rows)
            }
            Format::Json if self.advises() => serde_json::to_string(&self.recommendation()?)
                .map(|line| line + "\n")
                .context("cannot write the recommendation as JSON"),
            Format::Json => json(&self.rows),
            Format::Html => html::page(&self.rows, &self.decisions()?, &self.show),
        }
    }

    /// For a terminal, and a command that gives its own answer.
    pub fn tables(&self, memory: SizeUnit, width: Option<u16>) -> String {
        terminal::page(&page::lay_out(&self.rows, &self.show, memory), width)
    }

    /// False if there are limits, and nothing meets them for some device, workload or context.
    pub fn meets_limits(&self) -> Result<bool> {
        let is_limited = self.limits.as_ref().is_some_and(|limits| *limits != Limits::default());
        Ok(!is_limited || self.recommendation()?.advice.iter().all(|advice| advice.ship.is_some()))
    }

    pub fn charts(&self) -> Result<Charts> {
        html::charts(&self.rows)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    fn advises(&self) -> bool {
        self.limits.is_some() || self.show.has_recommendation()
    }

    fn blocks(&self, place: Place) -> Result<Vec<Block>> {
        let is_brief = self.show == Show::BRIEF;
        let answer = match self.advises() {
            true => text::blocks(&self.rows, &self.decisions()?, place, !is_brief),
            false if is_brief => text::best_routes(&self.rows),
            false => Vec::new(),
        };
        // The recommendation's own table is then the one table.
        let tables = if is_brief && self.advises() {
            Vec::new()
        } else {
            page::lay_out(&self.rows, &self.show, SizeUnit::default())
        };
        let parts = if place == Place::First { [answer, tables] } else { [tables, answer] };
        let mut blocks = Vec::from_iter(parts.into_iter().flatten());
        // Under the last table, so that the answer stays at the end.
        let last = blocks.iter().rposition(|block| matches!(block, Block::Table(_)));
        if let Some(Block::Notes(notes)) = last.and_then(|last| blocks.get_mut(last + 1)) {
            notes.extend((is_brief && place == Place::Last).then(|| MORE.into()));
        }
        Ok(blocks)
    }

    fn decisions(&self) -> Result<Vec<Decision<'a>>> {
        let limits = self.limits.clone().unwrap_or_default();
        Ok(recommend::decide(&self.rows, &limits, &self.known_licences()?))
    }

    fn recommendation(&self) -> Result<Recommendation> {
        let limits = self.limits.clone().unwrap_or_default();
        Ok(recommend::recommend(&self.rows, &limits, &self.known_licences()?))
    }

    fn known_licences(&self) -> Result<Vec<Licence>> {
        Ok(self.licences.map(|read| read()).transpose()?.unwrap_or_default())
    }
}
