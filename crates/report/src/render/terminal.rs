use itertools::Itertools;
use pocketbench_results::visible;
use unicode_width::UnicodeWidthStr;

use crate::page::{Block, Table};

const GAP: &str = "  ";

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
    let line = |cells: &Vec<String>| {
        let mut padded =
            cells.iter().zip(&table.columns).zip(&widths).map(|((text, column), width)| {
                let text = visible(text);
                let room = " ".repeat(width - text.width());
                if column.numeric { room + &text } else { text + &room }
            });
        padded.join(GAP).trim_end().to_owned() + "\n"
    };
    let whole = widths.iter().map(|width| width + GAP.len()).sum::<usize>();
    let rule = "-".repeat(whole.saturating_sub(GAP.len())) + "\n";
    [line(&titles), rule].into_iter().chain(table.rows.iter().map(line)).collect()
}
