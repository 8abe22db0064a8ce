//! The lines under a section's tables, and the labels in rows that point to them.

use pocketbench_protocol::{Row, Status};

use super::distinct;
use super::marks::Mark;

const NO_REASON: &str = "no reason was recorded";

#[derive(Default)]
pub(super) struct Notes {
    reasons: Vec<String>,
    marks: Vec<String>,
}

impl Notes {
    /// Such as `failed (1)`; `None` for an ok row.
    pub(super) fn status(&mut self, row: &Row) -> Option<String> {
        let status = match row.status {
            Status::Ok => return None,
            Status::Unsupported => "unsupported",
            Status::Failed => "failed",
            Status::WrongOutput => "wrong_output",
        };
        let lines = row.reason.as_deref().unwrap_or(NO_REASON).lines().map(str::trim);
        let reason = lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" / ");
        Some(format!("{status} {}", self.number(format!("{} {status}: {reason}", row.cell.engine))))
    }

    /// Such as `(2)`.
    pub(super) fn missing(&mut self, reason: Option<&String>) -> String {
        self.number(format!("not measured: {}", reason.map_or(NO_REASON, String::as_str)))
    }

    pub(super) fn marks(&mut self, marks: Vec<Mark>) -> String {
        self.marks.extend(marks.iter().map(|mark| format!("{}: {}", mark.label, mark.meaning)));
        marks.into_iter().map(|mark| mark.label).collect::<Vec<_>>().join(", ")
    }

    pub(super) fn into_lines(self) -> Vec<String> {
        let reasons = (1..).zip(self.reasons).map(|(number, text)| format!("({number}) {text}"));
        reasons.chain(distinct(self.marks)).collect()
    }

    /// A label that points to `text`.
    pub(super) fn number(&mut self, text: String) -> String {
        let index = self.reasons.iter().position(|known| *known == text).unwrap_or_else(|| {
            self.reasons.push(text);
            self.reasons.len() - 1
        });
        format!("({})", index + 1)
    }
}

/// A line for each build of each engine. Where an engine has several, each names its runs.
pub(super) fn runners(rows: &[&Row]) -> Vec<String> {
    let lines = distinct(rows.iter().filter_map(|row| Some((&row.cell.engine, runner(row)?))));
    let described = lines.iter().map(|(engine, line)| {
        if lines.iter().filter(|(other, _)| other == engine).count() == 1 {
            return line.clone();
        }
        let users = rows.iter().filter(|row| runner(row).as_ref() == Some(line));
        let runs = distinct(users.map(|row| row.cell.key.run.as_str()));
        format!("{line} (run {})", runs.join(", "))
    });
    described.collect()
}

pub(super) fn has_several_builds_of_an_engine(rows: &[&Row]) -> bool {
    let started = rows.iter().filter(|row| row.cell.runner.is_some());
    runners(rows).len() > distinct(started.map(|row| &row.cell.engine)).len()
}

fn runner(row: &Row) -> Option<String> {
    let info = row.cell.runner.as_ref()?;
    let kernels =
        if info.kernels.is_empty() { "none named".into() } else { info.kernels.join(" ") };
    Some(format!("{} {}, kernels: {kernels}", row.cell.engine, info.version))
}
