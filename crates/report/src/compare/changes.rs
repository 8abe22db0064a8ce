//! From pairs of cells to their changes, names and marks.

use pocketbench_protocol::EngineInfo;
use pocketbench_results::facet::SAME_WEIGHTS;
use pocketbench_results::{Spoilage, Summary, trust};

use super::cells::Pair;
use super::devices::DevicePair;
use super::figures::GateLimits;
use super::{CellChange, CellState, CompareOptions, answers, figures};
use crate::page::wording::Wording;

pub(super) fn describe(
    device: &DevicePair,
    pairs: &[Pair],
    options: &CompareOptions,
    notes: &mut Vec<String>,
) -> Vec<CellChange> {
    // Where a side has no row, the other stands in, so that places agree.
    let olds: Vec<&Summary> = pairs.iter().filter_map(|pair| pair.old.or(pair.new)).collect();
    let news: Vec<&Summary> = pairs.iter().filter_map(|pair| pair.new.or(pair.old)).collect();
    let (before, after) = (Wording::among(&olds), Wording::among(&news));
    let mut note = |text: String| {
        if !notes.contains(&text) {
            notes.push(text);
        }
    };
    let mut cells = Vec::new();
    for (index, (pair, row)) in pairs.iter().zip(&news).enumerate() {
        let (name, state) = (name(row, &after.name(index)), state(pair));
        let (mut marks, mut changes, mut spoilt) = (Vec::new(), Vec::new(), None);
        if let Some((old, new)) = pair.old.zip(pair.new) {
            builds(old, new).into_iter().for_each(&mut note);
        }
        if let Some((old, new)) = pair.both_ok() {
            // An unfinished cell fails for that alone, and not as noise too.
            let limit = options.fail_over_percent.filter(|_| state == CellState::Compared);
            let slowed = why_slowed(old, new);
            let limits = GateLimits { memory: limit, time: limit.filter(|_| slowed.is_none()) };
            spoilt = slowed.or_else(|| why_memory_is_unknown(old, new));
            changes =
                figures::changes((old, new), limits, &mut |text| note(format!("{name}, {text}")));
            marks.extend(device.unlike.then(|| "other device".to_owned()));
            let weights = !old.cell.is_like(&new.cell, SAME_WEIGHTS);
            let own = [
                ("other workload", pair.unlike_workloads()),
                ("weights changed", weights.then(|| "OLD and NEW ran different files".into())),
            ];
            for (label, meaning) in own {
                if let Some(meaning) = meaning {
                    note(format!("{label}: {meaning}"));
                    marks.push(label.into());
                }
            }
            for (side, own, other) in [("OLD", &before, &after), ("NEW", &after, &before)] {
                for (label, meaning) in own.marks(index) {
                    let both = other.marks(index).any(|(theirs, _)| theirs == label);
                    let label = if both { label.into() } else { format!("{label} in {side}") };
                    note(format!("{label}: {meaning}"));
                    if !marks.contains(&label) {
                        marks.push(label);
                    }
                }
            }
        }
        cells.push(CellChange {
            device: device.name.clone(),
            name,
            old: pair.old.map(|row| row.cell.key.clone()),
            new: pair.new.map(|row| row.cell.key.clone()),
            state,
            reason: pair.new.and_then(|row| row.reason.clone()),
            changes,
            worse_answers: pair.both_ok().and_then(|(old, new)| answers::worsened(old, new)),
            spoilt,
            marks,
        });
    }
    cells
}

fn why_slowed(old: &Summary, new: &Summary) -> Option<String> {
    let cause = |(side, own, other): (&str, &Summary, &Summary)| {
        // In NEW, paging may be the very regression, so its times stand.
        let how = trust::held_back(own, other)
            .find(|cause| *cause != Spoilage::Paging || side == "OLD")?
            .word();
        Some(format!(
            "most samples of {side} were {how}, so its times tell nothing: measure it again"
        ))
    };
    [("OLD", old, new), ("NEW", new, old)].into_iter().find_map(cause)
}

fn why_memory_is_unknown(old: &Summary, new: &Summary) -> Option<String> {
    let (side, _) =
        [("OLD", old), ("NEW", new)].into_iter().find(|(_, row)| row.cell.short_of_memory)?;
    Some(format!("{side} was short of memory, so what it needs is unknown: measure it again"))
}

/// A failure is read alone in a log, so it names its model even if all cells share it.
fn name(row: &Summary, among_others: &str) -> String {
    let (model, quant) = (&row.cell.model, &row.cell.quant);
    let rest = among_others.replacen(&format!(", model {model}"), "", 1);
    let quant_named = format!(", quant {}", quant.as_deref().unwrap_or("-"));
    format!("{} on {}", row.cell.model_name(), rest.replacen(&quant_named, "", 1))
}

fn state(pair: &Pair) -> CellState {
    let ok = |row: &Summary| row.is_ok();
    match (pair.old.map(ok), pair.new.map(ok)) {
        _ if pair.new.is_some_and(Summary::is_incomplete) => CellState::Unfinished,
        (None, _) => CellState::Added,
        (_, None) => CellState::Missing,
        (Some(true), Some(true)) => CellState::Compared,
        (Some(true), Some(false)) => CellState::NoLongerOk,
        (Some(false), Some(true)) => CellState::NowOk,
        (Some(false), Some(false)) => CellState::StillNotOk,
    }
}

fn builds(old: &Summary, new: &Summary) -> Vec<String> {
    let Some((before, after)) = old.cell.runner.as_ref().zip(new.cell.runner.as_ref()) else {
        return Vec::new();
    };
    let listed =
        |words: &[String]| if words.is_empty() { "none named".into() } else { words.join(" ") };
    let facts = |info: &EngineInfo| {
        [
            ("version", info.version.clone()),
            ("kernels", listed(&info.kernels)),
            ("build", listed(&info.build)),
        ]
    };
    let changed = facts(before).into_iter().zip(facts(after)).filter(|(old, new)| old != new);
    let engine = &new.cell.engine;
    changed
        .map(|((fact, old), (_, new))| format!("The {fact} of {engine} went from {old} to {new}."))
        .collect()
}
