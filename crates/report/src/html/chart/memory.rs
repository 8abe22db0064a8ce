//! What speed costs in memory.

use pocketbench_results::memory::Yardstick;

use super::bars::interval_note;
use super::figure::{Body, Estimate, Figure, Point, part, share_out};
use super::names::{by_work, grouped};
use crate::html::draw::palette::Hues;
use crate::page::labels::Labelled;

/// More numbered points than this crowd each other out on a phone.
const MOST_POINTS: usize = 20;

/// One point alone would show no trade.
pub(super) fn against_speed(rows: &[&Labelled], hues: &Hues) -> Vec<Figure> {
    let gauge = Yardstick::among(
        rows.iter().map(|labelled| labelled.row).filter(|row| row.peak_rss_bytes.is_some()),
    );
    let points = rows.iter().filter_map(|labelled| {
        let memory = Estimate::new(gauge.of(labelled.row).map(|bytes| bytes.as_mib()), None)?;
        let y = Estimate::new(labelled.row.speed.decode_tps, labelled.row.noise.decode_tps)?;
        Some((*labelled, Point { x: memory.value, y }))
    });
    let points = by_work(points.collect()).concat();
    if points.len() < 2 {
        return Vec::new();
    }
    let shares = share_out(&points, MOST_POINTS);
    let parts = shares.len();
    let figures = shares.enumerate().map(|(index, share)| {
        let (slug, title) = part("memory", "Speed against memory", index, parts);
        let (shared, groups) = grouped(share.to_vec(), hues);
        let mut notes = vec![interval_note(share.iter().map(|(_, point)| point.y)).to_owned()];
        if share.iter().any(|(labelled, _)| labelled.row.cell.evidence.is_some()) {
            notes.push("An accelerator's own memory may be left out.".into());
        }
        Figure {
            slug,
            title,
            reading: "Up and to the left is better",
            notes,
            body: Body::Scatter { groups, memory: gauge.name() },
            shared,
        }
    });
    figures.collect()
}
