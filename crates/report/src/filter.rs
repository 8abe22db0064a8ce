//! Which rows a report is about. The command line and a document's markers choose alike.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use pocketbench_protocol::Engine;
use pocketbench_results::label::short_hash;
use pocketbench_results::{Connection, Summary, visible};

/// More would bury the rest of a one-line error.
const MOST_LISTED: usize = 20;

/// What rows can be chosen by. Letter case never matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attribute {
    Engine,
    Backend,
    /// A name, or `name:quant`.
    Model,
    Quant,
    /// `host`, a name, or an id as a report shortens it; failing those, part of a name.
    Device,
}

/// A row must have one of the values of each attribute that is given. The default keeps every row.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    wanted: Vec<(Attribute, Vec<String>)>,
}

impl Filter {
    /// No values ask for nothing.
    #[must_use]
    pub fn with(
        mut self,
        attribute: Attribute,
        values: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        let read = |value: &str| match Engine::as_spelt(value) {
            Ok(engine) if attribute == Attribute::Engine => engine.to_string(),
            _ => value.to_lowercase(),
        };
        let values = Vec::from_iter(values.into_iter().map(|value| read(value.as_ref().trim())));
        if !values.is_empty() {
            self.wanted.push((attribute, values));
        }
        self
    }

    /// The rows that match, in order. A value that matches none is an error that lists what there is.
    pub fn select<'a>(
        &self,
        rows: impl IntoIterator<Item = &'a Summary>,
    ) -> Result<Vec<&'a Summary>> {
        let all: Vec<&Summary> = rows.into_iter().collect();
        let mut rows = all.clone();
        let mut narrowed = Vec::new();
        for (attribute, values) in &self.wanted {
            let mut tests = Vec::new();
            for value in values {
                let named = all.iter().any(|row| attribute.is(row, value));
                let test = move |row: &Summary| match attribute {
                    Attribute::Device if !named => {
                        row.cell.device.name.to_lowercase().contains(value)
                    }
                    _ => attribute.is(row, value),
                };
                ensure!(all.iter().any(|row| test(row)), attribute.refusal(value, &all, &[]));
                tests.push(test);
            }
            let matches = |row: &&Summary| tests.iter().any(|test| test(row));
            let asked = values.join(",");
            ensure!(rows.iter().any(matches), attribute.refusal(&asked, &rows, &narrowed));
            rows.retain(matches);
            narrowed.push(format!("{} {asked:?}", attribute.word()));
        }
        Ok(rows)
    }
}

impl Attribute {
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

    fn is(self, row: &Summary, value: &str) -> bool {
        let (cell, device) = (&row.cell, &row.cell.device);
        let is = |name: &str| name.to_lowercase() == value;
        match self {
            Self::Model => is(&cell.model) || is(&self.of(row)),
            Self::Device => {
                (value == "host"
                    && device.connection == Connection::Host
                    && !row.cell.is_imported())
                    || [&device.name, &device.id, &short_hash(&device.id)]
                        .iter()
                        .any(|name| is(name))
            }
            _ => is(&self.of(row)),
        }
    }

    fn of(self, row: &Summary) -> String {
        let cell = &row.cell;
        match self {
            Self::Engine => cell.engine.to_string(),
            Self::Backend => cell.backend.to_string(),
            Self::Model => cell.model_name(),
            Self::Quant => cell.quant.clone().unwrap_or_default(),
            Self::Device => format!("{} ({})", cell.device.name, short_hash(&cell.device.id)),
        }
    }

    fn refusal(self, value: &str, rows: &[&Summary], narrowed: &[String]) -> String {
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
