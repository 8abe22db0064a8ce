//! A comparison in each format.

use anyhow::{Context, Result};

use super::{CellChange, CellState, Change, Comparison, Finding};
use crate::Format;
use crate::page::figures::{figure, figure_or_dash};
use crate::page::{Block, Column, Table};
use crate::render::{markdown, terminal};

const LEGEND: &str = "OLD and NEW are medians. Change is in the time or memory taken, so + is \
                      worse, with a 95% interval from rounds. It compares geometric means, so \
                      with noise it differs from the medians' ratio.";
const GATED: &str =
    "Only decode and prefill are gated, after Holm's correction across all of them.";

impl Comparison {
    /// Whole lines. The JSON is this value.
    pub fn render(&self, format: Format) -> Result<String> {
        Ok(match format {
            Format::Table => terminal::page(&self.blocks()),
            Format::Markdown => markdown::page(&self.blocks()),
            Format::Json => {
                serde_json::to_string_pretty(self).context("cannot write the comparison as JSON")?
                    + "\n"
            }
        })
    }

    fn blocks(&self) -> Vec<Block> {
        let mut blocks = Vec::new();
        for cells in self.cells.chunk_by(|a, b| a.device == b.device) {
            blocks.extend(cells.first().map(|cell| Block::Heading(cell.device.clone())));
            blocks.extend(table(cells).map(Block::Table));
            let others: Vec<_> = cells.iter().filter_map(CellChange::uncompared).collect();
            blocks.extend((!others.is_empty()).then_some(Block::Notes(others)));
        }
        let limit = self.options.fail_over_percent;
        let legend = [LEGEND].into_iter().chain(limit.map(|_| GATED)).map(String::from);
        blocks.push(Block::Notes(legend.chain(self.notes.iter().cloned()).collect()));
        blocks.extend(limit.map(|limit| {
            Block::Line(if self.failures.is_empty() {
                format!("Passed: no slowdown is both significant and over {limit}%.")
            } else {
                format!("Failed, with a limit of {limit}%:")
            })
        }));
        let warnings = self.warnings.iter().map(|warning| format!("Warning: {warning}"));
        let lines: Vec<_> = self.failures.iter().cloned().chain(warnings).collect();
        blocks.extend((!lines.is_empty()).then_some(Block::Notes(lines)));
        blocks
    }
}

fn table(cells: &[CellChange]) -> Option<Table> {
    let mut columns = Vec::from(["cell", "figure"].map(Column::text));
    columns.extend(["OLD", "NEW", "change"].map(Column::number));
    columns.push(Column::text("verdict"));
    let marked = cells.iter().any(|cell| !cell.marks.is_empty());
    columns.extend(marked.then(|| Column::text("marks")));
    let mut rows = Vec::new();
    for cell in cells {
        for (index, change) in cell.changes.iter().enumerate() {
            let once = |text: String| if index == 0 { text } else { String::new() };
            let mut row = vec![
                once(cell.name.clone()),
                format!("{} {}", change.figure, change.unit),
                figure(change.old),
                figure_or_dash(change.new),
                signed(change),
                verdict(change),
            ];
            row.extend(marked.then(|| once(cell.marks.join(", "))));
            rows.push(row);
        }
    }
    (!rows.is_empty()).then_some(Table { columns, rows })
}

/// Such as `+10.0% (+7.1 to +13.0)`.
pub(super) fn signed(change: &Change) -> String {
    match (change.percent, change.interval_percent) {
        (Some(percent), Some((low, high))) => format!("{percent:+.1}% ({low:+.1} to {high:+.1})"),
        (Some(percent), None) => format!("{percent:+.1}%"),
        (None, _) => figure_or_dash(None),
    }
}

fn verdict(change: &Change) -> String {
    let word = match change.finding {
        Finding::Regressed => "REGRESSED",
        Finding::Worse => "worse",
        Finding::Better => "better",
        Finding::Tie => "tie",
        Finding::Inconclusive => "inconclusive",
        Finding::NoInterval => "no interval",
        Finding::NotMeasured => "not measured",
    };
    change.rounds_to_settle.map_or(word.into(), |rounds| format!("{word}, needs {rounds} rounds"))
}

impl CellChange {
    fn uncompared(&self) -> Option<String> {
        let state = match self.state {
            CellState::Compared => return None,
            CellState::Missing => "Missing from NEW",
            CellState::NoLongerOk => "No longer ok",
            CellState::StillNotOk => "Still not ok",
            CellState::NowOk => "Now ok",
            CellState::Added => "Only in NEW",
        };
        let reason = self.reason.as_ref().and_then(|reason| reason.trim().lines().next());
        let reason = reason.map(|reason| format!(" ({reason})"));
        Some(format!("{state}: {}{}", self.name, reason.unwrap_or_default()))
    }
}
