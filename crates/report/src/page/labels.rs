//! The tables' words for devices and rows, for charts to use.

use itertools::Itertools;
use pocketbench_results::Summary;

use super::marks::Marks;
use super::settings::Settings;
use crate::page::devices::{section_of, sections};
use crate::page::grouping::groups;
use crate::page::mark;

pub(crate) struct DeviceRows<'a> {
    pub heading: String,
    /// The settings that all its rows have.
    pub shared: Option<String>,
    pub rows: Vec<Labelled<'a>>,
}

pub(crate) struct Labelled<'a> {
    pub row: &'a Summary,
    /// The title and value of each setting that varies on the device, in one order for all rows.
    pub settings: Vec<(String, String)>,
    pub marks: Vec<String>,
}

/// In the order that devices are met.
pub(crate) fn by_device<'a>(rows: &[&'a Summary]) -> Vec<DeviceRows<'a>> {
    let marks = Marks::among(rows);
    let label = |(heading, own): (String, Vec<&'a Summary>)| {
        let (shared, rows) = of(&own, &marks);
        DeviceRows { heading, shared, rows }
    };
    sections(rows).into_iter().map(label).collect()
}

/// The settings that all the rows have, and each with the rest.
pub(crate) fn of<'a>(rows: &[&'a Summary], marks: &Marks) -> (Option<String>, Vec<Labelled<'a>>) {
    let settings = Settings::of(rows, None);
    let titles = || settings.columns().into_iter().map(|column| column.title);
    let marked = rows.iter().zip(marks.in_section(rows, |_| String::new())).enumerate();
    let rows = marked.map(|(index, (row, marks))| Labelled {
        row,
        settings: titles().zip(settings.values(index)).collect(),
        marks: marks.into_iter().map(|mark| mark.label).unique().collect(),
    });
    (settings.shared_line(), rows.collect())
}

/// Each row's marks, as its device's tables have them.
pub(crate) fn mark_labels(rows: &[&Summary]) -> Vec<String> {
    let marks = Marks::among(rows);
    let mut labels = Vec::new();
    for device in groups(rows.iter().copied().enumerate(), |&(_, row)| section_of(row)) {
        let (places, rows): (Vec<usize>, Vec<&Summary>) = device.into_iter().unzip();
        let marks = marks.in_section(&rows, |_| String::new());
        labels.extend(places.into_iter().zip(marks.iter().map(mark::labels)));
    }
    labels.sort();
    labels.into_iter().map(|(_, labels)| labels).collect()
}
