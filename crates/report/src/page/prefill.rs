//! Prefill speed by input length.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use pocketbench_protocol::{Case, Row};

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
    let speeds: Vec<_> = rows.iter().map(|(_, row)| by_length(row)).collect();
    let tables = all.chunks(LENGTHS_IN_A_TABLE).map(|lengths| {
        let lines = rows.iter().zip(&speeds).map(|(&(index, row), speeds)| {
            (
                index,
                Vec::from_iter(lengths.iter().map(|length| speed(source, row, speeds.get(length)))),
            )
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
fn speed(source: &mut Source, row: &Row, found: Option<&AtLength>) -> String {
    let Some(AtLength { first, speed, noise }) = found else { return String::new() };
    let Some(speed) = speed else {
        let own = row.missing.get(&Metric::Prefill.case_field(&first.name));
        return source.dash(own.or(row.missing.get(Metric::Prefill.field())));
    };
    with_noise(*speed, *noise)
}

/// The cases that have one length of prompt.
pub(crate) struct AtLength<'a> {
    first: &'a Case,
    /// The median of their speeds.
    pub speed: Option<f64>,
    pub noise: Option<f64>,
}

pub(crate) fn by_length(row: &Row) -> BTreeMap<u32, AtLength<'_>> {
    let rounds = row.details.by_round.iter().map(|round| {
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
