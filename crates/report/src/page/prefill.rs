//! A row's prefill speed at each length of prompt.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use pocketbench_results::{Case, Summary, stats};

pub(super) fn decodes(case: &Case) -> bool {
    case.gen_tokens > 1
}

/// Its cases end at their first token, so a decode figure is not missing from it.
pub(super) fn is_all_of(row: &Summary) -> bool {
    !row.cell.workload.is_empty() && !row.cell.workload.iter().any(decodes)
}

/// Its cases are in this table rather than in the table of cases.
pub(super) fn is_sweep(row: &Summary) -> bool {
    is_all_of(row) && lengths([row]).len() > 1
}

pub(super) fn lengths<'a>(rows: impl IntoIterator<Item = &'a Summary>) -> BTreeSet<u32> {
    rows.into_iter().flat_map(|row| &row.cases).map(|of| of.case.prompt_tokens).collect()
}

/// The cases that have one length of prompt.
pub(crate) struct AtLength<'a> {
    pub first: &'a Case,
    /// The median of their speeds.
    pub speed: Option<f64>,
    pub noise: Option<f64>,
}

pub(crate) fn by_length(row: &Summary) -> BTreeMap<u32, AtLength<'_>> {
    let rounds = row.by_round.iter().map(|round| {
        HashMap::<_, _>::from_iter(round.cases.iter().map(|own| (&own.name, own.prefill_tps)))
    });
    let rounds: Vec<_> = rounds.collect();
    let mut cases: Vec<_> = row.cases.iter().collect();
    cases.sort_by_key(|of| of.case.prompt_tokens);
    let alike = cases.chunk_by(|a, b| a.case.prompt_tokens == b.case.prompt_tokens);
    let figures = alike.filter_map(|cases| {
        let first = &cases.first()?.case;
        let speed = stats::median(cases.iter().filter_map(|of| of.speed.prefill_tps).collect());
        let rounds = rounds
            .iter()
            .filter_map(|round| cases.iter().map(|of| *round.get(&of.case.name)?).collect());
        Some((
            first.prompt_tokens,
            AtLength { first, speed, noise: stats::noise_over_cases(rounds) },
        ))
    });
    figures.collect()
}
