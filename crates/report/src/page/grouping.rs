//! Rows in groups, for tables that set them side by side.

use std::collections::HashSet;
use std::hash::Hash;
use std::ptr;

use itertools::Itertools;
use pocketbench_results::facet::SAME_CELL;
use pocketbench_results::{Summary, repeats};

pub(super) const LATEST: &str =
    "A cell that was measured several times is compared by its latest run.";

/// A row, and its index in the section.
pub(super) type Placed<'a> = (usize, &'a Summary);

/// One row for each cell, from its latest run, even if an earlier one went better.
pub(super) fn latest<'a>(rows: &[&'a Summary]) -> Vec<Placed<'a>> {
    let kept: HashSet<*const Summary> =
        repeats::latest(rows.iter().copied(), SAME_CELL).into_iter().map(ptr::from_ref).collect();
    let mut cells: Vec<Placed> = rows.iter().copied().enumerate().collect();
    cells.retain(|&(_, row)| kept.contains(&ptr::from_ref(row)));
    cells
}

/// Items with equal keys, in the order that each key first comes.
pub(crate) fn groups<T, K: Hash + Eq>(
    items: impl IntoIterator<Item = T>,
    mut key: impl FnMut(&T) -> K,
) -> Vec<Vec<T>> {
    let mut groups = indexmap::IndexMap::<K, Vec<T>>::new();
    items.into_iter().for_each(|item| groups.entry(key(&item)).or_default().push(item));
    groups.into_values().collect()
}

/// The first row with each key. Where a row is looked at beside all the others, these stand for them.
pub(super) fn kinds<'a, K: Hash + Eq>(
    rows: &[&'a Summary],
    key: impl Fn(&'a Summary) -> K,
) -> Vec<&'a Summary> {
    rows.iter().copied().unique_by(|&row| key(row)).collect()
}

pub(super) fn differ<'a, K: PartialEq>(
    rows: impl IntoIterator<Item = &'a Summary>,
    key: impl Fn(&'a Summary) -> K,
) -> bool {
    !rows.into_iter().map(key).all_equal()
}
