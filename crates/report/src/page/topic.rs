//! A table about some of a section's rows, which it has only where they have such figures.

use std::collections::BTreeMap;

use pocketbench_protocol::{Row, Status};

use super::Column;
use super::figures::DASH;
use super::notes::Notes;
use super::settings::Settings;

/// A line's figures, by the index of its row in the section.
pub(super) type Figures = (usize, Vec<String>);

pub(super) struct Topic {
    pub title: &'static str,
    pub columns: Vec<Column>,
    pub lines: Vec<Figures>,
    /// For the notes under the section's tables.
    pub legend: Vec<String>,
}

/// What topics are made from.
pub(super) struct Source<'a> {
    pub rows: &'a [&'a Row],
    pub settings: &'a Settings,
    pub notes: &'a mut Notes,
    /// This topic was asked for by name, so it has every row that can be in it.
    pub asked: bool,
}

impl<'a> Source<'a> {
    pub(super) fn ok_rows(&self) -> impl Iterator<Item = (usize, &'a Row)> + use<'a> {
        self.rows.iter().copied().enumerate().filter(|(_, row)| row.status == Status::Ok)
    }

    /// The text, or a dash that points to the reason under `field`.
    pub(super) fn or_reason(
        &mut self,
        text: Option<String>,
        missing: &BTreeMap<String, String>,
        field: &str,
    ) -> String {
        text.unwrap_or_else(|| self.dash(missing.get(field)))
    }

    pub(super) fn dash(&mut self, reason: Option<&String>) -> String {
        format!("{DASH} {}", self.notes.missing(reason))
    }
}

pub(super) fn numbers(titles: &[&str]) -> Vec<Column> {
    titles.iter().map(|title| Column::number(title)).collect()
}
