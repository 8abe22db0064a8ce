//! Panels of curves over one horizontal axis, and their key.

use anyhow::Result;
use plotters::style::Color;

use super::axis::Axis;
use super::marker::MARKERS;
use super::sheet::Sheet;
use super::text::Face;
use crate::html::chart::{Abscissa, Name, Panel};

const MAIN_HEIGHT: i32 = 170;
/// Of the panels that only explain the first.
const LESSER_HEIGHT: i32 = 85;
const KEY_LINE: i32 = 22;

pub(super) fn draw(sheet: &mut Sheet, names: &[Name], x: Abscissa, panels: &[Panel]) -> Result<()> {
    let all = panels.iter().flat_map(|panel| &panel.curves).flatten().map(|point| point.x);
    let (x, title) = match x {
        Abscissa::PromptTokens => (Axis::logarithmic(all), "prompt tokens (log scale)"),
        Abscissa::Position => (Axis::from_zero(all.fold(0.0, f64::max)), "tokens generated"),
    };
    for (index, Panel { unit, curves }) in panels.iter().enumerate() {
        let y = Axis::covering(curves.iter().flatten().map(|point| point.y));
        sheet.skip(4);
        let height = if index == 0 { MAIN_HEIGHT } else { LESSER_HEIGHT };
        let plot = sheet.panel(&x, &y, unit, height)?;
        for ((curve, name), marker) in curves.iter().zip(names).zip(MARKERS) {
            for (ends, cut) in curve.iter().filter_map(|point| plot.interval(point.x, point.y)) {
                sheet.whisker(ends, cut, name.hue)?;
            }
            let path: Vec<_> = curve.iter().map(|point| plot.at(point.x, point.y.value)).collect();
            sheet.line(&path, name.hue.rgb().stroke_width(2))?;
            path.iter().try_for_each(|at| marker.draw(sheet, *at, name.hue))?;
        }
    }
    sheet.axis_title(title)?;
    sheet.skip(6);
    for (name, marker) in names.iter().zip(MARKERS) {
        let middle = sheet.y + Face::PLAIN.line_height() / 2;
        sheet.line(&[(1, middle), (KEY_LINE + 1, middle)], name.hue.rgb().stroke_width(2))?;
        marker.draw(sheet, (KEY_LINE / 2 + 1, middle), name.hue)?;
        sheet.name(name, KEY_LINE + 8, sheet.width)?;
        sheet.skip(2);
    }
    Ok(())
}
