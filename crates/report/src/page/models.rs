//! For each engine, its models from the smallest up, by the summary's figures.

use pocketbench_protocol::Row;

use super::figures::parameters;
use super::likeness::groups;
use super::medians::{self, summary_figures};
use super::prefill;
use super::section::SUMMARY_COLUMNS;
use super::topic::{Source, Topic, numbers};

pub(super) fn topics(source: &mut Source) -> Vec<Topic> {
    let (rows, size) = (source.rows, size_among(source.rows));
    let engines = groups(rows.iter().copied().enumerate(), |(_, row)| &row.cell.engine);
    let topics = engines.into_iter().map(|mut own| {
        own.sort_by_key(|(_, row)| size(row));
        let decodes = !own.iter().all(|(_, row)| prefill::is_all_of(row));
        let lines = own.iter().map(|&(index, row)| {
            let mut figures = vec![parameters(row.cell.weights.parameters)];
            match source.notes.status(row) {
                Some(status) => figures.push(status),
                None => figures.extend(summary_figures(row, decodes, source.notes)),
            }
            (index, figures)
        });
        let titles = SUMMARY_COLUMNS.into_iter().skip(usize::from(!decodes));
        Topic {
            title: "Models",
            columns: numbers(&Vec::from_iter([PARAMETERS].into_iter().chain(titles))),
            lines: lines.collect(),
            legend: Vec::from_iter(medians::legend(&Vec::from_iter(own.iter().map(|it| it.1)))),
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
