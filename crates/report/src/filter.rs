//! Which rows a report is about. The command line and a document's markers choose alike.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use pocketbench_protocol::{Connection, Row};

use crate::page::outside::is_imported;
use crate::page::{short_hash, wording};
use crate::visible::visible;

/// More would bury the rest of a one-line error.
const MOST_LISTED: usize = 20;

/// What rows can be chosen by. Letter case never matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Facet {
    Engine,
    Backend,
    /// A name, or `name:quant`.
    Model,
    Quant,
    /// `host`, a name, or an id as a report shortens it; failing those, part of a name.
    Device,
}

/// A row must have one of the values of each facet that is given. The default keeps every row.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    wanted: Vec<(Facet, Vec<String>)>,
}

impl Filter {
    /// No values ask for nothing.
    #[must_use]
    pub fn with(mut self, facet: Facet, values: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let values = Vec::from_iter(values.into_iter().map(|value| value.as_ref().to_lowercase()));
        if !values.is_empty() {
            self.wanted.push((facet, values));
        }
        self
    }

    /// The rows that match, in order. A value that matches none is an error that lists what there is.
    pub fn select<'a>(&self, rows: impl IntoIterator<Item = &'a Row>) -> Result<Vec<&'a Row>> {
        let all: Vec<&Row> = rows.into_iter().collect();
        let mut rows = all.clone();
        let mut narrowed = Vec::new();
        for (facet, values) in &self.wanted {
            let mut tests = Vec::new();
            for value in values {
                let named = all.iter().any(|row| facet.is(row, value));
                let test = move |row: &Row| match facet {
                    Facet::Device if !named => row.cell.device.name.to_lowercase().contains(value),
                    _ => facet.is(row, value),
                };
                ensure!(all.iter().any(|row| test(row)), facet.refusal(value, &all, &[]));
                tests.push(test);
            }
            let matches = |row: &&Row| tests.iter().any(|test| test(row));
            let asked = values.join(",");
            ensure!(rows.iter().any(matches), facet.refusal(&asked, &rows, &narrowed));
            rows.retain(matches);
            narrowed.push(format!("{} {asked:?}", facet.word()));
        }
        Ok(rows)
    }
}

impl Facet {
    pub(crate) const ALL: [Self; 5] =
        [Self::Engine, Self::Backend, Self::Model, Self::Quant, Self::Device];

    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Engine => "engine",
            Self::Backend => "backend",
            Self::Model => "model",
            Self::Quant => "quant",
            Self::Device => "device",
        }
    }

    fn is(self, row: &Row, value: &str) -> bool {
        let (cell, device) = (&row.cell, &row.cell.device);
        let is = |name: &str| name.to_lowercase() == value;
        match self {
            Self::Model => is(&cell.model) || is(&self.of(row)),
            Self::Device => {
                (value == "host" && device.connection == Connection::Host && !is_imported(row))
                    || [&device.name, &device.id, &short_hash(&device.id)].iter().any(|it| is(it))
            }
            _ => is(&self.of(row)),
        }
    }

    fn of(self, row: &Row) -> String {
        let cell = &row.cell;
        match self {
            Self::Engine => cell.engine.to_string(),
            Self::Backend => cell.backend.to_string(),
            Self::Model => wording::model(&cell.model, &cell.quant),
            Self::Quant => cell.quant.clone(),
            Self::Device => format!("{} ({})", cell.device.name, short_hash(&cell.device.id)),
        }
    }

    fn refusal(self, value: &str, rows: &[&Row], narrowed: &[String]) -> String {
        let known: BTreeSet<String> = rows.iter().map(|row| self.of(row)).collect();
        let listed = Vec::from_iter(known.iter().take(MOST_LISTED).map(String::as_str)).join(", ");
        let advice = match known.len() {
            0 => "name some results".into(),
            1..=MOST_LISTED => format!("choose from {listed}"),
            count => format!("choose from {listed} and {} more", count - MOST_LISTED),
        };
        let others: String = narrowed.iter().map(|other| format!("{other} and ")).collect();
        visible(&format!("no result matches {others}{} {value:?}: {advice}", self.word()))
    }
}
