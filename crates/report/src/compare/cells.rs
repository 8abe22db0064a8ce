//! Which of a device's old cells is which of its new ones.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};
use pocketbench_protocol::{Case, Row, Status};

use crate::page::incomplete;
use crate::repeats::{self, Setup, Workload};

/// It has at least one side.
pub(super) struct Pair<'a> {
    pub old: Option<&'a Row>,
    pub new: Option<&'a Row>,
}

/// The latest result of each cell. A new build may quantise to other bytes, so weights keep two
/// cells apart only within one run.
pub(super) fn current<'a>(rows: &[&'a Row]) -> Vec<&'a Row> {
    fn cell(row: &Row) -> (&str, &str, Setup<'_>, u32, Workload<'_>) {
        let device = &row.cell.device;
        (&device.id, &device.name, Setup::of(row), row.cell.context, Workload::of(row))
    }
    let mut last = HashMap::new();
    for &row in rows {
        let kept = last.entry(cell(row)).or_insert(row);
        if !repeats::started_before(row, kept) {
            *kept = row;
        }
    }
    let of_last_run =
        |row: &&Row| last.get(&cell(row)).is_some_and(|it| it.cell.key.run == row.cell.key.run);
    repeats::latest(rows.iter().copied().filter(of_last_run))
}

pub(super) fn pair<'a>(
    old: &[&'a Row],
    new: &[&'a Row],
    allow_unlike: bool,
) -> Result<Vec<Pair<'a>>> {
    let mut left: HashMap<Setup, Vec<(usize, &Row)>> = HashMap::new();
    for (place, row) in new.iter().enumerate() {
        left.entry(Setup::of(row)).or_default().push((place, row));
    }
    let tiers: [fn(&Row, &Row) -> bool; 4] = [
        |a, b| same_work(a, b) && repeats::weights(a) == repeats::weights(b),
        same_work,
        |a, b| a.cell.context == b.cell.context,
        // The default context follows the workload.
        |a, b| Workload::of(a) != Workload::of(b),
    ];
    let mut pairs: Vec<_> = old.iter().map(|&row| Pair { old: Some(row), new: None }).collect();
    for likeness in tiers {
        for (pair, old) in pairs.iter_mut().zip(old).filter(|(pair, _)| pair.new.is_none()) {
            if let Some(rivals) = left.get_mut(&Setup::of(old)) {
                let place = rivals.iter().position(|(_, new)| likeness(old, new));
                pair.new = place.map(|place| rivals.remove(place).1);
            }
        }
    }
    for (pair, old) in pairs.iter().zip(old) {
        if let Some(why) = pair.unlike_workloads() {
            let cell = &old.cell;
            ensure!(
                allow_unlike,
                "the workloads of {}:{} on {} differ ({why}): pass --allow-other-workload to compare them anyway",
                cell.model,
                cell.quant,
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
pub(super) fn is_unmeasured(row: &Row) -> bool {
    incomplete(row) && row.rounds == 0
}

fn same_work(old: &Row, new: &Row) -> bool {
    old.cell.context == new.cell.context && Workload::of(old) == Workload::of(new)
}

impl<'a> Pair<'a> {
    pub(super) fn both_ok(&self) -> Option<(&'a Row, &'a Row)> {
        let has_figures = |row: &&Row| row.status == Status::Ok && !is_unmeasured(row);
        self.old.filter(has_figures).zip(self.new.filter(has_figures))
    }

    /// How they differ. A cell that isn't ok may have ended before its workload was known.
    pub(super) fn unlike_workloads(&self) -> Option<String> {
        let (old, new) = self.both_ok()?;
        let (before, after) = (Workload::of(old), Workload::of(new));
        if before.media != after.media {
            return Some("the image or recording is not the same".into());
        }
        let only = |side: &str, own: &Row, other: &Row| {
            let theirs: HashSet<_> = other.cell.workload.iter().collect();
            let lone = own.cell.workload.iter().find(|case| !theirs.contains(case));
            lone.map(|Case { name, prompt_tokens, gen_tokens }| {
                format!("only {side} has case {name} with {prompt_tokens} tokens in and {gen_tokens} out")
            })
        };
        let lone = || only("OLD", old, new).into_iter().chain(only("NEW", new, old));
        (before != after).then(|| lone().collect::<Vec<_>>().join("; "))
    }
}
