//! Per-token latency, and speed by position.

use std::collections::HashSet;

use itertools::Itertools;
use pocketbench_results::rates::LONG_CASE;
use pocketbench_results::{Latency, PerToken, Summary, Window};

use crate::page::Column;
use crate::page::block::numbers;
use crate::page::conditions::clocks;
use crate::page::figures::{DASH, figure};
use crate::page::section::Topic;
use crate::page::settings::Settings;
use crate::page::tables::Section;

/// This many fit a terminal 120 wide, beside a row's settings and marks.
const WINDOWS_IN_A_TABLE: usize = 10;

const BURSTS: &str = "speculation gives tokens in bursts, with next to no gap inside one and a long \
                      gap before it: compare only the mean with plain decoding";
const UNEVEN: &str =
    "Under speculation, a window's speed also follows how well its text was drafted.";

/// A case, with the index of its row.
pub(super) struct Line<'a> {
    pub index: usize,
    pub row: &'a Summary,
    pub tokens: &'a PerToken,
    is_long: bool,
}

pub(super) fn lines<'a>(section: &Section<'a>) -> Vec<Line<'a>> {
    let each = |(index, row): (usize, &'a Summary)| {
        let long = row.cell.workload.iter().filter(|case| case.gen_tokens >= LONG_CASE);
        let long: HashSet<_> = long.map(|case| &case.name).collect();
        let line = move |tokens: &'a PerToken| Line {
            index,
            row,
            tokens,
            is_long: long.contains(&tokens.case),
        };
        row.per_token.iter().map(line)
    };
    section.ok_rows().flat_map(each).collect()
}

impl Line<'_> {
    /// Its row's workload doesn't tell which case it is.
    pub(super) fn needs_name(&self) -> bool {
        self.row.cell.workload.len() > 1
    }
}

/// A line for each long case. If asked for, a row with none has a line for all its cases.
pub(super) fn latency(section: &mut Section) {
    let long: Vec<_> = lines(section).into_iter().filter(|line| line.is_long).collect();
    let mut found: Vec<(usize, &str, &Latency)> = long
        .iter()
        .map(|line| (line.index, line.tokens.case.as_str(), &line.tokens.latency))
        .collect();
    for (index, row) in section.ok_rows() {
        if section.asked && long.binary_search_by_key(&index, |line| line.index).is_err() {
            found.extend(row.latency.as_ref().map(|latency| (index, "all", latency)));
        }
    }
    found.sort_by_key(|(index, ..)| *index);
    let named = long.iter().any(Line::needs_name);
    let lines = found.into_iter().map(|(index, case, latency)| {
        let mut figures = Vec::from_iter(named.then(|| case.to_owned()));
        figures.push(section.notes.or_reason(
            latency.mean_ms.map(figure),
            &latency.missing,
            "mean_ms",
        ));
        let Latency { p50_ms, p90_ms, p99_ms, .. } = *latency;
        for (field, gap) in [("p50_ms", p50_ms), ("p90_ms", p90_ms), ("p99_ms", p99_ms)] {
            let text = gap.map(|gap| match latency.bursts {
                true => format!("{} {}", figure(gap), section.notes.number(BURSTS.into())),
                false => figure(gap),
            });
            figures.push(section.notes.or_reason(text, &latency.missing, field));
        }
        figures.push(latency.gaps.to_string());
        (index, figures)
    });
    let mut columns = Vec::from_iter(named.then(|| Column::text("case")));
    columns.extend(numbers(&["mean", "p50", "p90", "p99", "gaps"]));
    let (title, lines) = ("Milliseconds between tokens", lines.collect());
    section.draw(Topic { title, columns, lines, legend: vec![] }, Settings::among);
}

/// Cases share a table only if their windows are the same.
pub(super) fn positions(section: &mut Section) {
    let all: Vec<_> =
        lines(section).into_iter().filter(|line| section.asked || line.is_long).collect();
    let ends = |line: &Line| Vec::from_iter(line.tokens.windows.iter().map(|w| w.last_token));
    for layout in all.iter().map(ends).unique() {
        let alike: Vec<&Line> = all.iter().filter(|line| ends(line) == layout).collect();
        for (part, ends) in layout.chunks(WINDOWS_IN_A_TABLE).enumerate() {
            let topic = position_table(section, &alike, part, ends);
            section.draw(topic, Settings::among);
        }
    }
}

fn position_table(section: &mut Section, cases: &[&Line], part: usize, ends: &[u32]) -> Topic {
    type Sensor = (&'static str, fn(&Window) -> Option<String>);
    let sensors: [Sensor; 2] = [
        ("hottest CPU °C", |window| window.cpu_temp_c.map(|temp| format!("{temp:.0}"))),
        ("lowest clock cap", |window| window.clock_cap.map(clocks)),
    ];
    let has =
        |line: &Line, (_, read): &Sensor| line.tokens.windows.iter().any(|w| read(w).is_some());
    let watched = cases.iter().any(|line| sensors.iter().any(|sensor| has(line, sensor)));
    let named = cases.iter().any(|line| line.needs_name());
    let mut lines = Vec::new();
    for line in cases {
        let windows = line.tokens.windows.chunks(WINDOWS_IN_A_TABLE).nth(part).unwrap_or_default();
        let mut add = |name: &str, figures: Vec<String>| {
            let case = named.then(|| line.tokens.case.clone());
            let labels = case.into_iter().chain(watched.then(|| name.to_owned()));
            lines.push((line.index, labels.chain(figures).collect()));
        };
        let speed = |w: &Window| {
            section.notes.or_reason(w.decode_tps.map(figure), &w.missing, "decode_tps")
        };
        add("tok/s", windows.iter().map(speed).collect());
        for (name, read) in sensors.iter().filter(|sensor| has(line, sensor)) {
            add(name, windows.iter().map(|w| read(w).unwrap_or_else(|| DASH.into())).collect());
        }
    }
    let labels = [named.then_some("case"), watched.then_some("figure")];
    let columns = labels.into_iter().flatten().map(Column::text);
    let bursts = cases.iter().any(|line| line.tokens.latency.bursts);
    Topic {
        title: "Decode tok/s by position, in the window that ends at each token",
        columns: columns.chain(ends.iter().map(|end| Column::number(&end.to_string()))).collect(),
        lines,
        legend: Vec::from_iter(bursts.then(|| UNEVEN.into())),
    }
}
