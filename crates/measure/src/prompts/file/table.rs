//! CSV and TSV. A row is read as an object whose keys are the header's.

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde_json::{Map, Value};

use super::record::{self, CONVERSATION_KEYS, fold, is_prompt_key};
use super::{Entry, MOST_CASES};

const DELIMITERS: [u8; 4] = *b"|\t;,";
/// For a table of one column, whose commas are its prompts' own.
const NO_DELIMITER: u8 = 0x1f;
/// The header is among the first so many, under any title.
const OPENING_ROWS: usize = 10;

struct Row<'a> {
    line: usize,
    cells: Vec<String>,
    written: &'a str,
    /// A quote that was not meant to open a cell has taken in the next lines.
    runs_on: bool,
}

impl Row<'_> {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    fn keys(&self) -> Vec<String> {
        let key = |cell: &String| match fold(cell) {
            key if ["prompts", "questions"].contains(&&*key) => key.trim_end_matches('s').into(),
            key => key,
        };
        self.cells.iter().map(key).collect()
    }

    fn names_a_prompt(&self) -> bool {
        self.keys().iter().any(|key| is_prompt_key(key))
    }
}

/// Without the blank ones.
fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = Row<'_>> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true);
    let (mut reader, mut record) = (builder.from_reader(text.as_bytes()), csv::StringRecord::new());
    let next = move || {
        let start = reader.position().clone();
        // Text in memory, whose rows may have any width, gives no error.
        reader.read_record(&mut record).ok().filter(|&found| found)?;
        let read = text.get(start.byte() as usize..reader.position().byte() as usize)?;
        let written = read.trim_start_matches('\n');
        let line = start.line() as usize + read.len() - written.len();
        let (delimiter, mut runs_on) = (char::from(delimiter).to_string(), false);
        let mut pieces = written.split(&delimiter);
        // The reader drops the first two quotes of a cell such as `"Hi," she said`, which are its text.
        let text = |cell: &str| {
            let own = pieces.by_ref().take(cell.split(&delimiter).count()).join(&delimiter);
            if is_quoted(own.trim(), cell) {
                return cell.trim().into();
            }
            runs_on |= own.trim().contains('\n');
            own.trim().into()
        };
        let cells = record.iter().map(text).collect();
        Some(Row { line, cells, written, runs_on })
    };
    std::iter::from_fn(next).filter(|row| row.filled() > 0)
}

fn is_quoted(written: &str, cell: &str) -> bool {
    let inner = written.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inner.is_some_and(|inner| inner.replace("\"\"", "\"").trim() == cell.trim())
}

/// A table that was typed may have a space after each delimiter, which hides a quote from the reader.
fn unpadded(text: &str) -> String {
    let is_padded =
        text.lines().next().is_some_and(|first| first.contains(", ") || first.contains("; "));
    let mut parts = text.split('"').collect_vec();
    for outside in parts.iter_mut().step_by(2).filter(|_| is_padded) {
        let trimmed = outside.trim_end_matches(' ');
        *outside = if trimmed.ends_with([',', ';']) { trimmed } else { outside };
    }
    parts.join("\"")
}

/// With its delimiter, and how many rows are above it.
fn header(text: &str) -> Option<(u8, usize, Row<'_>)> {
    let with = |delimiter| {
        let opening = rows(text, delimiter).take(OPENING_ROWS).collect_vec();
        // A title is narrower than the table, which tells it from a header whose names we don't know.
        let is_header = |(above, row): &(usize, &Row)| {
            let is_title = |title: &Row| title.filled() < row.filled().max(2);
            row.names_a_prompt() && opening[..*above].iter().all(is_title)
        };
        let above = opening
            .iter()
            .enumerate()
            .rev()
            .filter(is_header)
            .max_by_key(|(_, row)| row.filled())?
            .0;
        Some((delimiter, above, opening.into_iter().nth(above)?))
    };
    let (delimiter, above, row) =
        DELIMITERS.into_iter().filter_map(with).max_by_key(|(.., row)| row.cells.len())?;
    Some((if row.cells.len() == 1 { NO_DELIMITER } else { delimiter }, above, row))
}

/// Whether it is a table, whatever the file's name.
pub(super) fn is_plain(text: &str) -> bool {
    DELIMITERS.into_iter().any(|delimiter| {
        let opening = rows(text, delimiter).take(OPENING_ROWS).collect_vec();
        let [first, _, ..] = &opening[..] else { return false };
        let is_name = |cell: &String| cell.chars().all(|c| c.is_alphanumeric() || c == '_');
        let has_names = !first.written.contains(' ') && first.cells.iter().all(is_name);
        first.cells.len() > 1
            && (first.names_a_prompt() || has_names)
            && opening.iter().map(|row| row.cells.len()).all_equal()
    })
}

pub(super) fn entries(text: &str, warnings: &mut Vec<String>) -> Result<Vec<Entry>> {
    let text = &*unpadded(text);
    let Some((delimiter, above, header)) = header(text) else {
        let openings = DELIMITERS.into_iter().filter_map(|delimiter| rows(text, delimiter).next());
        let Some(first) = openings.max_by_key(Row::filled) else { return Ok(Vec::new()) };
        bail!(
            "line {}: no column of prompts among {}: head one `prompt`, or end the file's name in \
             .txt if each line is a prompt",
            first.line,
            record::listed(first.cells.iter())
        );
    };
    let keys = header.keys();
    if let Some(key) = keys.iter().filter(|key| is_prompt_key(key)).duplicates().next() {
        bail!("line {}: two columns are headed `{key}`: rename one", header.line);
    }
    if above > 0 {
        warnings.push(format!(
            "line {} is taken for the header, and all above it for a title",
            header.line
        ));
    }
    // Files that were joined keep each one's header.
    let body = rows(text, delimiter).skip(above + 1).filter(|row| row.keys() != keys);
    let entry = |row: Row| {
        let place = format!("line {}", row.line);
        Ok(Entry { value: object(&keys, row).with_context(|| place.clone())?, place })
    };
    let entries: Vec<_> = body.take(MOST_CASES + 1).map(entry).collect::<Result<_>>()?;
    ensure!(!entries.is_empty(), "no prompts: write one on each row under the header");
    Ok(entries)
}

fn object(keys: &[String], Row { cells, runs_on, .. }: Row) -> Result<Value> {
    ensure!(!runs_on, "a quote is not closed: close it, and double any that is part of the text");
    ensure!(
        cells.iter().skip(keys.len()).all(String::is_empty),
        "more cells than the header has: put a text that holds the delimiter in double quotes"
    );
    let field = |(key, cell): (&String, String)| {
        let value = match CONVERSATION_KEYS.contains(&&**key) && cell.starts_with('[') {
            true => serde_json::from_str(&cell)
                .ok()
                .with_context(|| format!("`{key}` is not JSON: export the rows as JSON lines"))?,
            false => cell.into(),
        };
        Ok((key.clone(), value))
    };
    let filled = keys.iter().zip(cells).filter(|(_, cell)| !cell.is_empty());
    let mut fields: Map<_, _> = filled.map(field).collect::<Result<_>>()?;
    // So that no other column stands in for an empty prompt.
    for key in keys.iter().filter(|key| is_prompt_key(key)) {
        fields.entry(key).or_insert("".into());
    }
    Ok(fields.into())
}
