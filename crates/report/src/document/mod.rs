//! Keeps the tables in a Markdown document true to their results.

mod marker;

use std::ops::Range;

use anyhow::{Context, Result, anyhow, bail, ensure};
use marker::{CLOSE, Marker, OPEN, Selection};
use pocketbench_results::visible;
use pulldown_cmark::{Event, Parser, Tag};

use crate::{Format, Report};

/// Rewrites what lies between each `<!-- pocketbench:table -->` line and its
/// `<!-- /pocketbench:table -->`. Every other byte stays. Each marker chooses its own tables and limits.
pub fn update(document: &str, report: &Report) -> Result<String> {
    let body = document.strip_prefix('\u{feff}').unwrap_or(document);
    let mut updated = String::from(if body.len() < document.len() { "\u{feff}" } else { "" });
    let code = code_blocks(body);
    let unclosed = |line| anyhow!("line {line}: this block is never closed: end it with {CLOSE}");
    let mut open = None;
    let mut found = false;
    let mut end = 0;
    for (number, line) in (1_usize..).zip(body.split_inclusive('\n')) {
        let start = end + indent(line).len();
        end += line.len();
        let block = code.get(code.partition_point(|block| block.bytes.end <= start));
        // A closing marker may be indented so far that it would pass for code.
        let quoted = block
            .is_some_and(|block| block.bytes.contains(&start) && (block.fenced || open.is_none()));
        let at_line = || format!("line {number}");
        let marker = if quoted { None } else { Marker::parse(line).with_context(at_line)? };
        match (marker, open) {
            (None, None) => updated.push_str(line),
            // What follows a misplaced marker is the writer's own, and would be replaced.
            (None, Some(earlier)) => ensure!(
                !marker::is_hinted_at(line),
                "line {number}: this looks like a marker, inside the block of line {earlier}: give \
                 each marker a line of its own, outside any code, and close the block with {CLOSE}"
            ),
            (Some(Marker::Open(selection)), None) => {
                updated.push_str(line);
                updated.push_str(&generate(line, selection, report).with_context(at_line)?);
                (open, found) = (Some(number), true);
            }
            (Some(Marker::Close), Some(_)) => {
                updated.push_str(line);
                open = None;
            }
            (Some(Marker::Open(_)), Some(earlier)) => return Err(unclosed(earlier)),
            (Some(Marker::Close), None) => {
                bail!("line {number}: this closes no block: put {OPEN} before it")
            }
        }
    }
    if let Some(line) = open {
        return Err(unclosed(line));
    }
    ensure!(found, "no block to update: add the lines {OPEN} and {CLOSE} where the tables belong");
    Ok(updated)
}

/// The report, with the opening line's ending and indent, which keeps it inside a list item.
fn generate(opening: &str, selection: Selection, report: &Report) -> Result<String> {
    let mut chosen = report.clone().filter(&selection.filter)?.show(selection.show);
    chosen.limits = selection.limits;
    ensure!(!chosen.is_empty(), "no result matches {}: name some results", visible(opening.trim()));
    let ending = if opening.ends_with("\r\n") { "\r\n" } else { "\n" };
    let report = format!("\n{}\n", chosen.render(Format::Markdown)?);
    let lines = report.lines().map(|line| {
        let indent = if line.is_empty() { "" } else { indent(opening) };
        [indent, line, ending].concat()
    });
    Ok(lines.collect())
}

fn indent(line: &str) -> &str {
    line.strip_suffix(line.trim_start_matches([' ', '\t'])).unwrap_or_default()
}

struct CodeBlock {
    bytes: Range<usize>,
    fenced: bool,
}

/// In order.
fn code_blocks(markdown: &str) -> Vec<CodeBlock> {
    let blocks =
        Parser::new(markdown).into_offset_iter().filter_map(|(event, bytes)| match event {
            Event::Start(Tag::CodeBlock(kind)) => {
                Some(CodeBlock { bytes, fenced: kind.is_fenced() })
            }
            _ => None,
        });
    blocks.collect()
}
