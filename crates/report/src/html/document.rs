//! One page: the recommendation, each device's charts, then the tables.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::{Value, context};
use pocketbench_results::{Summary, visible};
use sha2::{Digest, Sha256};

use super::chart::figure::Figure;
use super::draw::palette;
use super::{chart, draw, template};
use crate::page::{Block, Table};

/// A longer cell is prose, and may wrap.
const LONGEST_UNBROKEN: usize = 32;

pub(crate) fn page(
    rows: &[&Summary],
    recommendation: &[Block],
    tables: &[Block],
) -> Result<String> {
    let all = chart::by_device(rows);
    let mut devices = Vec::new();
    for (figures, device) in &all {
        let card = |figure: &Figure| {
            let svg = Value::from_safe_string(draw::svg(figure, None)?);
            Ok(context! { title => figure.title, reading => figure.reading, svg })
        };
        let charts = figures.iter().map(card).collect::<Result<Vec<_>>>()?;
        if !charts.is_empty() {
            let shared = device.shared.as_deref().map(visible);
            devices.push(context! { heading => visible(&device.heading), shared, charts });
        }
    }
    // A browser hashes the text after it has turned a checkout's CRLF into LF.
    let style = (palette::css() + include_str!("templates/page.css")).replace('\r', "");
    let script = include_str!("templates/sort.js").replace('\r', "");
    let values = context! {
        cells => rows.len(),
        device_count => all.len(),
        style_hash => hash(&style),
        script_hash => hash(&script),
        style => Value::from_safe_string(style),
        script => Value::from_safe_string(script),
        recommendation => blocks(recommendation),
        devices,
        tables => blocks(tables),
    };
    template::fill(template::PAGE, values)
}

/// As a Content-Security-Policy names the one style or script that it allows.
fn hash(text: &str) -> Value {
    Value::from_safe_string(format!("sha256-{}", BASE64_STANDARD.encode(Sha256::digest(text))))
}

fn blocks(blocks: &[Block]) -> Vec<Value> {
    let shown = blocks.iter().map(|block| match block {
        Block::Heading(text) => context! { kind => "heading", text => visible(text) },
        Block::Line(text) => context! { kind => "line", text => visible(text) },
        Block::Notes(lines) => {
            let lines: Vec<_> = lines.iter().map(|line| visible(line)).collect();
            context! { kind => "notes", lines }
        }
        Block::Table(shown) => table(shown),
    });
    shown.collect()
}

fn table(Table { columns, rows }: &Table) -> Value {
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
        context! { title => visible(&column.title), class }
    });
    let columns: Vec<_> = columns.collect();
    let rows = rows.iter().map(|row| {
        let cell = |index| row.get(index).map(|text: &String| visible(text)).unwrap_or_default();
        let marked = marks.is_some_and(|marks| !cell(marks).is_empty());
        context! { cells => Vec::from_iter((0..columns.len()).map(cell)), marked }
    });
    context! { kind => "table", rows => rows.collect::<Vec<_>>(), columns }
}
