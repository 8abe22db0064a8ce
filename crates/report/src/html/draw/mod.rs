//! From a figure to SVG, with plotters.

mod axis;
mod bars;
mod curves;
pub(super) mod marker;
pub(super) mod palette;
mod scatter;
mod sheet;
pub(super) mod text;

use anyhow::{Context, Result};
use minijinja::{Value, context};
use sheet::Sheet;
use text::Face;

use super::chart::figure::{Body, Figure};
use super::template::Templates;
use crate::page::labels::DeviceRows;

/// Between a chart that stands alone and the edge of its background.
const PADDING: i32 = 16;

pub(super) struct Frame<'a> {
    pub width: i32,
    /// Outside the page, a chart brings its own title, device and colours.
    pub stands_alone: Option<&'a DeviceRows<'a>>,
}

pub(super) fn svg(figure: &Figure, frame: &Frame, templates: &Templates) -> Result<String> {
    let padding = if frame.stands_alone.is_some() { PADDING } else { 0 };
    let (shapes, height) = Sheet::fill(frame.width - 2 * padding, |sheet| {
        if frame.stands_alone.is_some() {
            sheet.paragraph(&figure.title, Face::TITLE)?;
            sheet.paragraph(figure.reading, Face::QUIET)?;
            sheet.skip(6);
        }
        if !figure.shared.is_empty() {
            sheet.paragraph(&figure.shared, Face::STRONG)?;
            sheet.skip(2);
        }
        match &figure.body {
            Body::Bars { groups, unit, parts } => bars::draw(sheet, groups, unit, parts)?,
            Body::Curves { groups, x, units } => curves::draw(sheet, groups, *x, units)?,
            Body::Scatter { groups, memory } => scatter::draw(sheet, groups, memory)?,
        }
        sheet.skip(6);
        let device = frame.stands_alone.into_iter();
        let origin =
            device.flat_map(|device| std::iter::once(&device.heading).chain(&device.shared));
        figure.notes.iter().chain(origin).try_for_each(|note| sheet.paragraph(note, Face::QUIET))
    })
    .with_context(|| format!("cannot draw the chart '{}'", figure.title))?;
    templates.chart(context! {
        title => figure.title,
        width => frame.width,
        height => height + 2 * padding,
        padding,
        style => frame.stands_alone.map(|_| Value::from_safe_string(palette::css())),
        shapes => Value::from_safe_string(shapes),
    })
}
