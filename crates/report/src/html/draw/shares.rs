//! For each row, a thin bar for each phase, from 0 to 100%.

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::axis::Axis;
use super::palette;
use super::sheet::Sheet;
use super::text::Face;
use crate::html::chart::figure::Group;
use crate::page::figures::percent;

const THICKNESS: i32 = 8;
/// Of one phase's line.
const PITCH: i32 = 15;
const GAP: i32 = 5;

pub(super) fn draw(
    sheet: &mut Sheet,
    groups: &[Group<Vec<Option<f64>>>],
    phases: &[&str],
) -> Result<()> {
    let numbers = phases.iter().map(|phase| Face::QUIET.width(phase)).fold(0, i32::max)
        + Face::NUMBER.width("0100");
    let mut placed = Vec::new();
    for group in groups {
        sheet.heading(&group.heading, 0)?;
        for (name, shares) in &group.members {
            let top = sheet.y;
            sheet.name(name, 0, sheet.width)?;
            for (phase, share) in
                phases.iter().zip(shares).filter_map(|(phase, share)| Some((phase, (*share)?)))
            {
                let middle = sheet.y + PITCH / 2;
                sheet.label(phase, Face::QUIET, HPos::Left, (0, middle))?;
                sheet.label(&percent(share), Face::NUMBER, HPos::Right, (numbers, middle))?;
                placed.push((name.hue, share, middle - THICKNESS / 2));
                sheet.skip(PITCH);
            }
            sheet.band(name, top);
            sheet.skip(GAP);
        }
    }
    let plot = sheet.plot(&Axis::from_zero(100.0), &Axis::blank(), numbers + 8, 6)?;
    sheet.axis_title("% of all cores")?;
    let x = |value: f64| plot.at(value, 0.0).0;
    for (hue, share, top) in placed {
        for (end, colour) in [(100.0, palette::RULE.rgb().mix(0.45)), (share, hue.rgb().to_rgba())]
        {
            sheet.area.draw(&Rectangle::new(
                [(x(0.0), top), (x(end), top + THICKNESS)],
                colour.filled(),
            ))?;
        }
    }
    Ok(())
}
