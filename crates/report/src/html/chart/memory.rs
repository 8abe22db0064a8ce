//! What speed costs in memory.

use pocketbench_results::memory::Yardstick;
use pocketbench_results::metric::{DECODE, PREFILL};

use super::bars::interval_note;
use super::figure::{Body, Estimate, Figure, Frame, Point, part, share_out};
use super::names::{by_work, grouped};
use crate::Standing;
use crate::html::draw::palette::Hues;
use crate::page::labels::{self, Labelled};
use crate::page::marks::Marks;
use crate::recommend::{Decision, Judged, Route};

pub(crate) const SLUG: &str = "memory";
const READING: &str = "Up and to the left is better";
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
        let (slug, title) = part(SLUG, "Speed against memory", index, parts);
        let (shared, groups) = grouped(share.to_vec(), hues);
        let mut notes = vec![interval_note(share.iter().map(|(_, point)| point.y)).to_owned()];
        if share.iter().any(|(labelled, _)| labelled.row.cell.evidence.is_some()) {
            notes.push("An accelerator's own memory may be left out.".into());
        }
        let (memory, speed) = (format!("{} MiB", gauge.name()), "decode tok/s".into());
        let frame = Frame { memory, speed, ..Frame::default() };
        Figure {
            slug,
            title,
            reading: READING,
            notes,
            body: Body::Scatter { groups, frame },
            shared,
        }
    });
    figures.collect()
}

/// A decision's routes by the figures that they were judged by, against its limits.
pub(crate) fn trade_off(decision: &Decision, marks: &Marks, hues: &Hues) -> Option<Figure> {
    let limits = &decision.limits;
    let (metric, least_speed) = match decision.advice.ranked_by == DECODE.name {
        true => (DECODE, limits.min_decode_tps),
        false => (PREFILL, limits.min_prefill_tps),
    };
    let point = |route: &Route| {
        let Judged { value, noise } = decision.judged(route, metric)?;
        let memory = Estimate::new(decision.memory(route), None)?;
        Some(Point { x: memory.value, y: Estimate::new(Some(value), noise)? })
    };
    let labelled = labels::of(&decision.rows, marks).1;
    let usable = decision.ranked().into_iter().filter(|route| route.standing != Standing::Excluded);
    let points = usable.filter_map(|route| Some((&labelled[route.place], point(route)?)));
    let points: Vec<_> = points.take(MOST_POINTS).collect();
    if points.len() < 2 {
        return None;
    }
    let frame = Frame {
        memory: decision.memory_title(),
        speed: format!("{} tok/s", metric.name),
        most_memory: limits.max_rss_bytes.map(|size| limits.size_unit.count(size)),
        least_speed,
        chosen: decision.advice.ship.as_ref().and_then(point),
    };
    let notes = [
        Some(interval_note(points.iter().map(|(_, point)| point.y))),
        frame.chosen.map(|_| "The ringed point ships."),
        frame.most_memory.or(least_speed).map(|_| "What is shaded is outside the limits."),
        (points.len() < decision.rows.len())
            .then_some("The table has the routes that aren't drawn."),
    ];
    let notes = vec![Vec::from_iter(notes.into_iter().flatten()).join(" ")];
    let (shared, groups) = grouped(points, hues);
    let (title, body) =
        ("The trade-off: speed against memory".into(), Body::Scatter { groups, frame });
    Some(Figure { slug: SLUG.into(), title, reading: READING, shared, body, notes })
}
