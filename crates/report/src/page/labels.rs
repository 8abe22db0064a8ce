//! The tables' words for devices and rows, for charts to use.

use pocketbench_protocol::Row;

use super::marks::Marks;
use super::settings::Settings;
use super::{distinct, heading, section, short_hash};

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
    let identity = |row: &Row| (row.cell.device.id.clone(), heading(&row.cell.device));
    let devices = distinct(rows.iter().map(|row| identity(row)));
    let label = |device: &(String, String)| {
        let (id, heading) = device;
        let twins = devices.iter().any(|other| other != device && other.1 == *heading);
        let suffix = if twins { format!(", device {}", short_hash(id)) } else { String::new() };
        let own: Vec<&Row> = rows.iter().copied().filter(|row| identity(row) == *device).collect();
        let settings = Settings::of(&own);
        let titles = || settings.columns().into_iter().map(|column| column.title);
        let marked = own.iter().zip(section::marks_of_each(&own, &marks)).enumerate();
        let rows = marked.map(|(index, (row, marks))| Labelled {
            row,
            settings: titles().zip(settings.values(index)).collect(),
            marks: distinct(marks.into_iter().map(|mark| mark.label)),
        });
        Device {
            heading: format!("{heading}{suffix}"),
            shared: settings.shared_line(),
            rows: rows.collect(),
        }
    };
    devices.iter().map(label).collect()
}
