use std::iter::repeat_n;

use itertools::Itertools;
use pocketbench_results::visible;
use unicode_width::UnicodeWidthStr;

use crate::page::{Block, Table};

const GAP: usize = 2;

pub(crate) fn page(blocks: &[Block]) -> String {
    let line = |text: &String| visible(text) + "\n";
    let mut printed = blocks.iter().map(|block| match block {
        Block::Heading(text) | Block::Line(text) => line(text),
        Block::Table(rows) => table(rows),
        Block::Notes(notes) => notes.iter().map(line).collect(),
    });
    printed.join("\n")
}

/// No borders: they would cost a column of figures in a terminal 100 wide.
pub(super) fn table(table: &Table) -> String {
    let titles = Vec::from_iter(table.columns.iter().map(|column| column.title.clone()));
    let lines = [&titles].into_iter().chain(&table.rows);
    let width = |index: usize| {
        let cells = lines.clone().filter_map(|cells| cells.get(index));
        cells.map(|text| visible(text).width()).fold(1, usize::max)
    };
    let widths = Vec::from_iter((0..titles.len()).map(width));
    let mut page = String::new();
    let draw = |page: &mut String, cells: &[String]| {
        let start = page.len();
        for ((text, column), width) in cells.iter().zip(&table.columns).zip(&widths) {
            let text = visible(text);
            let room = width.saturating_sub(text.width());
            let before = if column.numeric { room } else { 0 };
            page.extend(repeat_n(' ', before));
            page.push_str(&text);
            page.extend(repeat_n(' ', room - before + GAP));
        }
        page.truncate(page.trim_end().len().max(start));
        page.push('\n');
    };
    draw(&mut page, &titles);
    let whole = widths.iter().map(|width| width + GAP).sum::<usize>().saturating_sub(GAP);
    page.extend(repeat_n('-', whole).chain(['\n']));
    table.rows.iter().for_each(|cells| draw(&mut page, cells));
    page
}
