//! Speed against the prompt's length, and against position in the output.

use pocketbench_results::{Summary, Window};

use super::bars::interval_note;
use super::figure::{Abscissa, Body, Curve, Estimate, Figure, Point, part, share_out};
use super::names::{Shown, by_work, grouped};
use crate::html::draw::marker::MARKERS;
use crate::html::draw::palette::Hues;
use crate::page::labels::Labelled;
use crate::page::prefill;

/// Two points would show no more than the table does.
const FEWEST_WINDOWS: usize = 3;
/// Prompts that differ by less than this factor say nothing about length.
const LEAST_RANGE: f64 = 1.5;

const HIGHER: &str = "Tokens per second; higher is better";

type Reading = fn(&Window) -> Option<f64>;
const UNITS: [&str; 3] = ["decode tok/s", "hottest CPU °C", "lowest clock cap %"];
const READINGS: [Reading; 3] = [
    |window| window.decode_tps,
    |window| window.cpu_temp_c,
    |window| window.clock_cap.map(|cap| 100.0 * cap),
];

type Curves<'a> = Shown<'a, Vec<Curve>>;

pub(super) fn prefill(rows: &[&Labelled], hues: &Hues) -> Vec<Figure> {
    let curves = rows.iter().filter_map(|labelled| {
        let curve = by_length(labelled.row);
        (curve.last()?.x >= LEAST_RANGE * curve.first()?.x).then(|| (*labelled, vec![curve]))
    });
    let shares = shares(curves.collect());
    let parts = shares.len();
    let figures = shares.into_iter().enumerate().map(|(index, share)| {
        let (slug, title) = part("prefill-by-length", "Prefill by prompt length", index, parts);
        let points = share.iter().flat_map(|(_, curves)| curves).flatten();
        let notes = vec![interval_note(points.map(|point| point.y)).into()];
        let (shared, groups) = grouped(share, hues);
        let body = Body::Curves { groups, x: Abscissa::PromptTokens, units: &["prefill tok/s"] };
        Figure { slug, title, reading: HIGHER, shared, body, notes }
    });
    figures.collect()
}

/// Each fills a figure. Models share one if their workload is the same and there are markers left.
fn shares(rows: Vec<Curves>) -> Vec<Vec<Curves>> {
    let mut shares: Vec<Vec<Curves>> = Vec::new();
    for group in by_work(rows) {
        for share in share_out(&group, MARKERS.len()) {
            let fits = |last: &&mut Vec<Curves>| {
                let pair = last.first().zip(share.first());
                last.len() + share.len() <= MARKERS.len()
                    && pair.is_some_and(|(a, b)| a.0.row.cell.workload == b.0.row.cell.workload)
            };
            match shares.last_mut().filter(fits) {
                Some(last) => last.extend_from_slice(share),
                None => shares.push(share.to_vec()),
            }
        }
    }
    shares
}

fn by_length(row: &Summary) -> Vec<Point> {
    let lengths = prefill::by_length(row).into_iter().filter(|&(length, _)| length > 0);
    let points = lengths.filter_map(|(length, at)| {
        Some(Point { x: length.into(), y: Estimate::new(at.speed, at.noise)? })
    });
    points.collect()
}

pub(super) fn per_token(rows: &[&Labelled], hues: &Hues) -> Vec<Figure> {
    let curves = rows.iter().filter_map(|labelled| {
        let windows = longest_case(labelled.row)?;
        Some((*labelled, READINGS.map(|reading| by_position(windows, reading)).into()))
    });
    let shares = shares(curves.collect());
    let parts = shares.len();
    let figures = shares.into_iter().enumerate().map(|(index, share)| {
        let (slug, title) = part("per-token", "Decode, token by token", index, parts);
        let mut note = String::from("Each point is the window of tokens that ends there.");
        if share.iter().any(|(labelled, _)| labelled.row.per_token.len() > 1) {
            note.push_str(" Of several cases, the first of the longest is shown.");
        }
        let (shared, groups) = grouped(share, hues);
        let body = Body::Curves { groups, x: Abscissa::Position, units: &UNITS };
        Figure { slug, title, reading: HIGHER, shared, body, notes: vec![note] }
    });
    figures.collect()
}

fn longest_case(row: &Summary) -> Option<&[Window]> {
    let cases = row.per_token.iter().rev().map(|case| case.windows.as_slice());
    let longest = cases.max_by_key(|windows| windows.last().map(|window| window.last_token))?;
    (by_position(longest, |window| window.decode_tps).len() >= FEWEST_WINDOWS).then_some(longest)
}

fn by_position(windows: &[Window], reading: Reading) -> Vec<Point> {
    let point = |window: &Window| {
        Some(Point { x: window.last_token.into(), y: Estimate::new(reading(window), None)? })
    };
    windows.iter().filter_map(point).collect()
}
