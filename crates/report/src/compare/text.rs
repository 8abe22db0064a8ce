//! A comparison in each format.

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use pocketbench_results::stats::is_usable;

use super::figures::{factor_of, is_nothing, speed_percent};
use super::{CellChange, CellState, Change, Comparison, GateVerdict, Judgement};
use crate::Format;
use crate::page::figures::{figure, figure_or_dash};
use crate::page::{Block, Column, Table};
use crate::render::{markdown, terminal};

const LEGEND: &str = "OLD and NEW are medians. Change is a share of OLD, with a 95% interval from \
                      rounds: a speed that falls, or a time or memory that rises, is worse. It \
                      weighs every round, so with noise it differs from the medians' ratio.";

impl Comparison {
    /// Whole lines. The JSON is this value.
    pub fn render(&self, format: Format) -> Result<String> {
        Ok(match format {
            Format::Table { width } => terminal::page(&self.blocks(), width),
            Format::Markdown => markdown::page(&self.blocks()),
            Format::Json => {
                serde_json::to_string_pretty(self).context("cannot write the comparison as JSON")?
                    + "\n"
            }
            Format::Csv | Format::Html => bail!("a comparison is a table, Markdown or JSON"),
        })
    }

    fn blocks(&self) -> Vec<Block> {
        let mut blocks = Vec::new();
        for cells in self.cells.chunk_by(|a, b| a.device == b.device) {
            blocks.extend(cells.first().map(|cell| Block::Heading(cell.device.clone())));
            blocks.extend(table(cells).map(Block::Table));
            let others: Vec<_> = cells.iter().filter_map(CellChange::remark).collect();
            blocks.extend((!others.is_empty()).then_some(Block::Notes(others)));
        }
        let notes = [LEGEND.into()].into_iter().chain(self.notes.iter().cloned());
        blocks.push(Block::Notes(notes.collect()));
        let warnings = self.warnings.iter().map(|warning| format!("Warning: {warning}"));
        let lines: Vec<_> = self.failures.iter().cloned().chain(warnings).collect();
        match self.verdict {
            Some(verdict) => blocks.push(Block::Answer(self.conclusion(verdict), lines)),
            None => blocks.extend((!lines.is_empty()).then_some(Block::Notes(lines))),
        }
        blocks
    }

    fn conclusion(&self, verdict: GateVerdict) -> String {
        let change = self.options.fail_over_percent.map(|limit| {
            let fall = speed_percent(limit).abs();
            format!("a limit of {limit}% more time or memory ({fall:.1}% less speed)")
        });
        let budget = self.options.limits.iter().flat_map(|limits| limits.stated());
        let limits = change.into_iter().chain(budget).join(", and ");
        match verdict {
            GateVerdict::Passed => format!("Passed, with {limits}."),
            GateVerdict::TooNoisy => format!("Failed as too noisy to tell, with {limits}:"),
            _ => format!("Failed, with {limits}:"),
        }
    }
}

fn table(cells: &[CellChange]) -> Option<Table> {
    let mut columns = Vec::from(["route", "figure"].map(|title| Column::text(title).key()));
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
                format!("{} {}", change.name(), change.unit),
                figure(change.old),
                figure_or_dash(change.new),
                signed(change),
                verdict(change),
            ];
            row.extend(marked.then(|| once(cell.marks.join(", "))));
            rows.push(row);
        }
    }
    (!rows.is_empty()).then_some(Table { columns, rows, ..Table::default() })
}

/// In the figure itself, such as `-10.0% (-13.0 to -7.1)` for a slower speed.
pub(super) fn signed(change: &Change) -> String {
    let interval = change.speed_interval_percent.or(change.interval_percent);
    let Some(percent) = change.speed_percent.or(change.percent) else {
        return figure_or_dash(None);
    };
    let text =
        |percent: f64| if is_nothing(percent) { "0.0".into() } else { format!("{percent:+.1}") };
    let is_wide = |low, high| !is_usable((factor_of(high) / factor_of(low)).ln() / 2.0);
    match interval {
        // One that excludes 0 still says which way it went.
        Some((low, high)) if is_wide(low, high) && low < 0.0 && high > 0.0 => {
            format!("{}% (too noisy)", text(percent))
        }
        Some((low, high)) => format!("{}% ({} to {})", text(percent), text(low), text(high)),
        None => format!("{}%", text(percent)),
    }
}

fn verdict(change: &Change) -> String {
    let word = match change.finding {
        Judgement::Regressed => "REGRESSED",
        Judgement::TooNoisy => "too noisy",
        Judgement::Worse => "worse",
        Judgement::Better => "better",
        Judgement::Tie => "tie",
        Judgement::Inconclusive => "inconclusive",
        Judgement::NoInterval => "no interval",
        Judgement::NotMeasured => "not measured",
    };
    let rounds = change.rounds_needed.or(change.rounds_to_settle);
    rounds.map_or(word.into(), |rounds| format!("{word}, needs {rounds} rounds"))
}

impl Change {
    pub(super) fn name(&self) -> String {
        self.case.as_ref().map_or(self.figure.into(), |case| format!("{} of {case}", self.figure))
    }
}

impl CellChange {
    /// What its figures don't show.
    fn remark(&self) -> Option<String> {
        let state = match self.state {
            CellState::Compared => {
                return Some(format!(
                    "Worse answers: {}: {}",
                    self.name,
                    self.worse_answers.as_ref()?
                ));
            }
            CellState::Unfinished => "Unfinished in NEW",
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
