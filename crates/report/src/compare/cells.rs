//! Which of a device's old cells is which of its new ones.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};
use itertools::Itertools;
use pocketbench_results::facet::{
    Key, SAME_CELL, SAME_CELL_IN_ANY_BUILD, SAME_SETUP, SAME_WEIGHTS, SAME_WORKLOAD,
};
use pocketbench_results::{Case, Cell, Facet, Summary, repeats};

/// It has at least one side.
pub(super) struct Pair<'a> {
    pub old: Option<&'a Summary>,
    pub new: Option<&'a Summary>,
}

/// The latest result of each cell. A new build may quantise to other bytes, so weights keep two
/// cells apart only within one run.
pub(super) fn current<'a>(rows: &[&'a Summary]) -> Vec<&'a Summary> {
    let last = repeats::latest(rows.iter().copied(), SAME_CELL_IN_ANY_BUILD).into_iter();
    let runs: HashMap<_, _> =
        last.map(|row| (row.cell.by(SAME_CELL_IN_ANY_BUILD), &row.cell.key.run)).collect();
    let of_last_run =
        |row: &&Summary| runs.get(&row.cell.by(SAME_CELL_IN_ANY_BUILD)) == Some(&&row.cell.key.run);
    repeats::latest(rows.iter().copied().filter(of_last_run), SAME_CELL)
}

pub(super) fn pair<'a>(
    old: &[&'a Summary],
    new: &[&'a Summary],
    allow_unlike: bool,
) -> Result<Vec<Pair<'a>>> {
    let mut left: HashMap<Key, Vec<(usize, &Summary)>> = HashMap::new();
    for (place, row) in new.iter().enumerate() {
        left.entry(row.cell.by(SAME_SETUP)).or_default().push((place, row));
    }
    let tiers: [fn(&Cell, &Cell) -> bool; 4] = [
        |a, b| a.context == b.context && a.is_like(b, SAME_WORKLOAD) && a.is_like(b, SAME_WEIGHTS),
        |a, b| a.context == b.context && a.is_like(b, SAME_WORKLOAD),
        |a, b| a.context == b.context,
        // The default context follows the workload.
        |a, b| !a.is_like(b, SAME_WORKLOAD),
    ];
    let mut pairs: Vec<_> = old.iter().map(|&row| Pair { old: Some(row), new: None }).collect();
    for likeness in tiers {
        for (pair, old) in pairs.iter_mut().zip(old).filter(|(pair, _)| pair.new.is_none()) {
            if let Some(rivals) = left.get_mut(&old.cell.by(SAME_SETUP)) {
                let place = rivals.iter().position(|(_, new)| likeness(&old.cell, &new.cell));
                pair.new = place.map(|place| rivals.remove(place).1);
            }
        }
    }
    for (pair, old) in pairs.iter().zip(old) {
        if let Some(why) = pair.unlike_workloads() {
            let cell = &old.cell;
            ensure!(
                allow_unlike,
                "the workloads of {} on {} differ ({why}): pass --allow-other-workload to compare them anyway",
                cell.model_name(),
                cell.engine
            );
        }
    }
    let mut added: Vec<_> = left.into_values().flatten().collect();
    added.sort_by_key(|(place, _)| *place);
    pairs.extend(added.into_iter().map(|(_, row)| Pair { old: None, new: Some(row) }));
    Ok(pairs)
}

/// Its run stopped before it had finished a round.
pub(super) fn is_unmeasured(row: &Summary) -> bool {
    row.is_incomplete() && row.rounds == 0
}

impl<'a> Pair<'a> {
    pub(super) fn both_ok(&self) -> Option<(&'a Summary, &'a Summary)> {
        let has_figures = |row: &&Summary| row.is_ok() && !is_unmeasured(row);
        self.old.filter(has_figures).zip(self.new.filter(has_figures))
    }

    /// How they differ. A cell that isn't ok may have ended before its workload was known.
    pub(super) fn unlike_workloads(&self) -> Option<String> {
        let (old, new) = self.both_ok()?;
        let differences = old.cell.differences(&new.cell, SAME_WORKLOAD).collect_vec();
        if differences.contains(&Facet::Media) {
            return Some("the image or recording is not the same".into());
        }
        let only = |side: &str, own: &Summary, other: &Summary| {
            let theirs: HashSet<_> = other.cell.workload.iter().collect();
            let lone = own.cell.workload.iter().find(|case| !theirs.contains(case));
            lone.map(|Case { name, prompt_tokens, gen_tokens, cached_tokens }| {
                let cached = (*cached_tokens > 0).then(|| format!(" after {cached_tokens}"));
                let cached = cached.unwrap_or_default();
                format!("only {side} has case {name} with {prompt_tokens} tokens in{cached} and {gen_tokens} out")
            })
        };
        let lone = || only("OLD", old, new).into_iter().chain(only("NEW", new, old));
        (!differences.is_empty()).then(|| lone().collect::<Vec<_>>().join("; "))
    }
}
