//! The columns of medians, which the summary table and the table of models have.

use itertools::Itertools;
use pocketbench_protocol::Bytes;
use pocketbench_results::metric::{Shown, Unit};
use pocketbench_results::{Metric, Summary, metric, stats};

use super::figures::{DASH, cpu_percent, figure_or_dash, with_noise};
use super::notes::Notes;
use super::{placement, prefill};
use crate::SizeUnit;
use crate::page::{Column, external};

/// The columns that some rows need in a table of summaries.
pub(super) struct Layout {
    metrics: Vec<Metric>,
    /// The rows' TTFTs are of unlike prompts, so the legend can't say which.
    ttft_lengths: bool,
    accelerator: bool,
    /// It has no CPU use, and gives up more to a narrow screen.
    is_brief: bool,
    memory: SizeUnit,
}

impl Layout {
    pub(super) fn among(rows: &[&Summary], is_brief: bool, memory: SizeUnit) -> Self {
        let is_shown = |&metric: &Metric| match metric.shown {
            Shown::Always if is_brief && metric != metric::PREFILL => is_measured(metric, rows),
            Shown::Always => {
                metric != metric::DECODE || !rows.iter().all(|row| prefill::is_all_of(row))
            }
            Shown::IfMeasured => is_measured(metric, rows),
            Shown::Never => false,
        };
        Self {
            metrics: metric::ALL.iter().copied().filter(is_shown).collect(),
            ttft_lengths: ttft_lengths(rows).len() > 1,
            accelerator: rows.iter().any(|row| placement::memory(row).is_some()),
            is_brief,
            memory,
        }
    }

    pub(super) fn columns(&self) -> Vec<Column> {
        let mut columns = Vec::new();
        for &metric in &self.metrics {
            let is_minor = metric == metric::LOAD
                || metric == metric::PEAK_RSS && self.metrics.contains(&metric::WORKING_SET);
            let is_size = metric.unit == Unit::Bytes;
            let unit = if is_size { self.memory.symbol } else { metric.unit.symbol() };
            let title = format!("{} {unit}", metric.name);
            columns.push(Column::number(&title).minor(self.is_brief && is_minor));
            columns.extend(
                (metric == metric::TTFT && self.ttft_lengths)
                    .then(|| Column::number("TTFT's tokens in")),
            );
        }
        let accelerator = || Column::number(&format!("accel. {}", self.memory.symbol));
        columns.extend(self.accelerator.then(accelerator));
        columns.extend((!self.is_brief).then(|| Column::number("CPU %")));
        columns
    }

    pub(super) fn figures(&self, row: &Summary, notes: &mut Notes) -> Vec<String> {
        let mut or_dash =
            |metric, text: Option<String>| text.unwrap_or_else(|| notes.absent(row, metric));
        let mut figures = Vec::new();
        for &metric in &self.metrics {
            let value = metric.value(row).map(|value| match metric.unit {
                Unit::Bytes => self.memory.count(Bytes(value as u64)),
                _ => value,
            });
            let text = value.map(|value| with_noise(value, metric.noise_of(row)));
            figures.push(or_dash(metric, text));
            if metric == metric::TTFT && self.ttft_lengths {
                figures.push(ttft_length(row).unwrap_or_else(|| DASH.into()));
            }
        }
        let on_accelerator = placement::memory(row).map(|bytes| self.memory.count(bytes));
        figures.extend(self.accelerator.then(|| figure_or_dash(on_accelerator)));
        if self.is_brief {
            return figures;
        }
        if row.cell.external.is_some() {
            figures.push(or_dash(metric::PREFILL_CPU, external::cpu(row)));
            return figures;
        }
        let [prefill, decode] = [metric::PREFILL_CPU, metric::DECODE_CPU]
            .map(|metric| or_dash(metric, metric.value(row).map(cpu_percent)));
        figures.push(if self.metrics.contains(&metric::DECODE) {
            format!("{prefill}/{decode}")
        } else {
            prefill
        });
        figures
    }
}

fn is_measured(metric: Metric, rows: &[&Summary]) -> bool {
    rows.iter().any(|row| row.is_ok() && metric.value(row).is_some())
}

pub(super) fn working_set_legend(rows: &[&Summary]) -> Option<String> {
    is_measured(metric::WORKING_SET, rows)
        .then(|| "The working set is the memory that is needed with the context full.".into())
}

/// Which prompt's TTFT is the row's, as in "at 128" or "midway between 128 and 512".
pub(crate) fn ttft_length(row: &Summary) -> Option<String> {
    let cases = row.cases.iter().filter_map(|of| Some((of.speed.ttft_ms?, of.case.prompt_tokens)));
    let mut cases: Vec<_> = cases.collect();
    cases.sort_by(|a, b| a.0.total_cmp(&b.0));
    let ((_, one), (_, other)) = stats::middle(&cases)?;
    Some(if one == other {
        format!("at {one}")
    } else {
        format!("midway between {} and {}", one.min(other), one.max(other))
    })
}

fn ttft_lengths(rows: &[&Summary]) -> Vec<String> {
    // A row of one case has its length in its workload.
    let mixed = rows.iter().any(|row| row.cases.len() > 1);
    rows.iter().filter(|_| mixed).filter_map(|row| ttft_length(row)).unique().collect()
}

/// `None` if every row has one case.
pub(crate) fn ttft_legend(rows: &[&Summary]) -> Option<String> {
    let lengths = ttft_lengths(rows);
    (!lengths.is_empty())
        .then(|| format!("TTFT is the median over prompts: {} tokens in.", lengths.join(", or ")))
}

/// `None` if no row has figures.
pub(crate) fn interval_legend(rows: &[&Summary]) -> Option<String> {
    let measured = || rows.iter().filter(|row| row.is_ok());
    let interval =
        match (measured().any(|row| row.rounds > 1), measured().any(|row| row.rounds <= 1)) {
            (true, true) => "± is the 95% interval from rounds (none for one)",
            (true, false) => "± is the 95% interval from rounds",
            (false, true) => "one round gives no interval",
            (false, false) => return None,
        };
    Some(format!("Medians; {interval}."))
}

pub(super) fn legend(rows: &[&Summary], is_brief: bool) -> Option<String> {
    let interval = interval_legend(rows)?;
    let cpu = match rows.iter().all(|row| prefill::is_all_of(row)) {
        _ if is_brief => "",
        true => " CPU % is prefill's, of all cores.",
        false => " CPU % is prefill/decode, of all cores.",
    };
    let undecoded = rows.iter().any(|row| row.is_ok() && prefill::is_all_of(row));
    let undecoded = if undecoded { " One token out gives no decode speed." } else { "" };
    let ttft = ttft_legend(rows).map(|legend| format!(" {legend}")).unwrap_or_default();
    Some(format!("{interval}{cpu}{ttft}{undecoded}"))
}
