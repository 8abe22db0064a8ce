//! From a figure to SVG, with plotters.

mod axis;
mod bars;
mod curves;
pub(super) mod marker;
pub(super) mod palette;
mod scatter;
mod shares;
mod sheet;
pub(super) mod text;

use anyhow::{Context, Result};
use minijinja::{Value, context};
use sheet::{Sheet, Veil};
use text::Face;

use super::chart::figure::{Body, Figure};
use super::choices::Choices;
use super::template;
use crate::page::labels::DeviceRows;

/// What a 360 px phone leaves inside a card, so that no text is scaled down there.
const CARD_WIDTH: i32 = 320;
/// Two fit side by side in a README, and one is still legible when a phone shrinks it.
const FILE_WIDTH: i32 = 400;
/// Between a chart that stands alone and the edge of its background.
const PADDING: i32 = 16;

/// The page's filters can dim its rows.
pub(super) fn in_page(figure: &Figure, choices: &Choices) -> Result<String> {
    svg(figure, None, Some(choices))
}

/// Outside the page, a chart brings its own title and colours, and names its device.
pub(super) fn alone(figure: &Figure, device: &DeviceRows) -> Result<String> {
    svg(figure, Some(device), None)
}

fn svg(
    figure: &Figure,
    stands_alone: Option<&DeviceRows>,
    choices: Option<&Choices>,
) -> Result<String> {
    let (width, padding) =
        if stands_alone.is_some() { (FILE_WIDTH, PADDING) } else { (CARD_WIDTH, 0) };
    let (shapes, veils, height) = Sheet::fill(width - 2 * padding, |sheet| {
        if stands_alone.is_some() {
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
            Body::Scatter { groups, frame } => scatter::draw(sheet, groups, frame)?,
            Body::Shares { groups, phases } => shares::draw(sheet, groups, phases)?,
        }
        sheet.skip(6);
        let device = stands_alone.into_iter();
        let origin =
            device.flat_map(|device| std::iter::once(&device.heading).chain(&device.shared));
        figure.notes.iter().chain(origin).try_for_each(|note| sheet.paragraph(note, Face::QUIET))
    })
    .with_context(|| format!("cannot draw the chart '{}'", figure.title))?;
    let veils =
        veils.iter().filter_map(|Veil { subject, corner: (x, y), size: (width, height) }| {
            Some(context! { subject => choices?.attributes(subject), x, y, width, height })
        });
    let values = context! {
        veils => Vec::from_iter(veils),
        title => figure.title,
        width,
        height => height + 2 * padding,
        padding,
        style => stands_alone.map(|_| Value::from_safe_string(palette::css())),
        shapes => Value::from_safe_string(shapes),
    };
    template::fill(template::CHART, values)
}
