//! Speed against the prompt's length, and against position in the output.

use std::collections::BTreeSet;

use pocketbench_protocol::{Row, Window};

use super::bars::interval_note;
use super::names::Names;
use super::{Abscissa, Body, Estimate, Figure, Panel, Point, part, share_out};
use crate::html::draw::marker::MARKERS;
use crate::html::draw::palette::Hues;
use crate::page::labels::Labelled;
use crate::page::prefill::at_length;

/// Two points would show no more than the table does.
const FEWEST_WINDOWS: usize = 3;

type Reading = fn(&Window) -> Option<f64>;
const PANELS: [(&str, Reading); 3] = [
    ("decode tok/s", |window| window.decode_tps),
    ("hottest CPU °C", |window| window.cpu_temp_c),
    ("lowest clock cap %", |window| window.clock_cap.map(|cap| 100.0 * cap)),
];

pub(super) fn prefill(rows: &[&Labelled], hues: &Hues) -> Vec<Figure> {
    let curves = rows.iter().map(|it| (*it, by_length(it.row)));
    let curves: Vec<_> = curves.filter(|(_, points)| points.len() > 1).collect();
    let shares = share_out(&curves, MARKERS.len());
    let parts = shares.len();
    let figures = shares.enumerate().map(|(index, share)| {
        let (slug, title) = part("prefill-by-length", "Prefill by prompt length", index, parts);
        let names = Names::among(share.iter().map(|(row, _)| *row), hues);
        let curves: Vec<_> = share.iter().map(|(_, points)| points.clone()).collect();
        Figure {
            slug,
            title,
            reading: "Tokens per second; higher is better",
            notes: vec![interval_note(curves.iter().flatten().map(|point| point.y)).into()],
            body: Body::Curves {
                names: share.iter().map(|(row, _)| names.whole(row)).collect(),
                x: Abscissa::PromptTokens,
                panels: vec![Panel { unit: "prefill tok/s", curves }],
            },
            shared: names.shared,
        }
    });
    figures.collect()
}

fn by_length(row: &Row) -> Vec<Point> {
    let lengths: BTreeSet<u32> = row.cases.iter().map(|of| of.case.prompt_tokens).collect();
    let points = lengths.into_iter().filter(|&length| length > 0).filter_map(|length| {
        let (speed, noise) = at_length(row, length)?;
        Some(Point { x: length.into(), y: Estimate::new(Some(speed), noise)? })
    });
    points.collect()
}

pub(super) fn per_token(rows: &[&Labelled], hues: &Hues) -> Vec<Figure> {
    let cases = rows.iter().filter_map(|it| Some((*it, longest_case(it.row)?)));
    let cases: Vec<_> = cases.collect();
    let shares = share_out(&cases, MARKERS.len());
    let parts = shares.len();
    let figures = shares.enumerate().map(|(index, share)| {
        let (slug, title) = part("per-token", "Decode speed, token by token", index, parts);
        let names = Names::among(share.iter().map(|(row, _)| *row), hues);
        let panels = PANELS.iter().map(|&(unit, reading)| Panel {
            unit,
            curves: share.iter().map(|(_, windows)| by_position(windows, reading)).collect(),
        });
        let panels = panels.filter(|panel| panel.curves.iter().any(|curve| !curve.is_empty()));
        let mut note = String::from("Each point is the window of tokens that ends there.");
        if share.iter().any(|(it, _)| it.row.details.per_token.len() > 1) {
            note.push_str(" A cell shows the first of its longest cases.");
        }
        Figure {
            slug,
            title,
            reading: "Tokens per second; higher is better",
            notes: vec![note],
            body: Body::Curves {
                names: share.iter().map(|(row, _)| names.whole(row)).collect(),
                x: Abscissa::Position,
                panels: panels.collect(),
            },
            shared: names.shared,
        }
    });
    figures.collect()
}

fn longest_case(row: &Row) -> Option<&[Window]> {
    let cases = row.details.per_token.iter().rev().map(|case| case.windows.as_slice());
    let longest = cases.max_by_key(|windows| windows.last().map(|window| window.last_token))?;
    (by_position(longest, |window| window.decode_tps).len() >= FEWEST_WINDOWS).then_some(longest)
}

fn by_position(windows: &[Window], reading: Reading) -> Vec<Point> {
    let point = |window: &Window| {
        Some(Point { x: window.last_token.into(), y: Estimate::new(reading(window), None)? })
    };
    windows.iter().filter_map(point).collect()
}
