//! A drawing that grows downwards.

use anyhow::{Context, Result};
use plotters::coord::{CoordTranslate, Shift};
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::axis::{Axis, tick_label};
use super::palette;
use super::text::Face;
use crate::html::chart::figure::{Estimate, Name};
use crate::page::Subject;

/// plotters needs a height before anything is drawn. The template gives the true one.
const ENDLESS: u32 = 1 << 28;
/// Under a plot, for its ticks' labels.
const TICK_ROOM: i32 = 20;
/// Half the length of the line across an interval's end.
const CAP: i32 = 3;

pub(super) type Pixel = (i32, i32);

pub(super) struct Sheet<'a> {
    pub area: DrawingArea<SVGBackend<'a>, Shift>,
    pub width: i32,
    /// The top of the free space.
    pub y: i32,
    veils: Vec<Veil>,
}

/// What covers a row's part of the drawing when a filter leaves the row out.
pub(super) struct Veil {
    pub subject: Subject,
    pub corner: Pixel,
    pub size: Pixel,
}

/// Where values lie on the sheet.
pub(super) struct Plot {
    scale: Cartesian2d<Axis, Axis>,
}

impl Plot {
    pub(super) fn at(&self, x: f64, y: f64) -> Pixel {
        self.scale.translate(&(x, y))
    }

    /// The ends of the interval of `y`, and whether the upper one is off the plot.
    pub(super) fn interval(&self, x: f64, y: Estimate) -> Option<([Pixel; 2], bool)> {
        let (low, high) = y.interval()?;
        Some(([self.at(x, low), self.at(x, high)], high > self.scale.y_spec().high))
    }
}

/// The room right of a plot that the label of its last tick needs.
pub(super) fn overhang(x: &Axis) -> i32 {
    x.ticks.last().map_or(0, |last| Face::QUIET.width(&tick_label(last)) / 2) + 1
}

impl Sheet<'_> {
    /// The SVG elements that `draw` made, their veils and their height.
    pub(super) fn fill(
        width: i32,
        draw: impl FnOnce(&mut Sheet) -> Result<()>,
    ) -> Result<(String, Vec<Veil>, i32)> {
        let mut svg = String::new();
        let (veils, height) = {
            let backend = SVGBackend::with_string(&mut svg, (width.unsigned_abs(), ENDLESS));
            let mut sheet =
                Sheet { area: backend.into_drawing_area(), width, y: 0, veils: Vec::new() };
            draw(&mut sheet)?;
            sheet.area.present()?;
            (sheet.veils, sheet.y)
        };
        let inner = svg.split_once(">\n").and_then(|(_, rest)| rest.strip_suffix("</svg>\n"));
        Ok((
            inner.context("plotters wrote no SVG element")?.replace(" opacity=\"1\"", ""),
            veils,
            height,
        ))
    }

    pub(super) fn veil(&mut self, name: &Name, corner: Pixel, size: Pixel) {
        self.veils.push(Veil { subject: name.subject.clone(), corner, size });
    }

    /// All from `top` to the free space is this row's.
    pub(super) fn band(&mut self, name: &Name, top: i32) {
        self.veil(name, (0, top), (self.width, self.y - top));
    }

    pub(super) fn skip(&mut self, height: i32) {
        self.y += height;
    }

    /// `at` is halfway up the text, which must be ours or have been wrapped.
    pub(super) fn label(&self, text: &str, face: Face, side: HPos, at: Pixel) -> Result<()> {
        Ok(self.area.draw_text(text, &face.anchored(side), at)?)
    }

    pub(super) fn paragraph(&mut self, text: &str, face: Face) -> Result<()> {
        self.column(text, face, 0, self.width)
    }

    fn column(&mut self, text: &str, face: Face, left: i32, right: i32) -> Result<()> {
        for line in face.wrap(text, right - left) {
            self.label(&line, face, HPos::Left, (left, self.y + face.line_height() / 2))?;
            self.skip(face.line_height());
        }
        Ok(())
    }

    /// Of a group of rows. A figure with one group has none.
    pub(super) fn heading(&mut self, heading: &str, left: i32) -> Result<()> {
        if !heading.is_empty() {
            self.skip(6);
            self.column(heading, Face::STRONG, left, self.width)?;
            self.skip(3);
        }
        Ok(())
    }

    /// Its marks follow it on the same line if they fit there.
    pub(super) fn name(&mut self, name: &Name, left: i32, right: i32) -> Result<()> {
        let marks =
            if name.marks.is_empty() { String::new() } else { format!("† {}", name.marks) };
        let (top, after) = (self.y, left + Face::PLAIN.width(&name.text) + 6);
        self.column(&name.text, Face::PLAIN, left, right)?;
        let next = self.y;
        if next - top == Face::PLAIN.line_height() && after + Face::MARK.width(&marks) <= right {
            self.y = top;
            self.column(&marks, Face::MARK, after, right)?;
            self.y = self.y.max(next);
            return Ok(());
        }
        self.column(&marks, Face::MARK, left, self.width)
    }

    /// Draws a grid and its ticks' labels, with `left` free for those of `y`.
    pub(super) fn plot(&mut self, x: &Axis, y: &Axis, left: i32, height: i32) -> Result<Plot> {
        let area = self.area.clone().shrink((0, self.y), (self.width, height + TICK_ROOM));
        let mut chart = ChartBuilder::on(&area)
            .margin_right(overhang(x))
            .x_label_area_size(TICK_ROOM)
            .y_label_area_size(left)
            .build_cartesian_2d(x.clone(), y.clone())?;
        chart
            .configure_mesh()
            .bold_line_style(palette::RULE.rgb())
            .axis_style(TRANSPARENT)
            .set_all_tick_mark_size(3)
            .label_style(Face::QUIET.style())
            .x_label_formatter(&tick_label)
            .y_label_formatter(&tick_label)
            .draw()?;
        self.skip(height + TICK_ROOM);
        Ok(Plot { scale: chart.as_coord_spec().clone() })
    }

    /// A plot under the unit of its vertical axis.
    pub(super) fn panel(&mut self, x: &Axis, y: &Axis, unit: &str, height: i32) -> Result<Plot> {
        self.paragraph(unit, Face::QUIET)?;
        self.skip(10);
        let labels = y.ticks.iter().map(|tick| Face::QUIET.width(&tick_label(tick)));
        // Panels of one chart line up, as long as their labels have four digits at most.
        let left = labels.fold(Face::QUIET.width("0000"), i32::max) + 8;
        self.plot(x, y, left, height)
    }

    /// Names the horizontal axis above it.
    pub(super) fn axis_title(&mut self, title: &str) -> Result<()> {
        self.label(title, Face::QUIET, HPos::Center, (self.width / 2, self.y + 7))?;
        self.skip(Face::QUIET.line_height());
        Ok(())
    }

    pub(super) fn line(&self, points: &[Pixel], style: ShapeStyle) -> Result<()> {
        Ok(self.area.draw(&PathElement::new(points, style))?)
    }

    /// A level or upright interval. One that is `cut` off ends in an arrowhead.
    pub(super) fn whisker(
        &self,
        [low, high]: [Pixel; 2],
        cut: bool,
        style: ShapeStyle,
    ) -> Result<()> {
        let level = low.1 == high.1;
        let ((dx, dy), back) = if level { ((0, CAP), (-5, 0)) } else { ((CAP, 0), (0, 5)) };
        let across = |(x, y): Pixel| [(x - dx, y - dy), (x + dx, y + dy)];
        let [one, other] = across(if cut { (high.0 + back.0, high.1 + back.1) } else { high });
        let [start, end] = across(low);
        self.line(&[start, end, low, high, one, high, other], style)
    }
}
