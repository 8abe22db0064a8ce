//! For each engine, its models from the smallest up, by the summary's figures.

use pocketbench_protocol::Row;

use super::figures::parameters;
use super::likeness::groups;
use super::medians::{self, Layout};
use super::topic::{Source, Topic, numbers};

pub(super) fn topics(source: &mut Source) -> Vec<Topic> {
    let (rows, size) = (source.rows, size_among(source.rows));
    let engines = groups(rows.iter().copied().enumerate(), |(_, row)| &row.cell.engine);
    let topics = engines.into_iter().map(|mut own| {
        own.sort_by_key(|(_, row)| size(row));
        let rows = Vec::from_iter(own.iter().map(|(_, row)| *row));
        let layout = Layout::among(&rows);
        let lines = own.iter().map(|&(index, row)| {
            let mut figures = vec![parameters(row.cell.weights.parameters)];
            match source.notes.status(row) {
                Some(status) => figures.push(status),
                None => figures.extend(layout.figures(row, source.notes)),
            }
            (index, figures)
        });

        Topic {
            title: "Models",
            columns: numbers(&Vec::from_iter([PARAMETERS].into_iter().chain(layout.titles()))),
            lines: lines.collect(),
            legend: Vec::from_iter(medians::legend(&rows)),
        }
    });
    topics.collect()
}

pub(super) const PARAMETERS: &str = "parameters";

/// Parameters order models best, but only bytes are known of every one.
pub(super) fn size_among(rows: &[&Row]) -> impl Fn(&Row) -> (Option<u64>, u64) + use<> {
    let counted = rows.iter().all(|row| row.cell.weights.parameters.is_some());
    move |row| (row.cell.weights.parameters.filter(|_| counted), row.cell.weights.bytes.0)
}
