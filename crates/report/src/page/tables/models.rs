//! For each engine, its models from the smallest up, by the summary's figures.

use pocketbench_protocol::Bytes;
use pocketbench_results::Summary;

use crate::page::Column;
use crate::page::figures::parameters;
use crate::page::grouping::groups;
use crate::page::medians::{self, Layout};
use crate::page::section::Topic;
use crate::page::settings::Settings;
use crate::page::tables::Section;

pub(super) fn draw(section: &mut Section) {
    let (rows, size) = (section.rows, size_among(section.rows));
    for mut own in groups(rows.iter().copied().enumerate(), |(_, row)| &row.cell.engine) {
        own.sort_by_key(|(_, row)| size(row));
        let rows = Vec::from_iter(own.iter().map(|(_, row)| *row));
        let layout = Layout::among(&rows, false, section.memory_unit);
        let lines = own.iter().map(|&(index, row)| {
            let mut figures = vec![parameters(row.cell.weights.parameters)];
            match section.notes.status(row) {
                Some(status) => figures.push(status),
                None => figures.extend(layout.figures(row, &mut section.notes)),
            }
            (index, figures)
        });
        let topic = Topic {
            title: "Models",
            columns: [Column::number(PARAMETERS)].into_iter().chain(layout.columns()).collect(),
            lines: lines.collect(),
            legend: Vec::from_iter(medians::legend(&rows, false)),
        };
        section.draw(topic, Settings::briefly);
    }
    section.warn_of_media();
}

pub(super) const PARAMETERS: &str = "parameters";

/// Parameters order models best, but only bytes are known of every one.
pub(super) fn size_among(
    rows: &[&Summary],
) -> impl Fn(&Summary) -> (Option<u64>, Option<Bytes>) + use<> {
    let counted = rows.iter().all(|row| row.cell.weights.parameters.is_some());
    move |row| (row.cell.weights.parameters.filter(|_| counted), row.cell.weights.bytes)
}
