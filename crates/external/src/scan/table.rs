use anyhow::{Context, Result, ensure};

use super::fields::{AS_WRITTEN, Fields, MOST_COLUMNS, check_header};
use super::{Label, after, check_count};

const MODEL_COLUMNS: &[&str] = &["model", "model_filename"];
const TEST_COLUMNS: &[&str] = &["test", "llm_demo"];
const RATE_COLUMNS: &[&str] = &["t/s", "speed(tok/s)", "decode (tok/s)"];
/// A whole SHA-256 in hex, and the number. Every test of a table holds a copy.
const LONGEST_BUILD: usize = 80;

pub(crate) struct Row<'a> {
    pub line: usize,
    pub label: Label,
    pub fields: Fields,
    /// The commit and the number under its own table.
    pub build: Option<(&'a str, &'a str)>,
}

/// The rows of each Markdown table of tests. Logs may come between any two.
pub(crate) fn table_rows(text: &str) -> Result<Vec<Row<'_>>> {
    let (mut rows, mut header, mut previous) = (Vec::<Row>::new(), Vec::new(), Vec::new());
    let mut first_row = 0;
    // The width of some other table that has begun since the header.
    let mut other = None;
    for (number, line) in (1..).zip(text.lines()) {
        if let Some(build) = footer(line) {
            rows[first_row..].iter_mut().for_each(|row| row.build = Some(build));
            // The next run may have as many columns, and other ones.
            (header, first_row) = (Vec::new(), rows.len());
        }
        if !line.contains('|') {
            continue;
        }
        let line = line.trim_start_matches(['>', ' ', '\t']).trim_end();
        let cells = cells(line);
        let above = std::mem::replace(&mut previous, cells.clone());
        if is_header(&cells) {
            let rates = cells.iter().filter(|cell| is_one_of(cell, RATE_COLUMNS)).count();
            ensure!(rates == 1, "line {number}: the table has {rates} speeds a row: {AS_WRITTEN}");
            check_header(&cells, number)?;
            (header, other, first_row) = (cells, None, rows.len());
        } else if line.contains('-') && line.chars().all(|c| "|-: ".contains(c)) {
            let is_other = above.len() == cells.len() && above != header && !is_test(&above);
            other = is_other.then_some(cells.len());
        } else if other == Some(cells.len()) {
            continue;
        } else if header.is_empty() {
            ensure!(
                !is_test(&cells),
                "line {number}: this is a row of a table such as llama-bench's, and its header line \
                 is missing, so there is no telling which column is which: give the table from its \
                 `| model |` line on"
            );
        } else if let Some(row) = row(number, line, cells, &header)? {
            rows.push(row);
            check_count(rows.len(), number)?;
        }
    }
    Ok(rows)
}

/// `None` for a line of a log.
fn row<'a>(
    number: usize,
    line: &str,
    mut cells: Vec<String>,
    header: &[String],
) -> Result<Option<Row<'a>>> {
    let is_cut = line.starts_with('|') && !line.ends_with('|');
    let has_label = cells.iter().any(|cell| Label::parse(cell).is_some());
    let has_rate = line.starts_with('|') && line.contains('±');
    if !(has_label || is_cut || has_rate) {
        return Ok(None);
    }
    // The overrides are regular expressions, whose bars are printed as they are.
    if let Some(at) = header.iter().position(|name| name == "ot")
        && let Some(bars) = cells.len().checked_sub(header.len())
    {
        let whole = cells[at..=at + bars].join("|");
        cells.splice(at..=at + bars, [whole]);
    }
    ensure!(
        cells.len() == header.len(),
        "line {number}: {} values under {} column names: {AS_WRITTEN}",
        cells.len(),
        header.len()
    );
    // The rate comes last, and half of it would pass for a number.
    let is_whole = !is_cut || cells.last().is_some_and(|cell| cell.contains('±'));
    ensure!(is_whole, "line {number}: the row is cut off: {AS_WRITTEN}");
    let mut fields = Fields::of(header, cells);
    let test: String = TEST_COLUMNS.iter().map(|name| fields.text(name)).collect();
    let label = Label::parse(&test).with_context(|| {
        format!("line {number}: its test is not one such as pp512 or tg128: {AS_WRITTEN}")
    })?;
    Ok(Some(Row { line: number, label, fields, build: None }))
}

/// Such as `build: 3469684 (1275)`, which ends llama-bench's table.
fn footer(line: &str) -> Option<(&str, &str)> {
    let build = after(line, "build:")?.trim_matches(['*', '`', ' ']).strip_suffix(')')?;
    let (commit, number) = build.split_once(" (").filter(|_| build.len() <= LONGEST_BUILD)?;
    number.parse::<u32>().ok().map(|_| (commit, number))
}

pub(crate) fn is_header(cells: &[String]) -> bool {
    let has = |names| cells.iter().any(|cell| is_one_of(cell, names));
    // Such as `t/s (new)`, which would pass for a setting.
    let is_second_rate =
        |cell: &String| cell.to_lowercase().contains("t/s") && !is_one_of(cell, RATE_COLUMNS);
    [MODEL_COLUMNS, TEST_COLUMNS, RATE_COLUMNS].into_iter().all(has)
        && !cells.iter().any(is_second_rate)
}

/// Something of the setup, then a test's name, then a figure.
fn is_test(cells: &[String]) -> bool {
    cells.windows(3).any(|three| {
        Label::parse(&three[1]).is_some() && three[2].starts_with(|c: char| c.is_ascii_digit())
    })
}

fn is_one_of(cell: &str, names: &[&str]) -> bool {
    names.iter().any(|name| cell.eq_ignore_ascii_case(name))
}

pub(crate) fn cells(line: &str) -> Vec<String> {
    let line = line.strip_prefix('|').unwrap_or(line);
    let line = line.strip_suffix('|').unwrap_or(line);
    line.splitn(MOST_COLUMNS + 1, '|')
        .map(|cell| cell.replace(['*', '`'], "").trim().into())
        .collect()
}
