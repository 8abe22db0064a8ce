//! A line for each case of each cell.

use pocketbench_results::{CaseSummary, Metric, Summary, metric};

use crate::page::block::numbers;
use crate::page::figures::{DASH, figure};
use crate::page::notes::Notes;
use crate::page::section::{Section, Topic};
use crate::page::settings::Settings;
use crate::page::{external, media, prefill};

const COLUMNS: [&str; 6] =
    ["cached", "prompt", "generated", "prefill tok/s", "decode tok/s", "TTFT ms"];

/// Beside the summary table, it has only the cells about which it says more.
pub(super) fn draw(section: &mut Section) {
    section.legend.extend(media::caveat(section.rows));
    let mut lines = Vec::new();
    let is_cached =
        section.rows.iter().flat_map(|row| &row.cases).any(|of| of.case.cached_tokens > 0);
    for (index, row) in section.rows.iter().enumerate() {
        let says_more = row.is_ok() && row.cases.len() > 1;
        if !section.asked && (!says_more || prefill::is_sweep(row)) {
            continue;
        }
        match section.notes.status(row) {
            Some(status) => lines.push((index, vec![status])),
            None => lines.extend(row.cases.iter().map(|of| {
                let cached = Vec::from_iter(is_cached.then(|| of.case.cached_tokens.to_string()));
                (index, [cached, case_figures(row, of, &mut section.notes)].concat())
            })),
        }
    }
    let (title, columns) = ("Medians by case", numbers(&COLUMNS[usize::from(!is_cached)..]));
    section.draw(Topic { title, columns, lines, legend: vec![] }, Settings::unchanged);
}

fn case_figures(row: &Summary, case: &CaseSummary, notes: &mut Notes) -> Vec<String> {
    let CaseSummary { case, speed } = case;
    let real = row.real_counts.iter().find(|counts| counts.case == case.name);
    let mut or_dash = |metric: Metric| {
        metric.of_case(speed).map_or_else(|| notes.absent_in_case(row, case, metric), figure)
    };
    vec![
        real.and_then(|counts| counts.prompt_tokens)
            .map_or(case.prompt_tokens.to_string(), external::range),
        real.and_then(|counts| counts.gen_tokens)
            .map_or(case.gen_tokens.to_string(), external::range),
        or_dash(metric::PREFILL),
        if prefill::decodes(case) { or_dash(metric::DECODE) } else { DASH.into() },
        or_dash(metric::TTFT),
    ]
}
