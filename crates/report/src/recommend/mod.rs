//! What to ship on each device: the best route of the best model that meets the user's limits.

mod advice;
mod decide;
mod fit;
mod limits;
mod loss;
mod parse;
mod table;
pub(crate) mod text;

pub use advice::{Advice, Recommendation, Route, Standing};
pub use decide::own_doubts;
pub use fit::{Fit, Margin, Miss};
pub use limits::{Licence, Limits};
pub use parse::{SizeUnit, parse_limit, parse_millis, parse_size};
use pocketbench_results::facet::SAME_CELL;
use pocketbench_results::{Siblings, Summary, repeats, requirement};
pub(crate) use table::Judged;

use crate::page::devices::{heading, told_apart};

/// An advice, with what it was made from.
pub(crate) struct Decision<'a> {
    pub advice: Advice,
    /// Each route has its place here, and in `fits`.
    pub rows: Vec<&'a Summary>,
    pub fits: Vec<Fit>,
    pub limits: Limits,
    /// The advice's caveats, less the marks, which a page explains under its table.
    pub doubts: Vec<String>,
}

/// Rows of unlike devices or workloads are never ranked together. Of several results of one cell,
/// the latest counts.
pub fn recommend(rows: &[&Summary], limits: &Limits, licences: &[Licence]) -> Recommendation {
    let all = decide(rows, limits, licences);
    let superseded = superseded(rows, &all);
    let advice = all.into_iter().map(|decision| decision.advice).collect();
    Recommendation { limits: limits.clone(), advice, superseded }
}

pub(crate) fn decide<'a>(
    rows: &[&'a Summary],
    limits: &Limits,
    licences: &[Licence],
) -> Vec<Decision<'a>> {
    let current = repeats::latest(rows.iter().copied(), SAME_CELL);
    let devices = repeats::devices(&current);
    let (siblings, mut all) = (Siblings::among(rows), Vec::new());
    for device in &devices {
        for group in requirement::by_requirement(&repeats::on_device(&current, device)) {
            let device = (told_apart(device, &devices, heading), device.id.clone());
            all.push(decide::decide(device, &group, &siblings, limits, licences));
        }
    }
    all
}

fn superseded(rows: &[&Summary], all: &[Decision]) -> usize {
    rows.len().saturating_sub(all.iter().map(|decision| decision.rows.len()).sum())
}
