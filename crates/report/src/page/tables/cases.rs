//! A line for each case of each cell.

use pocketbench_results::{CaseSummary, Metric, Summary, metric};

use crate::page::block::numbers;
use crate::page::figures::{DASH, figure};
use crate::page::notes::Notes;
use crate::page::section::Section;
use crate::page::{Block, Table, external, media, prefill};

const COLUMNS: [&str; 5] = ["prompt", "generated", "prefill tok/s", "decode tok/s", "TTFT ms"];

pub(super) fn draw(section: &mut Section) -> Vec<Block> {
    let table = table(section);
    section.legend.extend(media::caveat(section.rows));
    if table.rows.is_empty() {
        return Vec::new();
    }
    vec![Block::Line("Medians by case:".into()), Block::Table(table)]
}

/// Beside the summary table, it has only the cells about which it says more.
fn table(section: &mut Section) -> Table {
    let mut figures = Vec::new();
    for (index, row) in section.rows.iter().enumerate() {
        let says_more = row.is_ok() && row.cases.len() > 1;
        if !section.asked && (!says_more || prefill::is_sweep(row)) {
            continue;
        }
        match section.notes.status(row) {
            Some(status) => figures.push((index, vec![status])),
            None => figures.extend(
                row.cases.iter().map(|case| (index, case_figures(row, case, &mut section.notes))),
            ),
        }
    }
    section.table(None, numbers(&COLUMNS), figures)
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
