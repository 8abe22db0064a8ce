use anyhow::{Result, bail, ensure};

use super::check_count;
use super::fields::{AS_WRITTEN, Fields, MOST_COLUMNS, check_header};

const TEST_COLUMNS: [&str; 2] = ["test", "llm_demo"];
const RATE_COLUMNS: [&str; 2] = ["t/s", "speed(tok/s)"];

/// A test as the tables of llama-bench and MNN name it, such as `pp512+tg128 @ d64`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Label {
    pub prompt: u32,
    pub generated: u32,
    pub depth: u32,
}

impl Label {
    fn parse(cell: &str) -> Option<Self> {
        let text = cell.to_lowercase().replace(char::is_whitespace, "");
        let text = text.replace("prompt=", "pp").replace("<br>decode=", "+tg");
        let (test, depth) = text.split_once("@d").unwrap_or((&text, "0"));
        let (prompt, generated) = match (test.strip_prefix("pp"), test.strip_prefix("tg")) {
            (Some(lengths), _) => lengths.split_once("+tg").unwrap_or((lengths, "0")),
            (None, generated) => ("0", generated?),
        };
        let (prompt, generated) = (prompt.parse().ok()?, generated.parse().ok()?);
        Some(Self { prompt, generated, depth: depth.parse().ok()? })
            .filter(|_| (prompt, generated) != (0, 0))
    }
}

/// The rows of each Markdown table of tests, with their lines. Logs may come between any two.
pub(crate) fn table_rows(text: &str) -> Result<Vec<(usize, Label, Fields)>> {
    let (mut rows, mut header, mut previous) = (Vec::new(), Vec::new(), Vec::new());
    // The width of some other table that has begun since the header.
    let mut other = None;
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| line.contains('|')) {
        let line = line.trim_start_matches(['>', ' ', '\t']).trim_end();
        let cells = cells(line);
        let above = std::mem::replace(&mut previous, cells.clone());
        let has = |name: &str| cells.iter().any(|cell| cell.eq_ignore_ascii_case(name));
        let rates = cells.iter().filter(|cell| is_one_of(cell, RATE_COLUMNS)).count();
        if has("model") && TEST_COLUMNS.into_iter().any(has) && rates > 0 {
            ensure!(rates == 1, "line {number}: the table has {rates} speeds a row: {AS_WRITTEN}");
            check_header(&cells, number)?;
            (header, other) = (cells, None);
            continue;
        }
        if line.contains('-') && line.chars().all(|c| "|-: ".contains(c)) {
            other = (above != header).then_some(cells.len());
            continue;
        }
        if header.is_empty() || other == Some(cells.len()) {
            continue;
        }
        let test = header.iter().position(|name| is_one_of(name, TEST_COLUMNS));
        let test = test.and_then(|at| cells.get(at));
        let is_cut = line.starts_with('|') && !line.ends_with('|');
        let has_label = cells.iter().any(|cell| Label::parse(cell).is_some());
        let has_rate = line.starts_with('|') && line.contains('±');
        if !(has_label || is_cut || has_rate) {
            continue;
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
        let Some(label) = test.and_then(|test| Label::parse(test)) else {
            bail!("line {number}: its test is not one such as pp512 or tg128: {AS_WRITTEN}");
        };
        let mut fields = Fields::of(&header, cells);
        for name in TEST_COLUMNS {
            fields.text(name);
        }
        rows.push((number, label, fields));
        check_count(rows.len(), number)?;
    }
    Ok(rows)
}

fn is_one_of(cell: &str, names: [&str; 2]) -> bool {
    names.iter().any(|name| cell.eq_ignore_ascii_case(name))
}

fn cells(line: &str) -> Vec<String> {
    let line = line.strip_prefix('|').unwrap_or(line);
    let line = line.strip_suffix('|').unwrap_or(line);
    line.splitn(MOST_COLUMNS + 1, '|')
        .map(|cell| cell.replace(['*', '`'], "").trim().into())
        .collect()
}
