//! Reports of invented rows.

use anyhow::Result;
use pocketbench_report::{Format, Report, Show};
use pocketbench_results::Summary;

/// Of no terminal, so that no line is broken.
pub const TABLE: Format = Format::Table { width: None };

/// With every figure of each cell.
pub fn render(rows: &[Summary], format: Format) -> Result<String> {
    let show = if matches!(format, Format::Table { .. } | Format::Markdown) {
        Show::ALL
    } else {
        Show::REPORT
    };
    Report::new(rows).show(show).render(format)
}

pub fn update_document(document: &str, rows: &[Summary]) -> Result<String> {
    pocketbench_report::update(document, &Report::new(rows))
}
