//! Numbered points and their key. A point with a mark is hollow.

use anyhow::Result;
use plotters::element::{Circle, Rectangle};
use plotters::style::Color;
use plotters::style::text_anchor::HPos;

use super::axis::Axis;
use super::marker::{DOT, Marker, RING};
use super::palette;
use super::sheet::{Pixel, Sheet};
use super::text::Face;
use crate::html::chart::figure::{Estimate, Frame, Group, Name, Point, members};

const HEIGHT: i32 = 250;
/// A number needs this many pixels, across or down, between its centre and any other's.
const CLEARANCE: Pixel = (19, 12);
/// Of a point. Two that are closer touch, and no line can lead to one alone.
const DIAMETER: f64 = 8.0;
/// Where a number may go, best first, in pixels from its point. Further rings are multiples.
const SIDES: [Pixel; 8] =
    [(15, 0), (-15, 0), (13, -11), (-13, -11), (13, 11), (-13, 11), (0, -15), (0, 15)];
const RINGS: i32 = 6;
/// A number that is within this many pixels of another point could pass for that one's.
const DOUBT: f64 = 19.0;

pub(super) fn draw(sheet: &mut Sheet, groups: &[Group<Point>], frame: &Frame) -> Result<()> {
    let points: Vec<_> = members(groups).collect();
    let x = Axis::from_zero(
        points.iter().map(|(_, point)| point.x).chain(frame.most_memory).fold(0.0, f64::max),
    );
    let floor = frame.least_speed.map(|value| Estimate { value, noise: None });
    let y = Axis::covering(points.iter().map(|(_, point)| point.y).chain(floor));
    sheet.skip(4);
    let plot = sheet.panel(&x, &y, &frame.speed, HEIGHT)?;
    let too_large = frame.most_memory.map(|most| [plot.at(most, 0.0), plot.at(x.high, y.high)]);
    let too_slow = frame.least_speed.map(|least| [plot.at(0.0, 0.0), plot.at(x.high, least)]);
    for corners in too_large.into_iter().chain(too_slow) {
        sheet.area.draw(&Rectangle::new(corners, palette::CAUTION.rgb().mix(0.12).filled()))?;
    }
    if let Some(Point { x, y }) = frame.chosen {
        sheet.area.draw(&Circle::new(
            plot.at(x, y.value),
            8,
            palette::INK.rgb().stroke_width(2),
        ))?;
    }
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
    for (number, (((name, _), centre), &place)) in
        (1u32..).zip(points.iter().zip(&centres).zip(&numbers))
    {
        sheet.label(&number.to_string(), Face::NUMBER, HPos::Center, place)?;
        sheet.veil(name, (centre.0 - 5, centre.1 - 5), (10, 10));
        sheet.veil(name, (place.0 - 7, place.1 - 6), (14, 12));
    }
    sheet.axis_title(&frame.memory)?;
    key(sheet, groups)
}

fn key(sheet: &mut Sheet, groups: &[Group<Point>]) -> Result<()> {
    sheet.skip(4);
    let mut numbers = 1u32..;
    for group in groups {
        sheet.heading(&group.heading, 0)?;
        for ((name, _), number) in group.members.iter().zip(&mut numbers) {
            let top = sheet.y;
            let middle = sheet.y + Face::PLAIN.line_height() / 2;
            marker(name).draw(sheet, (5, middle), name.hue)?;
            sheet.label(&number.to_string(), Face::NUMBER, HPos::Center, (20, middle))?;
            sheet.name(name, 32, sheet.width)?;
            sheet.band(name, top);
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
