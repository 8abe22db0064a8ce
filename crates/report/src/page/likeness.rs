//! Which rows may stand side by side.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::ptr;

use pocketbench_protocol::{Case, Row};

use crate::repeats;

pub(super) const LATEST: &str =
    "A cell that was measured several times is compared by its latest run.";

/// A row, and its index in the section.
pub(super) type Placed<'a> = (usize, &'a Row);

/// The work that was asked for. Rows that differ in it are never ranked together.
///
/// Weights are not part of it: where one name has several, each row has a mark.
pub(super) fn task(row: &Row) -> impl Hash + Eq + '_ {
    let (cell, details) = (&row.cell, &row.details.cell);
    let speculation = details
        .speculation
        .as_ref()
        .map(|it| (it.drafter.as_ref().map(|drafter| &drafter.weights.sha256), it.draft_tokens));
    (
        (cell.model.to_lowercase(), cell.quant.to_lowercase(), cell.weights.synthetic),
        (cell.threads, &details.launch.cpus, cell.context, workload(&cell.workload)),
        (speculation, details.media.as_ref().map(|media| &media.sha256)),
    )
}

/// The settings that only some engines and backends have.
pub(super) fn tuning(row: &Row) -> impl Hash + Eq + '_ {
    (row.details.cell.settings.chosen(), &row.details.cell.launch.cpu_variant)
}

pub(super) fn workload(cases: &[Case]) -> Vec<(&str, u32, u32)> {
    cases.iter().map(|case| (case.name.as_str(), case.prompt_tokens, case.gen_tokens)).collect()
}

/// One row for each cell, from its latest run, even if an earlier one went better.
pub(super) fn latest<'a>(rows: &[&'a Row]) -> Vec<Placed<'a>> {
    let kept: HashSet<*const Row> =
        repeats::latest(rows.iter().copied()).into_iter().map(ptr::from_ref).collect();
    let mut cells: Vec<Placed> = rows.iter().copied().enumerate().collect();
    cells.retain(|&(_, row)| kept.contains(&ptr::from_ref(row)));
    cells
}

/// Items with equal keys, in the order that each key first comes.
pub(crate) fn groups<T, K: Hash + Eq>(
    items: impl IntoIterator<Item = T>,
    mut key: impl FnMut(&T) -> K,
) -> Vec<Vec<T>> {
    let (mut places, mut groups) = (HashMap::new(), Vec::<Vec<T>>::new());
    for item in items {
        let place = *places.entry(key(&item)).or_insert(groups.len());
        match groups.get_mut(place) {
            Some(group) => group.push(item),
            None => groups.push(vec![item]),
        }
    }
    groups
}

/// The first row with each key. Where a row is looked at beside all the others, these stand for them.
pub(super) fn kinds<'a, K: Hash + Eq>(
    rows: &[&'a Row],
    key: impl Fn(&'a Row) -> K,
) -> Vec<&'a Row> {
    let groups = groups(rows.iter().copied(), |&row| key(row));
    groups.into_iter().filter_map(|group| group.first().copied()).collect()
}

pub(super) fn differ<'a, K: PartialEq>(
    rows: impl IntoIterator<Item = &'a Row>,
    key: impl Fn(&'a Row) -> K,
) -> bool {
    let mut keys = rows.into_iter().map(key);
    keys.next().is_some_and(|first| keys.any(|other| other != first))
}
