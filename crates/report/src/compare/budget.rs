//! Whether NEW still meets an app's limits.

use std::collections::HashMap;

use pocketbench_results::Summary;

use super::{CellChange, CompareOptions};
use crate::{Advice, Route, Standing, recommend};

/// A fault for each cell that met them and no longer does, and for each set of requirements that is
/// left with nothing to ship. A cell that never met them is only noted: it was never going to ship.
pub(super) fn misses(
    cells: &[CellChange],
    (old, new): (&[&Summary], &[&Summary]),
    options: &CompareOptions,
    notes: &mut Vec<String>,
) -> Vec<String> {
    let Some(limits) = &options.limits else { return Vec::new() };
    let [before, after] = [old, new].map(|rows| recommend(rows, limits, &options.licences).advice);
    let [was, is] = [&before, &after].map(|all| {
        let routes = all.iter().flat_map(|advice| &advice.routes);
        routes.map(|route| (&route.key, route)).collect::<HashMap<_, _>>()
    });
    let meets =
        |route: &Route| ![Standing::MissesLimits, Standing::Excluded].contains(&route.standing);
    let (mut faults, mut named) = (Vec::new(), Vec::new());
    for cell in cells {
        let Some(now) = cell.new.as_ref().and_then(|key| is.get(key)) else { continue };
        if meets(now) {
            let doubts = now.borderline.iter();
            notes.extend(doubts.map(|limit| format!("{} is borderline: {limit}.", cell.name)));
        } else if cell.old.as_ref().and_then(|key| was.get(key)).is_some_and(|route| meets(route)) {
            faults.push(format!("{} no longer meets the limits: {}", cell.name, now.reason));
            named.push(&now.key);
        } else if now.standing == Standing::MissesLimits {
            notes.push(format!("{} is outside the limits: {}.", cell.name, now.gist));
        }
    }
    let is_unexplained = |advice: &&Advice| {
        advice.ship.is_none() && !advice.routes.iter().any(|route| named.contains(&&route.key))
    };
    faults.extend(after.iter().filter(is_unexplained).map(|Advice { device, closest, .. }| {
        let closest = closest
            .as_ref()
            .map(|route| format!("; closest is {}: {}", route.in_full, route.reason));
        format!("nothing in NEW meets the limits on {device}{}", closest.unwrap_or_default())
    }));
    faults
}
