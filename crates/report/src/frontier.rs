//! The routes that nothing beats on quality, speed and memory at once.

use std::cmp::Ordering;

use pocketbench_results::memory::Yardstick;
use pocketbench_results::requirement::{self, Size};
use pocketbench_results::stats::TIE;
use pocketbench_results::{Race, Summary};

/// About the interval of a divergence on the built-in text.
const SAME_KL: f64 = 1.1;

/// Of one device's usable rows. Only those under one requirement are held against each other.
pub(crate) fn unbeaten<'a>(rows: &[&'a Summary]) -> Vec<&'a Summary> {
    let mut all = Vec::new();
    for group in requirement::by_requirement(rows) {
        let (race, gauge) = (Race::among(&group), Yardstick::among(group.iter().copied()));
        let models = requirement::by_model(&Vec::from_iter(group.into_iter().enumerate()));
        let field =
            models.iter().flat_map(|model| model.routes.iter().map(|(_, row)| (model.size, *row)));
        let field = Vec::from_iter(field);
        let memory =
            |row| gauge.with_accelerator(row).map_or(f64::INFINITY, |bytes| bytes.as_mib());
        let beats = |first: (Size, &'a Summary), second: (Size, &'a Summary)| {
            let respects = [
                quality(first, second),
                order(race.estimate(first.1, second.1), TIE),
                order(memory(second.1) / memory(first.1), TIE),
            ];
            respects.contains(&Ordering::Greater) && !respects.contains(&Ordering::Less)
        };
        let kept = field.iter().filter(|own| !field.iter().any(|other| beats(*other, **own)));
        all.extend(kept.map(|(_, row)| *row));
    }
    all
}

/// Divergences from unlike references say nothing of each other, so there the advice's order holds.
fn quality(first: (Size, &Summary), second: (Size, &Summary)) -> Ordering {
    let both = first.1.cell.quality.as_ref().zip(second.1.cell.quality.as_ref());
    let alike =
        both.filter(|(own, other)| own.has_scale_of(other) && first.0.passed == second.0.passed);
    let ratio = alike.and_then(|(own, other)| Some(other.kl_divergence? / own.kl_divergence?));
    ratio.map_or(first.0.cmp(&second.0), |ratio| order(ratio, SAME_KL))
}

fn order(ratio: f64, same: f64) -> Ordering {
    (ratio > same).cmp(&(ratio * same < 1.0))
}
