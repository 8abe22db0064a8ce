//! A page as plain text. With a width, no line is longer; without one, no line is broken.

use comfy_table::{CellAlignment, ColumnConstraint, LineStyle, TableStyle, Width};
use itertools::Itertools;
use pocketbench_results::visible;
use textwrap::{Options, WordSeparator, WordSplitter};

use super::fit::{self, GAP, Part};
use crate::page::{Block, Table};

const INDENT: &str = "  ";
/// No borders: they would cost a column of figures in a terminal 100 wide.
const STYLE: TableStyle = TableStyle::new().header_separator(LineStyle::none().fill('-'));

pub(crate) fn page(blocks: &[Block], width: Option<u16>) -> String {
    let line = |text: &String| wrap(&visible(text), width);
    let mut printed = blocks.iter().map(|block| match block {
        Block::Heading(text) | Block::Line(text) => line(text),
        Block::Title(text) => line(&format!("{text}:")),
        Block::Table(rows) => table(rows, width),
        Block::Notes(notes) => notes.iter().map(line).collect(),
        Block::Answer(answer, grounds) => {
            let grounds = grounds.iter().map(|ground| line(&format!("{INDENT}{ground}")));
            [line(answer)].into_iter().chain(grounds).collect()
        }
    });
    printed.join("\n")
}

/// One line, broken only at spaces if it can be, so that figures and options stay whole. What runs
/// over is indented further than its start. It ends in a newline.
pub fn wrap(line: &str, width: Option<u16>) -> String {
    let text = line.trim_start_matches(' ');
    let first = &line[..line.len() - text.len()];
    fill(first, &format!("{first}{INDENT}"), text, width)
}

/// The same, with all of its lines to the right of `start`.
pub fn wrap_after(start: &str, text: &str, width: Option<u16>) -> String {
    fill(start, &" ".repeat(start.len()), text, width)
}

fn fill(first: &str, rest: &str, text: &str, width: Option<u16>) -> String {
    let Some(width) = width else { return format!("{first}{text}\n") };
    let options = Options::new(width.into())
        .initial_indent(first)
        .subsequent_indent(rest)
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation);
    textwrap::fill(text, options) + "\n"
}

pub(super) fn table(table: &Table, width: Option<u16>) -> String {
    let mut table = table.clone();
    let titles = table.columns.iter_mut().map(|column| &mut column.title);
    titles.chain(table.rows.iter_mut().flatten()).for_each(|text| *text = visible(text));
    fit::parts(&mut table, width).iter().map(|part| draw(&table, part)).join("\n")
}

fn draw(table: &Table, part: &Part) -> String {
    let mut drawn = comfy_table::Table::new();
    drawn.load_style(STYLE);
    drawn.set_header(part.iter().map(|&(index, _)| &table.columns[index].title));
    for row in &table.rows {
        drawn.add_row(part.iter().map(|&(index, _)| row.get(index).map_or("", String::as_str)));
    }
    for (place, (column, &(index, width))) in drawn.column_iter_mut().zip(part).enumerate() {
        let gap = if place == 0 { 0 } else { GAP };
        let width = u16::try_from(width + gap).unwrap_or(u16::MAX);
        column.set_padding((gap as u16, 0));
        column.set_constraint(ColumnConstraint::Absolute(Width::Fixed(width)));
        if table.columns[index].numeric {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    drawn.trim_fmt() + "\n"
}
