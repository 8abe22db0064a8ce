//! A page's blocks as the template takes them.

use minijinja::{Value, context};
use pocketbench_results::visible;

use super::choices::Choices;
use crate::page::{Block, Table};

/// A longer cell is prose, and may wrap.
const LONGEST_UNBROKEN: usize = 32;
/// More notes than this are folded away.
const MOST_OPEN_NOTES: usize = 5;

/// Each table but the first is folded under its title.
pub(super) fn values(blocks: &[Block], choices: &Choices) -> Vec<Value> {
    let (mut shown, mut title, mut is_first) = (Vec::new(), None, true);
    for block in blocks {
        match block {
            Block::Heading(_) => {}
            Block::Title(text) => title = Some(visible(text)),
            Block::Line(text) | Block::Answer(text, _) => {
                shown.push(context! { kind => "line", text => visible(text) });
            }
            Block::Notes(lines) => {
                let open = lines.len() <= MOST_OPEN_NOTES;
                shown.push(context! { kind => "notes", lines => all_visible(lines), open });
            }
            Block::Table(own) => {
                let open = std::mem::take(&mut is_first);
                shown.push(context! { title => title.take(), open, ..table(own, choices) });
            }
        }
    }
    shown
}

pub(super) fn all_visible(lines: &[String]) -> Vec<String> {
    lines.iter().map(|line| visible(line)).collect()
}

fn table(Table { columns, rows, subjects }: &Table, choices: &Choices) -> Value {
    // That column is the last, and often out of sight, so a marked row says so at its start too.
    let marks = columns.iter().position(|column| column.title == "marks");
    let columns = columns.iter().enumerate().map(|(index, column)| {
        let mut cells = rows.iter().filter_map(|row| row.get(index));
        let class = match column.numeric {
            true => "number",
            false if column.title.is_empty() => "untitled",
            false if cells.any(|cell| cell.chars().count() > LONGEST_UNBROKEN) => "prose",
            false => "name",
        };
        let class = if column.is_key { format!("{class} key") } else { class.into() };
        context! { title => visible(&column.title), class }
    });
    let columns: Vec<_> = columns.collect();
    let rows = rows.iter().zip(subjects).map(|(row, subject)| {
        let cell = |index| row.get(index).map(|text: &String| visible(text)).unwrap_or_default();
        let marked = marks.is_some_and(|marks| !cell(marks).is_empty());
        let cells = Vec::from_iter((0..columns.len()).map(cell));
        context! { cells, marked, subject => choices.attributes(subject) }
    });
    context! { kind => "table", rows => rows.collect::<Vec<_>>(), columns }
}
