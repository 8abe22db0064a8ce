//! What to ship on each device: the best route of the best model that meets the user's limits.

mod advice;
mod decide;
mod limits;
mod loss;
mod parse;
mod text;

pub use advice::{Advice, Recommendation, Route, Standing};
pub use limits::{Fit, Licence, Limits, Miss};
pub use parse::{parse_limit, parse_size};
use pocketbench_results::facet::SAME_CELL;
use pocketbench_results::{Siblings, Summary, repeats, requirement};

use crate::page::devices::{heading, told_apart};

/// Rows of unlike devices or workloads are never ranked together. Of several results of one cell,
/// the latest counts.
pub fn recommend(rows: &[&Summary], limits: &Limits, licences: &[Licence]) -> Recommendation {
    let current = repeats::latest(rows.iter().copied(), SAME_CELL);
    let devices = repeats::devices(&current);
    let (siblings, mut advice) = (Siblings::among(rows), Vec::new());
    for device in &devices {
        for group in requirement::by_requirement(&repeats::on_device(&current, device)) {
            let device = (told_apart(device, &devices, heading), device.id.clone());
            advice.push(decide::advise(device, &group, &siblings, limits, licences));
        }
    }
    Recommendation { limits: limits.clone(), advice, superseded: rows.len() - current.len() }
}

/// A sentence for each model of a run that had several routes: which is best, and how sure that is.
pub fn best_routes(rows: &[Summary]) -> Vec<String> {
    let all = recommend(&Vec::from_iter(rows), &Limits::default(), &[]).advice;
    let mut lines = Vec::new();
    for Advice { device, routes, .. } in &all {
        let usable: Vec<_> =
            routes.iter().filter(|route| route.standing != Standing::Excluded).collect();
        for field in usable.chunk_by(|_, next| !next.best_of_model) {
            let [best, rivals @ ..] = field else { continue };
            let speed = |route: &Route| route.decode_tps.or(route.prefill_tps).unwrap_or(0.0);
            let Some(rival) = rivals.iter().max_by(|a, b| speed(a).total_cmp(&speed(b))) else {
                continue;
            };
            let place = if all.len() > 1 { format!(" on {device}") } else { String::new() };
            lines.push(format!("Best route{place}: {}. Next is {}", best.in_full, rival.loss()));
        }
    }
    lines
}
