//! One file's bytes as records.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Error, Result, anyhow, ensure};
use serde_json::{Deserializer, Value};

use crate::Record;
use crate::visible::visible;

/// How what `run` writes begins, and what `import` does.
const STARTS: [&[u8]; 2] = [br#"{"schema":1,"type":"run""#, br#"{"schema":1,"type":"summary""#];

const CUT_OFF: &str = "the record is cut off, or spread over several lines: restore or remove it, \
    or give each record one line, as `jq -c .` does";
const ARRAY: &str = "this is a JSON array, and results are JSON lines: give the .jsonl file that \
    `run` wrote, or convert the output of `report --format json` with `jq -c '.[]'`";

/// The summary of 50,000 rounds takes an eighth of this. With no limit, a model that was named by
/// mistake could fill the memory before it was refused.
const LONGEST_LINE_MIB: u64 = 256;

/// Where runs stopped while they were writing.
pub(crate) struct Tears {
    pub lines: Vec<usize>,
    /// How many bytes to cut off the end of a UTF-8 file, so that only a fragment there goes.
    pub last_bytes: Option<usize>,
}

/// Hands `keep` each record in turn, with the number of its line.
///
/// A line can be torn only where a run stopped: at the end, or just before the next run's or
/// import's first record. Anywhere else the file was damaged afterwards, and more may be missing.
pub(crate) fn parse(
    file: impl Read,
    keep: impl FnMut(usize, Record) -> Result<()>,
) -> Result<Tears> {
    let mut file = BufReader::new(pocketbench_files::utf8(file));
    let mut reader = Reader { keep, torn: Vec::new(), unexplained: None };
    let (mut text, mut start, mut begun) = (Vec::new(), 0, false);
    for number in 1.. {
        text.clear();
        let length = file.by_ref().take(LONGEST_LINE_MIB << 20).read_until(b'\n', &mut text)?;
        if length == 0 {
            break;
        }
        ensure!(
            (length as u64) < LONGEST_LINE_MIB << 20,
            "line {number}: over {LONGEST_LINE_MIB} MiB long, which no record is: give a .jsonl file \
             that `run` wrote"
        );
        ensure!(begun || !text.trim_ascii_start().starts_with(b"["), ARRAY);
        begun |= !text.trim_ascii_start().is_empty();
        match parse_line(&text, number).ok().filter(|line| line.torn_at.is_none()) {
            Some(line) => reader.take(line, &text, number, start)?,
            None => reader.damaged(&text, number, start)?,
        }
        start += length;
    }
    let Reader { mut torn, unexplained, .. } = reader;
    torn.extend(unexplained.map(|(number, _)| number));
    Ok(Tears { lines: torn, last_bytes: unexplained.map(|(_, at)| start - at) })
}

struct Reader<F> {
    keep: F,
    torn: Vec<usize>,
    /// The line and the byte of a tear that no run has yet followed.
    unexplained: Option<(usize, usize)>,
}

impl<F: FnMut(usize, Record) -> Result<()>> Reader<F> {
    fn damaged(&mut self, text: &[u8], number: usize, mut start: usize) -> Result<()> {
        for part in parts(text) {
            let line = parse_line(part.strip_suffix("\u{feff}".as_bytes()).unwrap_or(part), number);
            let line = line.map_err(|error| match self.unexplained {
                Some((earlier, _)) if !part.starts_with(b"{") => bad_line(earlier, CUT_OFF),
                _ => error,
            })?;
            self.take(line, part, number, start)?;
            start += part.len();
        }
        Ok(())
    }

    fn take(&mut self, line: Line, text: &[u8], number: usize, start: usize) -> Result<()> {
        let tear = line.torn_at.map(|at| (number, start + at));
        // Padding after a fragment is part of the same tear.
        let same_tear = || self.unexplained.is_some() && is_padding(text);
        if line.records.is_empty() && (tear.is_none() || same_tear()) {
            return Ok(());
        }
        if let Some((earlier, _)) = self.unexplained {
            if !line.records.first().is_some_and(can_come_first) {
                return Err(bad_line(earlier, CUT_OFF));
            }
            self.torn.push(earlier);
        }
        self.unexplained = tear;
        line.records.into_iter().try_for_each(|record| (self.keep)(number, record))
    }
}

fn can_come_first(entry: &Record) -> bool {
    match entry {
        Record::Summary(row) => row.cell.is_imported(),
        other => matches!(other, Record::Run(_)),
    }
}

/// The line, cut before each such start: `cat` puts one straight after a torn file's fragment.
fn parts(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let next =
            (1..text.len()).find(|&at| STARTS.iter().any(|start| text[at..].starts_with(start)));
        let (part, rest) = text.split_at_checked(next.unwrap_or(text.len()))?;
        text = rest;
        (!part.is_empty()).then_some(part)
    })
}

struct Line {
    /// Several, where `cat` joined a file that had no final newline to the next.
    records: Vec<Record>,
    /// The byte of the line at which its fragment starts.
    torn_at: Option<usize>,
}

fn parse_line(bytes: &[u8], number: usize) -> Result<Line> {
    let (text, torn) =
        whole_characters(bytes).ok_or_else(|| pocketbench_files::not_text(number))?;
    let mut line = Line { records: Vec::new(), torn_at: torn.then_some(text.len()) };
    let mut rest = text.trim_start_matches(is_blank);
    // Tried only once, as each try may copy all that follows the first record.
    if !rest.is_empty()
        && let Ok(record) = Record::from_line(rest)
    {
        line.records.push(record);
        return Ok(line);
    }
    while !rest.is_empty() {
        // A full parse tells a cut from other faults: skipping a number cut after its point or
        // sign, as `from_line` may, reports bad syntax instead.
        let mut values = Deserializer::from_str(rest).into_iter::<Value>();
        let length = match rest.starts_with('{').then(|| values.next()).flatten() {
            Some(Err(cut)) if cut.is_eof() => {
                line.torn_at = Some(text.len() - rest.len());
                break;
            }
            Some(Ok(_)) => values.byte_offset(),
            _ => rest.len(),
        };
        let (first, after) = rest.split_at_checked(length).unwrap_or((rest, ""));
        let record = Record::from_line(first);
        line.records.push(record.map_err(|error| bad_line(number, &error.to_string()))?);
        rest = after.trim_start_matches(is_blank);
    }
    Ok(line)
}

/// The line's text up to any padding, and whether it ends inside a character or in NUL bytes, which
/// a file system leaves for what it had no time to write. `None` for any other invalid bytes.
fn whole_characters(bytes: &[u8]) -> Option<(&str, bool)> {
    let padding = bytes.iter().rev().take_while(|&&byte| is_padding(&[byte])).count();
    let (bytes, padding) = bytes.split_at_checked(bytes.len() - padding)?;
    let (text, torn) = match std::str::from_utf8(bytes) {
        // UTF-16 that ends inside a character has been given a replacement for it.
        Ok(text) if text.ends_with(char::REPLACEMENT_CHARACTER) => {
            (text.trim_end_matches([char::REPLACEMENT_CHARACTER, '\0']), true)
        }
        Ok(text) => (text, padding.contains(&0)),
        Err(error) if error.error_len().is_none() => (bytes.utf8_chunks().next()?.valid(), true),
        Err(_) => return None,
    };
    Some((text.trim_end_matches(is_blank), torn))
}

fn is_padding(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0 || byte.is_ascii_whitespace())
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() || c == '\u{feff}'
}

pub(super) fn bad_line(number: usize, cause: &str) -> Error {
    anyhow!("line {number}: {}", visible(cause))
}
