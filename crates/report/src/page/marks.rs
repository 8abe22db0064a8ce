//! Warnings on rows that aren't whole, or can't be compared with others.

use std::collections::{HashMap, HashSet};

use pocketbench_results::facet::{Key, SAME_NAME};
use pocketbench_results::label::short_hash;
use pocketbench_results::{Cell, Siblings, Summary, Verdict};

use super::notes::NO_REASON;
use super::{conditions, media, placement, precision, resources, speculation};
use crate::page::external;
use crate::page::mark::Mark;

pub(crate) const DEVIATION: &str = "deviation";

pub(crate) struct Marks<'a> {
    /// The weights that go by each model name and quantisation, on any device.
    files: HashMap<Key, HashSet<&'a str>>,
    pub(crate) siblings: Siblings<'a>,
}

impl<'a> Marks<'a> {
    pub(crate) fn among(rows: &[&'a Summary]) -> Self {
        let mut files: HashMap<_, HashSet<_>> = HashMap::new();
        // Weights that we requantised have a mark of their own. An export, which has no parameter
        // count, may share its name with another build of its model.
        let is_ours = |cell: &Cell| cell.is_requantised() && cell.weights.parameters.is_some();
        for Summary { cell, .. } in rows.iter().filter(|row| !is_ours(&row.cell)) {
            files.entry(cell.by(SAME_NAME)).or_default().extend(cell.weights_hash());
        }
        Self { files, siblings: Siblings::among(rows) }
    }

    /// All the marks of each row. Some meanings hold one row's figures, so they start with its `prefix`.
    pub(super) fn in_section(
        &self,
        rows: &[&Summary],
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
                .chain(external::marks(row))
                .chain(external::padding(row))
                .chain(precision::marks(row));
            let named = |mark: Mark| Mark { meaning: prefix(index) + &mark.meaning, ..mark };
            self.of(row)
                .into_iter()
                .chain(external::engine_marks(row))
                .chain(own.map(named))
                .collect()
        });
        each.collect()
    }

    fn of(&self, row: &Summary) -> Vec<Mark> {
        let cell = &row.cell;
        let namesakes = self.files.get(&cell.by(SAME_NAME)).is_some_and(|files| files.len() > 1);
        let namesakes = namesakes && cell.weights_hash().is_some();
        let kind = if cell.weights.fingerprint.is_some() { "weights" } else { "file" };
        let file = format!("{kind} {}", short_hash(cell.weights_hash().unwrap_or_default()));
        let check = cell.check.as_ref().filter(|_| row.is_ok());
        let verdict = |verdict| check.is_some_and(|check| check.verdict == verdict);
        let of_row = |reason: Option<&String>| {
            let reason = reason.map_or(NO_REASON, String::as_str);
            format!("{} on {}: {reason}", cell.engine, cell.model_name())
        };
        let check = of_row(check.and_then(|check| check.reason.as_ref()));
        let approximation = cell.weights.approximation.as_ref();
        let declared = cell.weights.declared_from.as_ref().map(|own| {
            format!(
                "the bundle {own} is {} on the user's word, with weights of its own",
                cell.model
            )
        });
        let newer = cell.runner.as_ref().filter(|_| row.is_ok() && cell.external.is_none());
        let newer = newer
            .and_then(|runner| pocketbench_manifest::of(&cell.engine)?.newer_than(&runner.version));
        let damage = self.siblings.damage(cell).map(|how| format!("{}: {how}", cell.model_name()));
        [
            (damage.is_some(), "damaged", damage.as_deref().unwrap_or_default()),
            (cell.weights.synthetic, "synthetic", "random weights in the model's shapes"),
            (cell.device.emulated, "emulated", "an emulated CPU, whose speed is no real device's"),
            (
                row.is_incomplete(),
                "incomplete",
                "the run stopped early; only finished rounds count",
            ),
            (
                cell.device.cores.is_some() && cell.threads > cell.device.cores,
                "oversubscribed",
                "more threads than cores",
            ),
            (verdict(Verdict::Deviation), DEVIATION, &check),
            (verdict(Verdict::Unchecked), "unchecked", &check),
            (approximation.is_some(), "other weights", &of_row(approximation)),
            (declared.is_some(), "declared", declared.as_deref().unwrap_or_default()),
            (newer.is_some(), "old release", newer.unwrap_or_default()),
            (namesakes, &file, "one of several that go by this model name and quant"),
        ]
        .into_iter()
        .filter(|(applies, ..)| *applies)
        .map(|(_, label, meaning)| Mark { label: label.into(), meaning: meaning.into() })
        .collect()
    }
}
