//! The tables' words for devices and rows, for charts to use.

use pocketbench_protocol::Row;

use super::marks::Marks;
use super::settings::Settings;
use super::{distinct, sections};

pub(crate) struct Device<'a> {
    pub heading: String,
    /// The settings that all its rows have.
    pub shared: Option<String>,
    pub rows: Vec<Labelled<'a>>,
}

pub(crate) struct Labelled<'a> {
    pub row: &'a Row,
    /// The title and value of each setting that varies on the device, in one order for all rows.
    pub settings: Vec<(String, String)>,
    pub marks: Vec<String>,
}

/// In the order that devices are met.
pub(crate) fn by_device<'a>(rows: &[&'a Row]) -> Vec<Device<'a>> {
    let marks = Marks::among(rows);
    let label = |(heading, own): (String, Vec<&'a Row>)| {
        let settings = Settings::of(&own, None);
        let titles = || settings.columns().into_iter().map(|column| column.title);
        let marked = own.iter().zip(marks.in_section(&own, |_| String::new())).enumerate();
        let rows = marked.map(|(index, (row, marks))| Labelled {
            row,
            settings: titles().zip(settings.values(index)).collect(),
            marks: distinct(marks.into_iter().map(|mark| mark.label)),
        });
        Device { heading, shared: settings.shared_line(), rows: rows.collect() }
    };
    sections(rows).into_iter().map(label).collect()
}
