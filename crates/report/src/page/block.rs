//! What a page is made of.

pub(crate) enum Block {
    Heading(String),
    /// Starts with our own words, so that no name decides what kind of line it is.
    Line(String),
    Table(Table),
    /// Each is one line.
    Notes(Vec<String>),
}

pub(crate) struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// Each row ends in its marks, which get a column only if there are any.
    pub(super) fn with_marks(mut columns: Vec<Column>, mut rows: Vec<Vec<String>>) -> Self {
        if rows.iter().any(|row| row.last().is_some_and(|marks| !marks.is_empty())) {
            columns.push(Column::text("marks"));
        } else {
            rows.iter_mut().for_each(|row| row.truncate(columns.len()));
        }
        Self { columns, rows }
    }
}

#[derive(Clone)]
pub(crate) struct Column {
    pub title: String,
    pub numeric: bool,
}

impl Column {
    pub(crate) fn text(title: &str) -> Self {
        Self { title: title.into(), numeric: false }
    }

    pub(crate) fn number(title: &str) -> Self {
        Self { title: title.into(), numeric: true }
    }
}

pub(super) fn numbers(titles: &[&str]) -> Vec<Column> {
    titles.iter().map(|title| Column::number(title)).collect()
}
