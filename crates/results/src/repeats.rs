//! Which of several results of one cell counts.

use indexmap::IndexMap;
use itertools::Itertools;

use crate::facet::Rule;
use crate::{DeviceProfile, Summary};

/// The shape of the time with which a run's id starts.
const STAMP: &str = "0000-00-00-000000";

/// Each device once, in the order that they are met.
pub fn devices<'a>(rows: &[&'a Summary]) -> Vec<&'a DeviceProfile> {
    rows.iter().map(|row| &row.cell.device).unique_by(|&device| device.identity()).collect()
}

pub fn on_device<'a>(rows: &[&'a Summary], device: &DeviceProfile) -> Vec<&'a Summary> {
    rows.iter().copied().filter(|row| row.cell.device.identity() == device.identity()).collect()
}

/// One row for each cell, in the order that cells are met: that of the run which started last,
/// whatever its status. Between runs whose ids don't tell, it is the one that comes last. A row of
/// a tuning's search gives way to any other.
pub fn latest<'a>(
    rows: impl IntoIterator<Item = &'a Summary>,
    same_cell: Rule,
) -> Vec<&'a Summary> {
    let mut kept = IndexMap::new();
    for row in rows {
        let earlier = kept.entry(row.cell.by(same_cell)).or_insert(row);
        let is_later = !run_started_before(&row.cell.key.run, &earlier.cell.key.run);
        let [is_search, was_search] = [row, *earlier].map(|row| row.cell.is_of_a_search());
        if if is_search == was_search { is_later } else { was_search } {
            *earlier = row;
        }
    }
    kept.into_values().collect()
}

pub fn run_started_before(first: &str, second: &str) -> bool {
    started(first).zip(started(second)).is_some_and(|(first, second)| first < second)
}

/// In UTC, such as `2026-01-31`.
pub fn day(run: &str) -> Option<&str> {
    Some(started(run)?.rsplit_once('-')?.0)
}

fn started(run: &str) -> Option<&str> {
    let start = run.get(..STAMP.len())?;
    let shape = start.chars().map(|c| if c.is_ascii_digit() { '0' } else { c });
    shape.eq(STAMP.chars()).then_some(start)
}
