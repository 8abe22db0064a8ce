//! Prefill speed by input length.

use std::collections::{BTreeSet, HashSet};

use pocketbench_protocol::{Case, RoundFigures, Row};

use super::Column;
use super::figures::with_noise;
use super::topic::{Source, Topic};
use crate::metric::Metric;
use crate::stats;

/// With their intervals, this many fit a terminal 120 wide.
const LENGTHS_IN_A_TABLE: usize = 7;

pub(super) fn decodes(case: &Case) -> bool {
    case.gen_tokens > 1
}

/// Its cases end at their first token, so a decode figure is not missing from it.
pub(super) fn is_all_of(row: &Row) -> bool {
    !row.cell.workload.is_empty() && !row.cell.workload.iter().any(decodes)
}

/// Its cases are in this table rather than in the table of cases.
pub(super) fn is_sweep(row: &Row) -> bool {
    is_all_of(row) && lengths([row]).len() > 1
}

pub(super) fn topics(source: &mut Source) -> Vec<Topic> {
    // Other cells' lengths would scatter a sweep over columns that are mostly empty.
    let any_cell = source.asked && !source.ok_rows().any(|(_, row)| is_sweep(row));
    let rows: Vec<_> = source.ok_rows().filter(|(_, row)| any_cell || is_sweep(row)).collect();
    let all = Vec::from_iter(lengths(rows.iter().map(|(_, row)| *row)));
    let tables = all.chunks(LENGTHS_IN_A_TABLE).map(|lengths| {
        let lines = rows.iter().map(|&(index, row)| {
            (index, Vec::from_iter(lengths.iter().map(|&length| speed(source, row, length))))
        });
        let lines: Vec<_> =
            lines.filter(|(_, speeds)| speeds.iter().any(|text| !text.is_empty())).collect();
        // The summary table's legend says it otherwise.
        let noisy = source.asked && rows.iter().any(|(_, row)| row.details.by_round.len() > 1);
        Topic {
            title: "Prefill tok/s by tokens in",
            columns: lengths.iter().map(|length| Column::number(&length.to_string())).collect(),
            lines,
            legend: Vec::from_iter(
                noisy.then(|| "Medians; ± is the 95% interval from rounds.".into()),
            ),
        }
    });
    tables.collect()
}

fn lengths<'a>(rows: impl IntoIterator<Item = &'a Row>) -> BTreeSet<u32> {
    rows.into_iter().flat_map(|row| &row.cases).map(|of| of.case.prompt_tokens).collect()
}

/// Empty if the row has no case of that length.
fn speed(source: &mut Source, row: &Row, length: u32) -> String {
    let Some(first) = row.cases.iter().find(|of| of.case.prompt_tokens == length) else {
        return String::new();
    };
    let Some((speed, noise)) = at_length(row, length) else {
        let own = row.missing.get(&Metric::Prefill.case_field(&first.case.name));
        return source.dash(own.or(row.missing.get(Metric::Prefill.field())));
    };
    with_noise(speed, noise)
}

/// The median speed of the cases of that length, and its noise.
pub(crate) fn at_length(row: &Row, length: u32) -> Option<(f64, Option<f64>)> {
    let cases: Vec<_> = row.cases.iter().filter(|of| of.case.prompt_tokens == length).collect();
    let speed = stats::median(cases.iter().filter_map(|of| of.speed.prefill_tps).collect())?;
    let names: HashSet<_> = cases.iter().map(|of| &of.case.name).collect();
    let of_round = |round: &RoundFigures| {
        round
            .cases
            .iter()
            .filter(|own| names.contains(&own.name))
            .map(|own| own.prefill_tps)
            .collect()
    };
    Some((speed, stats::noise_over_cases(row.details.by_round.iter().filter_map(of_round))))
}
