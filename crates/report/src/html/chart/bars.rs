//! Rankings: a bar for each row, among the rows that did the same work.

use pocketbench_results::Summary;

use super::figure::{Bar, Body, Estimate, Figure};
use super::names::grouped;
use crate::html::draw::palette::Hues;
use crate::page::labels::Labelled;
use crate::page::medians::ttft_legend;

struct Ranking {
    slug: &'static str,
    title: &'static str,
    unit: &'static str,
    lower_is_better: bool,
    parts: &'static [&'static str],
    measure: fn(&Summary) -> Option<Parted>,
}

/// A value, and what it is made of.
type Parted = (Estimate, Vec<f64>);

const SPEEDS: [Ranking; 3] = [
    Ranking {
        slug: "decode",
        title: "Decode speed",
        unit: "tok/s",
        lower_is_better: false,
        parts: &[],
        measure: |row| Some((Estimate::new(row.speed.decode_tps, row.noise.decode_tps)?, vec![])),
    },
    Ranking {
        slug: "prefill",
        title: "Prefill speed",
        unit: "tok/s",
        lower_is_better: false,
        parts: &[],
        measure: |row| Some((Estimate::new(row.speed.prefill_tps, row.noise.prefill_tps)?, vec![])),
    },
    Ranking {
        slug: "ttft",
        title: "Time to first token",
        unit: "ms",
        lower_is_better: true,
        parts: &[],
        measure: |row| Some((Estimate::new(row.speed.ttft_ms, row.noise.ttft_ms)?, vec![])),
    },
];

const SPLIT: Ranking = Ranking {
    slug: "ttft-by-phase",
    title: "Time to first token, by phase",
    unit: "ms",
    lower_is_better: true,
    parts: &["preprocess", "encoder", "decoder"],
    measure: |row| {
        let split = row.ttft_split.as_ref()?;
        let parts = vec![split.preprocess_ms?, split.encoder_ms?, split.decoder_ms?];
        let whole = parts.iter().all(|part| *part >= 0.0).then(|| parts.iter().sum());
        Some((Estimate::new(whole, None)?, parts))
    },
};

/// `cells` counts the device's failed rows too.
pub(super) fn speeds(rows: &[&Labelled], cells: usize, hues: &Hues) -> Vec<Figure> {
    SPEEDS.iter().filter_map(|ranking| ranking.figure(rows, Some(cells), hues)).collect()
}

pub(super) fn ttft_split(rows: &[&Labelled], hues: &Hues) -> Option<Figure> {
    SPLIT.figure(rows, None, hues)
}

impl Ranking {
    /// `expected` is how many bars a reader would look for.
    fn figure(&self, rows: &[&Labelled], expected: Option<usize>, hues: &Hues) -> Option<Figure> {
        let measured = rows.iter().filter_map(|labelled| {
            let (value, parts) = (self.measure)(labelled.row)?;
            Some((*labelled, Bar { value, parts }))
        });
        let measured: Vec<_> = measured.collect();
        if measured.is_empty() {
            return None;
        }
        let mut notes = Vec::new();
        if let Some(expected) = expected {
            notes.push(interval_note(measured.iter().map(|(_, bar)| bar.value)).into());
            notes.extend(absence_note(expected.saturating_sub(measured.len())));
        }
        if self.unit == "ms" {
            notes.extend(ttft_legend(&Vec::from_iter(
                measured.iter().map(|(labelled, _)| labelled.row),
            )));
        }
        let (shared, mut groups) = grouped(measured, hues);
        let (sign, reading) = match self.lower_is_better {
            true => (1.0, "Milliseconds; lower is better"),
            false => (-1.0, "Tokens per second; higher is better"),
        };
        for group in &mut groups {
            let rank = |bar: &Bar| sign * bar.value.value;
            group.members.sort_by(|(_, a), (_, b)| rank(a).total_cmp(&rank(b)));
        }
        Some(Figure {
            slug: self.slug.into(),
            title: self.title.into(),
            reading,
            shared,
            body: Body::Bars { groups, unit: self.unit, parts: self.parts },
            notes,
        })
    }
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
