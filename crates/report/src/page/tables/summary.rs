//! A line for each cell, with its medians.

use pocketbench_results::Summary;

use crate::page::figures::DASH;
use crate::page::medians::Layout;
use crate::page::section::Section;
use crate::page::{Block, Column, Table, external, media, medians};

const ERROR: &str = "Error is how far the logits are from llama.cpp's on the host's CPU.";

pub(super) fn draw(section: &mut Section) {
    let (table, rows) = (table(section), section.rows);
    section.legend.extend(medians::legend(rows, section.is_brief));
    section.legend.extend(medians::working_set_legend(rows));
    if section.is_brief {
        section.legend.extend(media::caveat(rows));
    } else {
        let cpu = rows.iter().find_map(|row| external::cpu(row));
        section.legend.extend(cpu.map(|_| external::CPU_LEGEND.into()));
        section.legend.extend(rows.iter().find_map(|row| logit_error(row)).map(|_| ERROR.into()));
    }
    section.warn_of_media();
    section.has_summary = true;
    section.blocks.push(Block::Table(table));
}

fn table(section: &mut Section) -> Table {
    let checked = !section.is_brief && section.rows.iter().any(|row| logit_error(row).is_some());
    let layout = Layout::among(section.rows, section.is_brief, section.memory_unit);
    let figures = section.rows.iter().enumerate().map(|(index, row)| {
        let status = section.notes.status(row).map(|status| vec![status]);
        let figures = status.unwrap_or_else(|| {
            let mut figures = layout.figures(row, &mut section.notes);
            figures.extend(checked.then(|| logit_error(row).unwrap_or_else(|| DASH.into())));
            figures
        });
        (index, figures)
    });
    let figures = figures.collect();
    let mut columns = layout.columns();
    columns.extend(checked.then(|| Column::number("error")));
    section.table(None, columns, figures)
}

fn logit_error(row: &Summary) -> Option<String> {
    let agreement = row.cell.check.as_ref()?.agreement.filter(|_| row.is_ok())?;
    Some(format!("{:.1}%", 100.0 * agreement.error))
}
