//! Level bars from zero. Each has its name above it, which leaves a phone's whole width to both.

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::axis::Axis;
use super::palette;
use super::palette::Hue;
use super::sheet::{Plot, Sheet, overhang};
use super::text::Face;
use crate::html::chart::figure::{Bar, Group, Name, members};
use crate::page::figures::{figure, with_noise};

const THICKNESS: i32 = 14;
const GAP: i32 = 8;
/// Room for the half of the zero that is left of the axis.
const LEFT: i32 = 4;
/// The parts of a stacked bar differ in lightness alone, and so keep their engine's colour.
const SHADES: [f64; 3] = [0.35, 0.65, 1.0];

pub(super) fn draw(
    sheet: &mut Sheet,
    groups: &[Group<Bar>],
    unit: &str,
    parts: &[&str],
) -> Result<()> {
    key(sheet, parts)?;
    let axis = Axis::covering(members(groups).map(|(_, bar)| bar.value));
    let mut placed = Vec::new();
    for group in groups {
        sheet.heading(&group.heading, LEFT)?;
        for (name, bar) in &group.members {
            let top = sheet.y;
            caption(sheet, name, bar, sheet.width - overhang(&axis))?;
            placed.push((name.hue, bar, sheet.y + 1));
            sheet.skip(THICKNESS + 2);
            sheet.band(name, top);
            sheet.skip(GAP - 2);
        }
    }
    sheet.skip(3 - GAP);
    let plot = sheet.plot(&axis, &Axis::blank(), LEFT, 6)?;
    sheet.axis_title(unit)?;
    placed.into_iter().try_for_each(|(hue, bar, top)| paint(sheet, &plot, &axis, hue, bar, top))
}

fn key(sheet: &mut Sheet, parts: &[&str]) -> Result<()> {
    let mut left = LEFT;
    for (part, shade) in parts.iter().zip(SHADES) {
        let corners = [(left, sheet.y + 4), (left + 12, sheet.y + 16)];
        sheet.area.draw(&Rectangle::new(corners, palette::QUIET.rgb().mix(shade).filled()))?;
        sheet.label(part, Face::PLAIN, HPos::Left, (left + 17, sheet.y + 10))?;
        left += Face::PLAIN.width(part) + 30;
    }
    sheet.skip(if parts.is_empty() { 0 } else { 26 });
    Ok(())
}

fn caption(sheet: &mut Sheet, name: &Name, bar: &Bar, right: i32) -> Result<()> {
    let value = with_noise(bar.value.value, bar.value.noise);
    let middle = sheet.y + Face::PLAIN.line_height() / 2;
    sheet.label(&value, Face::STRONG, HPos::Right, (right, middle))?;
    sheet.name(name, LEFT, right - Face::STRONG.width(&value) - GAP)?;
    if !bar.parts.is_empty() {
        let sum = bar.parts.iter().map(|part| figure(*part)).collect::<Vec<_>>().join(" + ");
        sheet.label(&sum, Face::QUIET, HPos::Left, (LEFT, sheet.y + 7))?;
        sheet.skip(Face::QUIET.line_height());
    }
    Ok(())
}

fn paint(sheet: &Sheet, plot: &Plot, axis: &Axis, hue: Hue, bar: &Bar, top: i32) -> Result<()> {
    let x = |value: f64| plot.at(value, 0.0).0;
    let block = |left: i32, right: i32, colour: RGBAColor| {
        // Even the least of values leaves a trace.
        let corners = [(left, top), (right.max(left + 1), top + THICKNESS)];
        sheet.area.draw(&Rectangle::new(corners, colour.filled()))
    };
    block(x(0.0), x(axis.high), palette::RULE.rgb().mix(0.45))?;
    let colour = hue.rgb();
    if bar.parts.is_empty() {
        block(x(0.0), x(bar.value.value), colour.to_rgba())?;
    }
    let mut start = 0.0;
    for (part, shade) in bar.parts.iter().zip(SHADES) {
        block(x(start), x(start + part) - 1, colour.mix(shade))?;
        start += part;
    }
    let Some((low, high)) = bar.value.interval() else {
        return Ok(());
    };
    let ends = [low, high].map(|end| (x(end), top + THICKNESS / 2));
    sheet.whisker(ends, high > axis.high, palette::INK.rgb().stroke_width(1))
}
