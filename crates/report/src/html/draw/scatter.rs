//! Numbered points and their key. A point with a mark is hollow.

use anyhow::Result;
use plotters::style::Color;
use plotters::style::text_anchor::HPos;

use super::axis::Axis;
use super::marker::{DOT, Marker, RING};
use super::palette;
use super::sheet::{Pixel, Sheet};
use super::text::Face;
use crate::html::chart::figure::{Group, Name, Point, members};

const HEIGHT: i32 = 250;
/// A number needs this many pixels, across or down, between its centre and any other's.
const CLEARANCE: Pixel = (19, 12);
/// Of a point. Two that are closer touch, and no line can lead to one alone.
const DIAMETER: f64 = 8.0;
/// Where a number may go, best first, in pixels from its point. Further rings are multiples.
const SIDES: [Pixel; 8] =
    [(12, 0), (-12, 0), (12, -10), (-12, -10), (12, 10), (-12, 10), (0, -13), (0, 13)];
const RINGS: i32 = 6;
/// A number that is within this many pixels of another point could pass for that one's.
const DOUBT: f64 = 19.0;

pub(super) fn draw(sheet: &mut Sheet, groups: &[Group<Point>], memory: &str) -> Result<()> {
    let points: Vec<_> = members(groups).collect();
    let x = Axis::from_zero(points.iter().map(|(_, point)| point.x).fold(0.0, f64::max));
    let y = Axis::covering(points.iter().map(|(_, point)| point.y));
    sheet.skip(4);
    let plot = sheet.panel(&x, &y, "decode tok/s", HEIGHT)?;
    let ((left, bottom), (_, top)) = (plot.at(0.0, 0.0), plot.at(0.0, y.high));
    let (across, down) = (left + 6..sheet.width - 7, top - 4..bottom - 3);
    let centres: Vec<Pixel> =
        points.iter().map(|(_, point)| plot.at(point.x, point.y.value)).collect();
    let mut numbers = Vec::new();
    for ((name, point), &centre) in points.iter().zip(&centres) {
        if let Some((ends, cut)) = plot.interval(point.x, point.y) {
            sheet.whisker(ends, cut, name.hue.rgb().stroke_width(1))?;
        }
        let (place, far) = free_place(centre, &centres, &numbers, |(x, y)| {
            across.contains(&x) && down.contains(&y)
        });
        if far {
            sheet.line(&[centre, place], palette::QUIET.rgb().mix(0.6).stroke_width(1))?;
        }
        numbers.push(place);
    }
    for ((name, _), &centre) in points.iter().zip(&centres) {
        marker(name).draw(sheet, centre, name.hue)?;
    }
    for (number, &place) in (1u32..).zip(&numbers) {
        sheet.label(&number.to_string(), Face::NUMBER, HPos::Center, place)?;
    }
    sheet.axis_title(&format!("{memory} MiB"))?;
    key(sheet, groups)
}

fn key(sheet: &mut Sheet, groups: &[Group<Point>]) -> Result<()> {
    sheet.skip(4);
    let mut numbers = 1u32..;
    for group in groups {
        sheet.heading(&group.heading, 0)?;
        for ((name, _), number) in group.members.iter().zip(&mut numbers) {
            let middle = sheet.y + Face::PLAIN.line_height() / 2;
            marker(name).draw(sheet, (5, middle), name.hue)?;
            sheet.label(&number.to_string(), Face::NUMBER, HPos::Center, (20, middle))?;
            sheet.name(name, 32, sheet.width)?;
        }
    }
    Ok(())
}

fn marker(name: &Name) -> Marker {
    if name.marks.is_empty() { DOT } else { RING }
}

/// Also whether it is so far off that a line must lead to it.
fn free_place(
    own: Pixel,
    points: &[Pixel],
    numbers: &[Pixel],
    inside: impl Fn(Pixel) -> bool,
) -> (Pixel, bool) {
    let others = || points.iter().copied().filter(|point| *point != own);
    let overlap =
        |a: Pixel, b: Pixel| (a.0 - b.0).abs() < CLEARANCE.0 && (a.1 - b.1).abs() < CLEARANCE.1;
    let clear = |place: Pixel| {
        // A line that passes over another point would seem to start there.
        let crosses = |other: Pixel| {
            let detour = distance(own, other) + distance(other, place) - distance(own, place);
            distance(own, other) > DIAMETER && detour < 2.0
        };
        !others().any(|other| distance(other, place) < DOUBT || crosses(other))
            && !numbers.iter().any(|other| overlap(place, *other))
    };
    let ring = |ring| SIDES.map(|(dx, dy)| ((own.0 + ring * dx, own.1 + ring * dy), ring > 1));
    let free = (1..=RINGS).flat_map(ring).find(|&(place, _)| inside(place) && clear(place));
    free.unwrap_or(((own.0, own.1 - CLEARANCE.1), false))
}

fn distance(a: Pixel, b: Pixel) -> f64 {
    f64::from(a.0 - b.0).hypot(f64::from(a.1 - b.1))
}
