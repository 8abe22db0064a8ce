//! What a device's tables are made from, and the blocks and notes that they gather.

use itertools::Itertools;
use pocketbench_results::{Siblings, Summary};

use crate::SizeUnit;
use crate::page::mark::Mark;
use crate::page::marks::Marks;
use crate::page::notes::Notes;
use crate::page::settings::Settings;
use crate::page::{Block, Column, Subject, Table, mark, media, once};

/// A line's figures, by the index of its row in the section.
pub(crate) type Figures = (usize, Vec<String>);

pub(crate) struct Section<'a> {
    pub rows: &'a [&'a Summary],
    /// Those of each row.
    pub(super) marks: Vec<Vec<Mark>>,
    pub siblings: Siblings<'a>,
    pub(super) settings: Settings,
    /// Its tables so far, with their titles.
    pub blocks: Vec<Block>,
    pub notes: Notes,
    /// Lines about the device, which go above the legend.
    pub remarks: Vec<String>,
    pub legend: Vec<String>,
    /// The page is for one table, which was asked for by name, so that has every row that can be in it.
    pub asked: bool,
    /// It has only the main figures, and says each mark once.
    pub is_brief: bool,
    /// A table other than the summary has given the speeds, and none is printed a third time.
    pub has_speeds: bool,
    pub has_summary: bool,
    /// For the summary and the table of quality.
    pub memory_unit: SizeUnit,
}

/// A table about some of a section's rows.
pub(super) struct Topic {
    pub title: &'static str,
    pub columns: Vec<Column>,
    pub lines: Vec<Figures>,
    pub legend: Vec<String>,
}

impl<'a> Section<'a> {
    pub(super) fn new(
        rows: &'a [&'a Summary],
        settings: Settings,
        marks: &Marks<'a>,
        asked: bool,
    ) -> Self {
        let siblings = marks.siblings.clone();
        let marks = marks.in_section(rows, |index| settings.name(index) + ": ");
        Self {
            rows,
            marks,
            siblings,
            settings,
            blocks: Vec::new(),
            notes: Notes::default(),
            remarks: Vec::new(),
            legend: Vec::new(),
            asked,
            is_brief: false,
            has_speeds: false,
            has_summary: false,
            memory_unit: SizeUnit::default(),
        }
    }

    /// One that [is brief](Self::is_brief).
    pub(crate) fn brief(rows: &'a [&'a Summary], marks: &Marks<'a>) -> Self {
        let mut section = Self::new(rows, Settings::of(rows, None).at_a_glance(), marks, false);
        section.remarks = once::condense(rows, &mut section.marks);
        Self { is_brief: true, ..section }
    }

    /// The settings that all its rows have.
    pub(crate) fn shared_line(&self) -> Option<String> {
        self.settings.shared_line()
    }

    /// For a row that says it in another column. Its meaning is still stated.
    pub(crate) fn unmark(&mut self, index: usize, label: &str) {
        let marks = self.marks[index].extract_if(.., |mark| mark.label == label).collect_vec();
        self.notes.marks(&marks);
    }

    /// Its tables, and then its notes.
    pub(crate) fn into_blocks(mut self, runners: Vec<String>) -> Vec<Block> {
        let legend = self.legend.into_iter().unique().collect();
        let lines = [self.notes.into_lines(), self.remarks, legend, runners].concat();
        self.blocks.extend((!lines.is_empty()).then_some(Block::Notes(lines)));
        self.blocks
    }

    pub(super) fn ok_rows(&self) -> impl Iterator<Item = (usize, &'a Summary)> + use<'a> {
        self.rows.iter().copied().enumerate().filter(|(_, row)| row.is_ok())
    }

    /// For a table that has prefill speeds. On a page of several, the table of cases says it.
    pub(super) fn warn_of_media(&mut self) {
        self.legend.extend(media::caveat(self.rows).filter(|_| self.asked));
    }

    /// If it has lines: under its title, and with the settings that `narrow` leaves it.
    pub(super) fn draw(&mut self, topic: Topic, narrow: fn(&Settings, &[usize]) -> Settings) {
        if topic.lines.is_empty() {
            return;
        }
        let rows: Vec<usize> = topic.lines.iter().map(|(index, _)| *index).collect();
        let settings = narrow(&self.settings, &rows);
        let table = self.table(Some(&settings), topic.columns, topic.lines);
        self.blocks.extend([settings.title(topic.title), Block::Table(table)]);
        self.legend.extend(topic.legend);
    }

    /// Puts each row's settings before its figures, and its marks after them. The settings are
    /// the section's, unless the table has its `own`.
    pub(crate) fn table(
        &mut self,
        own: Option<&Settings>,
        titles: Vec<Column>,
        figures: Vec<Figures>,
    ) -> Table {
        let settings = own.unwrap_or(&self.settings);
        let mut columns = settings.columns();
        columns.extend(titles);
        let width = columns.len();
        let subjects = figures.iter().map(|(index, _)| Subject::of(self.rows[*index])).collect();
        let mut rows = Vec::new();
        for (index, figures) in figures {
            let mut row = settings.values(index);
            row.extend(figures);
            row.resize(width, String::new());
            let marks = self.marks.get(index).map_or(&[][..], Vec::as_slice);
            self.notes.marks(marks);
            row.push(mark::labels(marks));
            rows.push(row);
        }
        Table { columns, rows, subjects }.with_marks()
    }
}
