//! Panels of curves over one horizontal axis, and their key.

use anyhow::Result;
use plotters::style::Color;

use super::axis::Axis;
use super::marker::MARKERS;
use super::sheet::Sheet;
use super::text::Face;
use crate::html::chart::figure::{Abscissa, Curve, Group, members};

const MAIN_HEIGHT: i32 = 200;
/// Of the panels that only explain the first.
const LESSER_HEIGHT: i32 = 90;
const KEY_LINE: i32 = 22;

pub(super) fn draw(
    sheet: &mut Sheet,
    groups: &[Group<Vec<Curve>>],
    x: Abscissa,
    units: &[&str],
) -> Result<()> {
    let all = members(groups).flat_map(|(_, curves)| curves).flatten().map(|point| point.x);
    let (x, title) = match x {
        Abscissa::PromptTokens => (Axis::logarithmic(all), "prompt tokens (log scale)"),
        Abscissa::Position => (Axis::from_zero(all.fold(0.0, f64::max)), "tokens generated"),
    };
    for (index, unit) in units.iter().enumerate() {
        let marked = members(groups).zip(MARKERS);
        let curves =
            marked.filter_map(|((name, own), marker)| Some((own.get(index)?, name.hue, marker)));
        let curves: Vec<_> = curves.filter(|(curve, ..)| !curve.is_empty()).collect();
        if curves.is_empty() {
            continue;
        }
        let y = Axis::covering(curves.iter().flat_map(|(curve, ..)| *curve).map(|point| point.y));
        sheet.skip(4);
        let height = if index == 0 { MAIN_HEIGHT } else { LESSER_HEIGHT };
        let plot = sheet.panel(&x, &y, unit, height)?;
        for (curve, hue, _) in &curves {
            for (ends, cut) in curve.iter().filter_map(|point| plot.interval(point.x, point.y)) {
                sheet.whisker(ends, cut, hue.rgb().stroke_width(1))?;
            }
        }
        for (curve, hue, marker) in curves {
            let path: Vec<_> = curve.iter().map(|point| plot.at(point.x, point.y.value)).collect();
            sheet.line(&path, hue.rgb().stroke_width(2))?;
            path.iter().try_for_each(|at| marker.draw(sheet, *at, hue))?;
        }
    }
    sheet.axis_title(title)?;
    key(sheet, groups)
}

fn key(sheet: &mut Sheet, groups: &[Group<Vec<Curve>>]) -> Result<()> {
    sheet.skip(4);
    let mut markers = MARKERS.into_iter();
    for group in groups {
        sheet.heading(&group.heading, 0)?;
        for ((name, _), marker) in group.members.iter().zip(&mut markers) {
            let (top, middle) = (sheet.y, sheet.y + Face::PLAIN.line_height() / 2);
            sheet.line(&[(1, middle), (KEY_LINE + 1, middle)], name.hue.rgb().stroke_width(2))?;
            marker.draw(sheet, (KEY_LINE / 2 + 1, middle), name.hue)?;
            sheet.name(name, KEY_LINE + 8, sheet.width)?;
            sheet.band(name, top);
        }
    }
    Ok(())
}
