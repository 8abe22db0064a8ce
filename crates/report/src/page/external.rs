//! What a report says of rows whose engine counts its own tokens: tools, servers and text runners.

use std::collections::HashMap;

use itertools::Itertools;
use pocketbench_results::{Case, External, RealCounts, Summary};

use super::figures::cpu_percent;
use crate::page::mark::Mark;

pub(super) const CPU_LEGEND: &str =
    "A CPU % that says `overall` is of the tool's whole process, with its load and warm-up.";

pub(super) fn of(row: &Summary) -> Option<&External> {
    row.cell.external.as_ref()
}

/// Their meanings are the same for all of an engine's rows.
pub(super) fn engine_marks(row: &Summary) -> Vec<Mark> {
    let Some(outside) = of(row).filter(|_| row.is_ok()) else { return Vec::new() };
    let label = if row.cell.is_served() { "client-timed" } else { "engine-reported" };
    let unseen = "the tool's own average, read from its output; heat and load were not watched";
    Mark::those_that_apply([
        (label, Some(format!("{}: {}", row.cell.engine, outside.clock))),
        ("imported", outside.imported.then(|| unseen.into())),
    ])
}

pub(super) fn marks(row: &Summary) -> Vec<Mark> {
    let cases: HashMap<_, _> = row.cell.workload.iter().map(|case| (&case.name, case)).collect();
    let describe = |RealCounts { case, prompt_tokens, gen_tokens }: &RealCounts| {
        let asked = cases.get(case)?;
        let part = |counts, asked, way| format!("{} {way}, not {asked}", range(counts));
        let prompt = prompt_tokens.map(|counts| part(counts, asked.prompt_tokens, "in"));
        let output = gen_tokens.map(|counts| part(counts, asked.gen_tokens, "out"));
        Some(format!(
            "{case} ran {}",
            Vec::from_iter(prompt.into_iter().chain(output)).join(", and ")
        ))
    };
    let cases: Vec<_> = row.real_counts.iter().filter_map(describe).collect();
    Mark::those_that_apply([("other lengths", (!cases.is_empty()).then(|| cases.join("; ")))])
}

/// The rate counts only a prompt's own tokens, so it is lower than a whole step's.
pub(super) fn padding(row: &Summary) -> Vec<Mark> {
    let steps = row.placement.iter().flat_map(|placement| &placement.prefill_steps);
    let Some(&shortest) = steps.clone().min().filter(|_| row.is_ok()) else { return Vec::new() };
    let real: HashMap<_, _> =
        row.real_counts.iter().map(|of| (&of.case, of.prompt_tokens)).collect();
    let length = |case: &Case| {
        real.get(&case.name).copied().flatten().map_or(case.prompt_tokens, |(_, most)| most)
    };
    let lengths = row.cell.workload.iter().map(length);
    let padded =
        lengths.filter(|length| !length.is_multiple_of(shortest)).sorted().dedup().collect_vec();
    let lengths = match padded[..] {
        [least, _, _, _, .., most] => format!("{least} to {most}"),
        _ => padded.iter().join(", "),
    };
    let meaning = format!(
        "prompts are read in steps of {} tokens, so those of {lengths} pay for tokens that they don't have",
        steps.format(" or ")
    );
    Mark::those_that_apply([("padded", (!padded.is_empty()).then_some(meaning))])
}

pub(super) fn range((least, most): (u32, u32)) -> String {
    if least == most { least.to_string() } else { format!("{least}-{most}") }
}

pub(super) fn cpu(row: &Summary) -> Option<String> {
    row.process_cpu_percent.map(|used| format!("{} overall", cpu_percent(used)))
}
