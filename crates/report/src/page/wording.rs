//! A page's names and marks, for the recommendation and the comparison to use as well.

use pocketbench_results::Summary;

use super::marks::Marks;
use super::settings::Settings;
use crate::page::mark::Mark;

pub(crate) struct Wording {
    settings: Settings,
    /// Of each row.
    marks: Vec<Vec<Mark>>,
}

impl Wording {
    pub(crate) fn among(rows: &[&Summary]) -> Self {
        let marks = Marks::among(rows).in_section(rows, |_| String::new());
        Self { settings: Settings::of(rows, None), marks }
    }

    /// The settings that all the rows have.
    pub(crate) fn shared(&self) -> String {
        self.settings.shared_line().unwrap_or_default()
    }

    /// What tells the row at this place from the others.
    pub(crate) fn name(&self, index: usize) -> String {
        self.settings.name_without_weights(index)
    }

    /// The label and the meaning of each.
    pub(crate) fn marks(&self, index: usize) -> impl Iterator<Item = (&str, &str)> {
        self.marks.get(index).into_iter().flatten().map(|mark| (&*mark.label, &*mark.meaning))
    }
}
