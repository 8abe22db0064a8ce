//! From pairs of cells to their changes, names and marks.

use pocketbench_protocol::{Bytes, EngineInfo, Row, Status};

use super::cells::Pair;
use super::devices::Device;
use super::{CellChange, CellState, Change, CompareOptions, Finding};
use crate::page::wording::{self, Wording};
use crate::ratio::{Cases, contrast};
use crate::stats::{Difference, Outcome};
use crate::{Measure, discord, repeats};

/// What it is called, its unit, and its median.
type Figure = (Measure, &'static str, &'static str, fn(&Row) -> Option<f64>);

const FIGURES: [Figure; 5] = [
    (Measure::Decode, "decode", "tok/s", |row| row.speed.decode_tps),
    (Measure::Prefill, "prefill", "tok/s", |row| row.speed.prefill_tps),
    (Measure::Ttft, "TTFT", "ms", |row| row.speed.ttft_ms),
    (Measure::Load, "load", "ms", |row| row.load_ms),
    (Measure::PeakRss, "peak RSS", "MiB", |row| row.peak_rss_bytes.map(Bytes::as_mib)),
];

/// Each cell comes with the difference behind each of its changes.
pub(super) fn describe(
    device: &Device,
    pairs: &[Pair],
    options: &CompareOptions,
    notes: &mut Vec<String>,
) -> Vec<(CellChange, Vec<Option<Difference>>)> {
    // Where a side has no row, the other stands in, so that places agree.
    let olds: Vec<&Row> = pairs.iter().filter_map(|pair| pair.old.or(pair.new)).collect();
    let news: Vec<&Row> = pairs.iter().filter_map(|pair| pair.new.or(pair.old)).collect();
    let (before, after) = (Wording::among(&olds), Wording::among(&news));
    let mut note = |text: String| {
        if !notes.contains(&text) {
            notes.push(text);
        }
    };
    let mut cells = Vec::new();
    for (index, (pair, row)) in pairs.iter().zip(&news).enumerate() {
        let (mut marks, mut figures) = (Vec::new(), Vec::new());
        if let Some((old, new)) = pair.old.zip(pair.new) {
            builds(old, new).into_iter().for_each(&mut note);
        }
        if let Some((old, new)) = pair.both_ok() {
            figures.extend(FIGURES.iter().filter_map(|figure| change(old, new, figure, options)));
            for (change, _) in &figures {
                let why = discord_of(old, new, change);
                let name = name(row, &after.name(index));
                why.into_iter()
                    .for_each(|why| note(format!("{name}, {} time: {why}", change.figure)));
            }
            marks.extend(device.unlike.then(|| "other device".to_owned()));
            let weights = repeats::weights(old) != repeats::weights(new);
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
        let (changes, differences) = figures.into_iter().unzip();
        let cell = CellChange {
            device: device.name.clone(),
            name: name(row, &after.name(index)),
            old: pair.old.map(|row| row.cell.key.clone()),
            new: pair.new.map(|row| row.cell.key.clone()),
            state: state(pair),
            reason: pair.new.and_then(|row| row.reason.clone()),
            changes,
            marks,
        };
        cells.push((cell, differences));
    }
    cells
}

/// In the time taken, as the change is.
fn discord_of(old: &Row, new: &Row, change: &Change) -> Option<String> {
    let speeds = &FIGURES[..2];
    let &(measure, ..) = speeds.iter().find(|figure| figure.1 == change.figure)?;
    let factor = |percent: f64| 1.0 + percent / 100.0;
    let interval = change.interval_percent.map(|(low, high)| (factor(low), factor(high)));
    discord::explain((old, new), measure, (factor(change.percent?), interval))
}

/// A failure is read alone in a log, so it names its model even if all cells share it.
fn name(row: &Row, among_others: &str) -> String {
    let (model, quant) = (&row.cell.model, &row.cell.quant);
    let rest = among_others.replacen(&format!(", model {model}"), "", 1);
    let quant_named = format!(", quant {}", if quant.is_empty() { "-" } else { quant });
    format!("{} on {}", wording::model(model, quant), rest.replacen(&quant_named, "", 1))
}

fn state(pair: &Pair) -> CellState {
    let ok = |row: &Row| row.status == Status::Ok;
    match (pair.old.map(ok), pair.new.map(ok)) {
        (None, _) => CellState::Added,
        (_, None) => CellState::Missing,
        (Some(true), Some(true)) => CellState::Compared,
        (Some(true), Some(false)) => CellState::NoLongerOk,
        (Some(false), Some(true)) => CellState::NowOk,
        (Some(false), Some(false)) => CellState::StillNotOk,
    }
}

pub(super) fn percent_of(factor: f64) -> f64 {
    100.0 * (factor - 1.0)
}

fn change(
    old: &Row,
    new: &Row,
    &(measure, figure, unit, median): &Figure,
    options: &CompareOptions,
) -> Option<(Change, Option<Difference>)> {
    let before = median(old)?;
    let is_speed = matches!(measure, Measure::Decode | Measure::Prefill);
    let (first, second) = if is_speed { (old, new) } else { (new, old) };
    let difference = contrast(first, second, measure, Cases::CommonOrOwn).ok();
    let difference = difference.map(|it| it.difference).filter(|_| median(new).is_some());
    let ratio = difference.as_ref().and_then(Difference::ratio);
    let of_medians = || Some(median(first)? / median(second)?).filter(|it| it.is_finite());
    let percent = ratio.map(|it| it.estimate).or_else(of_medians).map(percent_of);
    let finding = match ratio.map(|it| it.outcome()) {
        _ if percent.is_none() => Finding::NotMeasured,
        Some(Outcome::Higher) => Finding::Worse,
        Some(Outcome::Lower) => Finding::Better,
        Some(Outcome::Tie) => Finding::Tie,
        Some(Outcome::Inconclusive) => Finding::Inconclusive,
        Some(Outcome::NoInterval) | None => Finding::NoInterval,
    };
    let matters = percent > Some(options.fail_over_percent.unwrap_or(0.0));
    let open = difference.as_ref().filter(|_| matters && finding == Finding::Inconclusive);
    let change = Change {
        figure,
        unit,
        old: before,
        new: median(new),
        percent,
        interval_percent: ratio
            .and_then(|it| it.interval)
            .map(|(low, high)| (percent_of(low), percent_of(high))),
        finding,
        rounds_to_settle: open.and_then(Difference::rounds_to_settle),
        gated: is_speed && options.fail_over_percent.is_some(),
        p_value: None,
        fails_from_percent: None,
    };
    Some((change, difference))
}

fn builds(old: &Row, new: &Row) -> Vec<String> {
    let Some((before, after)) = old.cell.runner.as_ref().zip(new.cell.runner.as_ref()) else {
        return Vec::new();
    };
    let listed =
        |words: &[String]| if words.is_empty() { "none named".into() } else { words.join(" ") };
    let facts = |it: &EngineInfo| {
        [
            ("version", it.version.clone()),
            ("kernels", listed(&it.kernels)),
            ("build", listed(&it.build)),
        ]
    };
    let changed = facts(before).into_iter().zip(facts(after)).filter(|(old, new)| old != new);
    let engine = &new.cell.engine;
    changed
        .map(|((fact, old), (_, new))| format!("The {fact} of {engine} went from {old} to {new}."))
        .collect()
}
