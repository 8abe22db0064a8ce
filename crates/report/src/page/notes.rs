//! The lines under a section's tables, and the labels in rows that point to them.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use itertools::Itertools;
use pocketbench_results::metric::Shown;
use pocketbench_results::{Case, Metric, Status, Summary, metric};

use super::figures::DASH;
use super::grouping::groups;
use super::prefill;
use crate::page::mark::Mark;

pub(super) const NO_REASON: &str = "no reason was recorded";

#[derive(Default)]
pub(crate) struct Notes {
    reasons: IndexSet<String>,
    marks: IndexSet<String>,
}

/// As results spell it.
pub(crate) fn status_word(status: Status) -> &'static str {
    match status {
        Status::Ok => "ok",
        Status::Unsupported => "unsupported",
        Status::Failed => "failed",
        Status::WrongOutput => "wrong_output",
    }
}

impl Notes {
    /// Such as `failed (1)`; `None` for an ok row.
    pub(crate) fn status(&mut self, row: &Summary) -> Option<String> {
        let status = (!row.is_ok()).then(|| status_word(row.status))?;
        let lines = row.reason.as_deref().unwrap_or(NO_REASON).lines().map(str::trim);
        let reason = lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" / ");
        Some(format!("{status} {}", self.number(format!("{} {status}: {reason}", row.cell.engine))))
    }

    /// Such as `- (2)`.
    pub(super) fn dash(&mut self, reason: Option<&String>) -> String {
        let reason = reason.map_or(NO_REASON, String::as_str);
        format!("{DASH} {}", self.number(format!("not measured: {reason}")))
    }

    /// The text, or a dash that points to the reason under `field`.
    pub(super) fn or_reason(
        &mut self,
        text: Option<String>,
        missing: &BTreeMap<String, String>,
        field: &str,
    ) -> String {
        text.unwrap_or_else(|| self.dash(missing.get(field)))
    }

    /// In place of a metric that the row lacks.
    pub(super) fn absent(&mut self, row: &Summary, metric: Metric) -> String {
        if [metric::DECODE, metric::DECODE_CPU].contains(&metric) && prefill::is_all_of(row) {
            return DASH.into();
        }
        // A summary of this release that has none says why.
        let earlier =
            (metric.shown == Shown::IfMeasured).then(|| "it is of an earlier release".into());
        self.dash(row.missing.get(metric.field).or(earlier.as_ref()))
    }

    pub(super) fn absent_in_case(&mut self, row: &Summary, case: &Case, metric: Metric) -> String {
        let own = row.missing.get(&metric.case_field(&case.name));
        self.dash(own.or(row.missing.get(metric.field)))
    }

    /// Has their meanings stated.
    pub(super) fn marks<'a>(&mut self, marks: impl IntoIterator<Item = &'a Mark>) {
        self.marks
            .extend(marks.into_iter().map(|mark| format!("{}: {}", mark.label, mark.meaning)));
    }

    pub(super) fn into_lines(self) -> Vec<String> {
        let reasons = (1..).zip(self.reasons).map(|(number, text)| format!("({number}) {text}"));
        reasons.chain(self.marks).collect()
    }

    /// A label that points to `text`.
    pub(crate) fn number(&mut self, text: String) -> String {
        let (place, _) = self.reasons.insert_full(text);
        format!("({})", place + 1)
    }
}

/// A line for each build of each engine. Where an engine has several, each names its runs.
pub(super) fn runners(rows: &[&Summary]) -> Vec<String> {
    let started = rows.iter().filter_map(|&row| Some((&row.cell, runner(row)?)));
    let builds = groups(started, |&(cell, ref line)| (&cell.engine, line.clone()));
    let counts =
        builds.iter().filter_map(|users| users.first()).counts_by(|(cell, _)| &cell.engine);
    let described = builds.iter().filter_map(|users| {
        let (cell, line) = users.first()?;
        if counts.get(&cell.engine) == Some(&1) {
            return Some(line.clone());
        }
        let runs = users.iter().map(|(cell, _)| &cell.key.run).unique().join(", ");
        Some(format!("{line} (run {runs})"))
    });
    described.collect()
}

pub(super) fn has_several_builds_of_an_engine(rows: &[&Summary]) -> bool {
    let started = rows.iter().filter(|row| row.cell.runner.is_some());
    runners(rows).len() > started.unique_by(|row| &row.cell.engine).count()
}

fn runner(row: &Summary) -> Option<String> {
    let info = row.cell.runner.as_ref()?;
    if let Some(outside) = &row.cell.external {
        let told = outside.version.as_ref().map(|version| format!("{version}, "));
        return Some(format!("{} {}{}", row.cell.engine, told.unwrap_or_default(), info.version));
    }
    let kernels =
        if info.kernels.is_empty() { "none named".into() } else { info.kernels.join(" ") };
    Some(format!("{} {}, kernels: {kernels}", row.cell.engine, info.version))
}
