//! What changed between two sets of results, and whether that should fail a build.

mod answers;
mod budget;
mod cells;
mod changes;
mod comparison;
mod devices;
mod figures;
mod gate;
mod rename;
mod text;
mod verdict;

use std::collections::{HashMap, HashSet};
use std::ptr;

use anyhow::{Result, ensure};
pub use comparison::{
    CellChange, CellState, Change, CompareOptions, Comparison, GateVerdict, Judgement,
};
use pocketbench_results::{Results, Siblings, Summary, repeats};
pub use rename::Rename;

/// Of several results of one cell on either side, the latest counts. It is an error if devices or
/// workloads are unlike, unless the options allow that.
pub fn compare(old: &Results, new: &Results, options: &CompareOptions) -> Result<Comparison> {
    ensure!(
        options.fail_over_percent.is_none_or(|limit| limit >= 0.0 && limit.is_finite()),
        "the limit must be a percentage of 0 or more"
    );
    let mut notes = Vec::new();
    let blank_runs = new.blank.iter().map(String::as_str);
    let old = rename::apply(&options.renames, &old.rows, &new.rows, &mut notes)?;
    let old = old.iter().map(AsRef::as_ref).filter(|row| !cells::is_unmeasured(row));
    // A name that only one side has is no mistake: it is what the gate is there to find.
    let kept = options.filter.select(old.clone().chain(&new.rows))?;
    let kept: HashSet<_> = kept.into_iter().map(ptr::from_ref).collect();
    let is_kept = |row: &&Summary| kept.contains(&ptr::from_ref(*row));
    let (old, new) =
        (Vec::from_iter(old.filter(is_kept)), Vec::from_iter(new.rows.iter().filter(is_kept)));
    let [old, new] = [("OLD", old), ("NEW", new)].map(|(side, rows)| {
        let current = cells::current(&rows);
        let earlier = rows.len() - current.len();
        notes.extend((earlier > 0).then(|| {
            format!(
                "Only a cell's latest run counts. Earlier results left out of {side}: {earlier}."
            )
        }));
        current
    });
    let (mut cells, mut same, mut one_sided, mut unlike) = (Vec::new(), 0, 0, 0);
    for device in devices::pair(&old, &new, options.allow_other_device)? {
        let pairs = cells::pair(&device.old, &device.new, options.allow_other_workload)?;
        same += pairs.iter().filter(|pair| pair.old == pair.new).count();
        let compared = || pairs.iter().filter_map(cells::Pair::both_ok);
        one_sided += compared().filter(|(old, new)| answers::are_one_sided(old, new)).count();
        unlike += compared().filter(|(old, new)| answers::lost_their_scale(old, new)).count();
        notes.extend(device.notes.iter().cloned());
        cells.extend(changes::describe(&device, &pairs, options, &mut notes));
    }
    note_damage(&mut cells, &old, &new);
    let blind = [
        (unlike, "have a KL divergence in OLD, but in NEW none from the same reference and text"),
        (same, "are the very same result in OLD and NEW, so they can show no change"),
        (one_sided, "had their answers checked on one side only, so those can show no change"),
    ];
    let blind = blind.into_iter().filter(|(count, _)| *count > 0);
    let warnings = blind.map(|(count, why)| format!("{count} of {} cells {why}", cells.len()));
    let warnings = warnings.collect();
    gate::judge(&mut cells);
    notes.extend(rename::hint(&cells, &old, &new));
    let misses = budget::misses(&cells, (&old, &new), options, &mut notes);
    let mut comparison = Comparison {
        options: options.clone(),
        verdict: None,
        rounds_needed: None,
        failures: Vec::new(),
        warnings,
        cells,
        notes,
    };
    if options.fail_over_percent.is_some() || options.limits.is_some() {
        let blank_runs = blank_runs.filter(|run| !is_replaced(run, &new));
        comparison.conclude(misses, &Vec::from_iter(blank_runs));
    }
    Ok(comparison)
}

/// Even in a cell that is new, or whose file was as damaged before.
fn note_damage(cells: &mut [CellChange], old: &[&Summary], new: &[&Summary]) {
    let siblings = Siblings::among(&[old, new].concat());
    let damaged = new.iter().filter_map(|row| Some((&row.cell.key, siblings.damage(&row.cell)?)));
    let damaged: HashMap<_, _> = damaged.collect();
    for cell in cells {
        if let Some(how) = cell.new.as_ref().and_then(|key| damaged.get(key)) {
            cell.worse_answers = Some(format!("its model seems damaged, as {how}"));
        }
    }
}

/// Nothing tells which cells a run with no record of any was to measure, so every result that
/// counts must be later.
fn is_replaced(blank_run: &str, current: &[&Summary]) -> bool {
    let is_later = |row: &&Summary| repeats::run_started_before(blank_run, &row.cell.key.run);
    !current.is_empty() && current.iter().all(is_later)
}
