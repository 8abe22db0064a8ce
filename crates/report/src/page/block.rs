//! What a page is made of.

use pocketbench_results::Summary;

use crate::page::devices;

pub(crate) enum Block {
    Heading(String),
    /// Starts with our own words, so that no name decides what kind of line it is.
    Line(String),
    /// The name of the table that follows.
    Title(String),
    Table(Table),
    /// Each is one line.
    Notes(Vec<String>),
    /// What the reader came for, in our own words, and the lines that back it.
    Answer(String, Vec<String>),
}

#[derive(Clone, Default)]
pub(crate) struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<String>>,
    /// One for each row, or none.
    pub subjects: Vec<Subject>,
}

impl Table {
    /// Each row ends in its marks, which get a column only if there are any.
    pub(super) fn with_marks(mut self) -> Self {
        if self.rows.iter().any(|row| row.last().is_some_and(|marks| !marks.is_empty())) {
            self.columns.push(Column::text("marks"));
        } else {
            self.rows.iter_mut().for_each(|row| row.truncate(self.columns.len()));
        }
        self
    }
}

/// What a reader can filter a page by.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Subject {
    pub device: (String, String),
    pub model: String,
    /// `None` for a line that holds several.
    pub engine: Option<String>,
}

impl Subject {
    pub(crate) fn of(row: &Summary) -> Self {
        let (id, heading) = devices::section_of(row);
        let (model, engine) = (row.cell.model.clone(), Some(row.cell.engine.to_string()));
        Self { device: (id.into(), heading), model, engine }
    }
}

#[derive(Clone)]
pub(crate) struct Column {
    pub title: String,
    pub numeric: bool,
    /// It tells the rows apart. Such columns come first.
    pub is_key: bool,
    /// A narrow screen does without it.
    pub is_minor: bool,
}

impl Column {
    pub(crate) fn text(title: &str) -> Self {
        Self { title: title.into(), numeric: false, is_key: false, is_minor: false }
    }

    pub(crate) fn number(title: &str) -> Self {
        Self { numeric: true, ..Self::text(title) }
    }

    pub(crate) fn key(self) -> Self {
        Self { is_key: true, ..self }
    }

    pub(crate) fn minor(self, is_minor: bool) -> Self {
        Self { is_minor, ..self }
    }
}

pub(super) fn numbers(titles: &[&str]) -> Vec<Column> {
    titles.iter().map(|title| Column::number(title)).collect()
}
