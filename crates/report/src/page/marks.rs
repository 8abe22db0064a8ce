//! Warnings on rows that aren't whole, or can't be compared with others.

use std::collections::{HashMap, HashSet};

use pocketbench_protocol::{Row, Status, Verdict};

use super::notes::NO_REASON;
use super::{
    conditions, media, outside, placement, precision, resources, short_hash, speculation, wording,
};

pub(super) struct Mark {
    pub label: String,
    pub meaning: String,
}

impl Mark {
    /// A label applies if it has a meaning.
    pub(super) fn those_that_apply<const N: usize>(
        marks: [(&str, Option<String>); N],
    ) -> Vec<Self> {
        let marks = marks.into_iter();
        marks
            .filter_map(|(label, meaning)| Some(Self { label: label.into(), meaning: meaning? }))
            .collect()
    }
}

pub(super) struct Marks<'a> {
    /// The weights that go by each model name and quantisation, on any device.
    files: HashMap<(String, String), HashSet<&'a str>>,
}

impl<'a> Marks<'a> {
    pub(super) fn among(rows: &[&'a Row]) -> Self {
        let mut files: HashMap<_, HashSet<_>> = HashMap::new();
        // Rows with other weights have a mark of their own.
        let known = rows.iter().filter(|row| !weights(row).is_empty());
        for row in known.filter(|row| row.cell.weights.approximation.is_none()) {
            files.entry(model_name(row)).or_default().insert(weights(row));
        }
        Self { files }
    }

    /// All the marks of each row. Some meanings hold one row's figures, so they start with its `prefix`.
    pub(super) fn in_section(
        &self,
        rows: &[&Row],
        prefix: impl Fn(usize) -> String,
    ) -> Vec<Vec<Mark>> {
        let neighbours = conditions::kinds(rows);
        let each = rows.iter().enumerate().map(|(index, row)| {
            let own = conditions::marks(row, &neighbours)
                .into_iter()
                .chain(resources::marks(row))
                .chain(placement::marks(row))
                .chain(speculation::marks(row))
                .chain(media::marks(row))
                .chain(outside::marks(row))
                .chain(precision::marks(row));
            let named = |mark: Mark| Mark { meaning: prefix(index) + &mark.meaning, ..mark };
            self.of(row)
                .into_iter()
                .chain(outside::engine_marks(row))
                .chain(own.map(named))
                .collect()
        });
        each.collect()
    }

    fn of(&self, row: &Row) -> Vec<Mark> {
        let cell = &row.cell;
        let namesakes = self.files.get(&model_name(row)).is_some_and(|files| files.len() > 1);
        let namesakes = namesakes && !weights(row).is_empty();
        let kind = if cell.weights.fingerprint.is_some() { "weights" } else { "file" };
        let file = format!("{kind} {}", short_hash(weights(row)));
        let check = cell.check.as_ref().filter(|_| row.status == Status::Ok);
        let verdict = |verdict| check.is_some_and(|check| check.verdict == verdict);
        let of_row = |reason: Option<&String>| {
            let reason = reason.map_or(NO_REASON, String::as_str);
            format!("{} on {}: {reason}", cell.engine, wording::model(&cell.model, &cell.quant))
        };
        let check = of_row(check.and_then(|check| check.reason.as_ref()));
        let approximation = cell.weights.approximation.as_ref();
        [
            (cell.weights.synthetic, "synthetic", "random weights in the model's shapes"),
            (cell.device.emulated, "emulated", "an emulated CPU, whose speed is no real device's"),
            (incomplete(row), "incomplete", "the run stopped early; only finished rounds count"),
            (
                (1..cell.threads).contains(&cell.device.cores),
                "oversubscribed",
                "more threads than cores",
            ),
            (verdict(Verdict::Deviation), "deviation", &check),
            (verdict(Verdict::Unchecked), "unchecked", &check),
            (approximation.is_some(), "other weights", &of_row(approximation)),
            (namesakes, &file, "one of several that go by this model name and quant"),
        ]
        .into_iter()
        .filter(|(applies, ..)| *applies)
        .map(|(_, label, meaning)| Mark { label: label.into(), meaning: meaning.into() })
        .collect()
    }
}

pub(super) fn labels<'a>(marks: impl IntoIterator<Item = &'a Mark>) -> String {
    marks.into_iter().map(|mark| mark.label.as_str()).collect::<Vec<_>>().join(", ")
}

pub(crate) fn incomplete(row: &Row) -> bool {
    row.status == Status::Ok && row.rounds < row.cell.planned_rounds
}

/// The same for a GGUF and for an exact copy of it in another format.
fn weights(row: &Row) -> &str {
    row.cell.weights.fingerprint.as_ref().unwrap_or(&row.cell.weights.sha256)
}

fn model_name(row: &Row) -> (String, String) {
    (row.cell.model.to_lowercase(), row.cell.quant.to_lowercase())
}
