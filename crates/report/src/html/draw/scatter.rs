//! Numbered points and their key. A point with a mark is hollow.

use anyhow::Result;
use plotters::style::Color;
use plotters::style::text_anchor::HPos;

use super::axis::Axis;
use super::marker::{DOT, Marker, RING};
use super::palette;
use super::sheet::{Pixel, Sheet};
use super::text::Face;
use crate::html::chart::{Name, Point};

const HEIGHT: i32 = 220;
/// A number needs this many pixels between its centre and any other's, or any point's.
const CLEARANCE: i32 = 12;
/// Where a number may go, best first, in pixels from its point. Further rings are multiples.
const SIDES: [Pixel; 8] =
    [(12, 0), (-12, 0), (12, -10), (-12, -10), (12, 10), (-12, 10), (0, -13), (0, 13)];
const RINGS: i32 = 4;

pub(super) fn draw(sheet: &mut Sheet, points: &[(Name, Point)]) -> Result<()> {
    let x = Axis::from_zero(points.iter().map(|(_, point)| point.x).fold(0.0, f64::max));
    let y = Axis::covering(points.iter().map(|(_, point)| point.y));
    sheet.skip(4);
    let plot = sheet.panel(&x, &y, "decode tok/s", HEIGHT)?;
    let ((left, bottom), (_, top)) = (plot.at(0.0, 0.0), plot.at(0.0, y.high));
    let (across, down) = (left + 6..sheet.width - 7, top - 4..bottom - 3);
    let centres: Vec<Pixel> = points.iter().map(|(_, it)| plot.at(it.x, it.y.value)).collect();
    let mut taken = centres.clone();
    for ((name, point), &centre) in points.iter().zip(&centres) {
        if let Some((ends, cut)) = plot.interval(point.x, point.y) {
            sheet.whisker(ends, cut, name.hue)?;
        }
        let (place, far) =
            free_place(centre, &taken, |(x, y)| across.contains(&x) && down.contains(&y));
        if far {
            sheet.line(&[centre, place], palette::QUIET.rgb().mix(0.6).stroke_width(1))?;
        }
        taken.push(place);
    }
    for ((name, _), &centre) in points.iter().zip(&centres) {
        marker(name).draw(sheet, centre, name.hue)?;
    }
    for (number, &place) in (1u32..).zip(taken.iter().skip(centres.len())) {
        sheet.label(&number.to_string(), Face::NUMBER, HPos::Center, place)?;
    }
    sheet.axis_title("peak RSS MiB")?;
    sheet.skip(6);
    for (number, (name, _)) in (1u32..).zip(points) {
        let middle = sheet.y + Face::PLAIN.line_height() / 2;
        marker(name).draw(sheet, (5, middle), name.hue)?;
        sheet.label(&number.to_string(), Face::NUMBER, HPos::Center, (20, middle))?;
        sheet.name(name, 32, sheet.width)?;
        sheet.skip(2);
    }
    Ok(())
}

fn marker(name: &Name) -> Marker {
    if name.marks.is_empty() { DOT } else { RING }
}

/// Also whether it is so far off that a line must lead to it.
fn free_place((x, y): Pixel, taken: &[Pixel], inside: impl Fn(Pixel) -> bool) -> (Pixel, bool) {
    let near = |a: Pixel, b: Pixel| (a.0 - b.0).abs() < CLEARANCE && (a.1 - b.1).abs() < CLEARANCE;
    let rings = (1..=RINGS)
        .flat_map(|ring| SIDES.map(|(dx, dy)| ((x + ring * dx, y + ring * dy), ring > 1)));
    let mut places = rings.filter(|(place, _)| inside(*place));
    let free = places.find(|(place, _)| !taken.iter().any(|other| near(*place, *other)));
    free.unwrap_or(((x, y - CLEARANCE), false))
}
