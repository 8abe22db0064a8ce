//! Shapes that tell curves apart without colour.

use anyhow::Result;
use plotters::prelude::*;

use super::palette;
use super::palette::Hue;
use super::sheet::{Pixel, Sheet};

#[derive(Clone, Copy)]
pub(crate) struct Marker {
    /// Around its centre. A circle has none.
    corners: &'static [Pixel],
    hollow: bool,
}

const SQUARE: &[Pixel] = &[(-3, -3), (3, -3), (3, 3), (-3, 3)];
const TRIANGLE: &[Pixel] = &[(0, -4), (4, 3), (-4, 3)];
const DIAMOND: &[Pixel] = &[(0, -4), (4, 0), (0, 4), (-4, 0)];

pub(super) const DOT: Marker = Marker { corners: &[], hollow: false };
pub(super) const RING: Marker = Marker { corners: &[], hollow: true };

/// A chart has no more curves than this.
pub(crate) const MARKERS: [Marker; 6] = [
    DOT,
    Marker { corners: SQUARE, hollow: true },
    Marker { corners: TRIANGLE, hollow: false },
    Marker { corners: DIAMOND, hollow: true },
    Marker { corners: SQUARE, hollow: false },
    RING,
];

impl Marker {
    pub(super) fn draw(self, sheet: &Sheet, (x, y): Pixel, hue: Hue) -> Result<()> {
        let fill = if self.hollow { palette::PAPER } else { hue }.rgb().filled();
        let edge = hue.rgb().stroke_width(if self.hollow { 2 } else { 1 });
        if self.corners.is_empty() {
            sheet.area.draw(&Circle::new((x, y), 4, fill))?;
            return Ok(sheet.area.draw(&Circle::new((x, y), 3, edge))?);
        }
        let mut outline: Vec<Pixel> =
            self.corners.iter().map(|(dx, dy)| (x + dx, y + dy)).collect();
        sheet.area.draw(&Polygon::new(outline.clone(), fill))?;
        outline.extend(outline.first().copied());
        sheet.line(&outline, edge)
    }
}
