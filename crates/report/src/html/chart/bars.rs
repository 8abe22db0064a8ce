//! Rankings: a bar for each row, among the rows that did the same work.

use pocketbench_results::Metric;
use pocketbench_results::metric::{DECODE, PREFILL, TTFT};

use super::figure::{Bar, Body, Estimate, Figure};
use super::names::{Shown, grouped};
use crate::html::draw::palette::Hues;
use crate::page::labels::Labelled;
use crate::page::medians::ttft_legend;

/// What is ranked, and its figure's slug and title.
type Subject = (Metric, &'static str, &'static str);

const SPEEDS: [Subject; 3] = [
    (DECODE, "decode", "Decode speed"),
    (PREFILL, "prefill", "Prefill speed"),
    (TTFT, "ttft", "Time to first token"),
];

const PHASES: &[&str] = &["preprocess", "encoder", "decoder"];

/// `cells` counts the device's failed rows too: a reader would look for that many bars.
pub(super) fn speeds(rows: &[&Labelled], cells: usize, hues: &Hues) -> Vec<Figure> {
    let figures = SPEEDS.into_iter().filter_map(|(metric, slug, title)| {
        let bars = rows.iter().filter_map(|&labelled| {
            let value = Estimate::new(metric.value(labelled.row), metric.noise_of(labelled.row))?;
            Some((labelled, Bar { value, parts: Vec::new() }))
        });
        let bars: Vec<_> = bars.collect();
        let mut notes = vec![interval_note(bars.iter().map(|(_, bar)| bar.value)).into()];
        notes.extend(absence_note(cells.saturating_sub(bars.len())));
        ranking((metric, slug, title), bars, &[], notes, hues)
    });
    figures.collect()
}

pub(super) fn ttft_split(rows: &[&Labelled], hues: &Hues) -> Option<Figure> {
    let bars = rows.iter().filter_map(|&labelled| {
        let split = labelled.row.ttft_split.as_ref()?;
        let parts = vec![split.preprocess_ms?, split.encoder_ms?, split.decoder_ms?];
        let whole = parts.iter().all(|part| *part >= 0.0).then(|| parts.iter().sum());
        Some((labelled, Bar { value: Estimate::new(whole, None)?, parts }))
    });
    let subject = (TTFT, "ttft-by-phase", "Time to first token, by phase");
    ranking(subject, bars.collect(), PHASES, Vec::new(), hues)
}

/// `None` if there are no bars.
fn ranking(
    (metric, slug, title): Subject,
    bars: Vec<Shown<Bar>>,
    parts: &'static [&'static str],
    mut notes: Vec<String>,
    hues: &Hues,
) -> Option<Figure> {
    if bars.is_empty() {
        return None;
    }
    if metric == TTFT {
        notes.extend(ttft_legend(&Vec::from_iter(bars.iter().map(|(labelled, _)| labelled.row))));
    }
    let (shared, mut groups) = grouped(bars, hues);
    let (sign, reading) = match metric.is_speed() {
        true => (-1.0, "Tokens per second; higher is better"),
        false => (1.0, "Milliseconds; lower is better"),
    };
    for group in &mut groups {
        let rank = |bar: &Bar| sign * bar.value.value;
        group.members.sort_by(|(_, a), (_, b)| rank(a).total_cmp(&rank(b)));
    }
    let body = Body::Bars { groups, unit: metric.unit.symbol(), parts };
    Some(Figure { slug: slug.into(), title: title.into(), reading, shared, body, notes })
}

pub(super) fn interval_note(values: impl Iterator<Item = Estimate>) -> &'static str {
    let (with, without): (Vec<_>, Vec<_>) = values.partition(|value| value.noise.is_some());
    match (with.is_empty(), without.is_empty()) {
        (true, _) => "Medians. The results give no intervals.",
        (false, true) => "Medians, with 95% intervals from rounds.",
        (false, false) => "Medians, with 95% intervals from rounds where the results give them.",
    }
}

fn absence_note(cells: usize) -> Option<String> {
    match cells {
        0 => None,
        1 => Some("1 cell has no such figure: the tables say why.".into()),
        _ => Some(format!("{cells} cells have no such figure: the tables say why.")),
    }
}
