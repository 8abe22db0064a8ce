//! What a report says, in unescaped text that belongs to no format.

mod bandwidth;
mod conditions;
mod cpu;
mod energy;
pub(crate) mod figures;
pub(crate) mod labels;
pub(crate) mod likeness;
mod marks;
mod media;
pub(crate) mod medians;
mod models;
mod notes;
pub(crate) mod outside;
mod phase;
mod placement;
mod precision;
pub(crate) mod prefill;
mod ranking;
mod resources;
mod section;
mod settings;
mod show;
mod sizes;
mod slowdown;
mod speculation;
mod tokens;
mod topic;
pub(crate) mod wording;

use std::collections::HashSet;
use std::hash::Hash;

use pocketbench_protocol::{Connection, DeviceProfile, Row};

pub(crate) use figures::bounds;
use likeness::{groups, kinds};
use marks::Marks;
pub(crate) use marks::incomplete;
pub(crate) use media::name as media_name;
pub(crate) use notes::status_word;
pub use show::Show;
pub(crate) use speculation::{drafter, has_random_weights};

use crate::parallel;

/// Enough of a hash to tell a report's devices or files apart.
const SHORT_HASH: usize = 8;

pub(crate) enum Block {
    Heading(String),
    /// Starts with our own words, so that no name decides what kind of line it is.
    Line(String),
    Table(Table),
    /// Each is one line.
    Notes(Vec<String>),
}

pub(crate) struct Table {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// Each row ends in its marks, which get a column only if there are any.
    fn with_marks(mut columns: Vec<Column>, mut rows: Vec<Vec<String>>) -> Self {
        if rows.iter().any(|row| row.last().is_some_and(|marks| !marks.is_empty())) {
            columns.push(Column::text("marks"));
        } else {
            rows.iter_mut().for_each(|row| row.truncate(columns.len()));
        }
        Self { columns, rows }
    }
}

#[derive(Clone)]
pub(crate) struct Column {
    pub title: String,
    pub numeric: bool,
}

impl Column {
    pub(crate) fn text(title: &str) -> Self {
        Self { title: title.into(), numeric: false }
    }

    pub(crate) fn number(title: &str) -> Self {
        Self { title: title.into(), numeric: true }
    }
}

/// One section for each device, in the order that devices are met, and then one that ranks them.
pub(crate) fn lay_out(summaries: &[&Row], show: Show) -> Vec<Block> {
    let marks = Marks::among(summaries);
    let has_sections = !matches!(show, Show::Devices | Show::Recommendation);
    let sections = if has_sections { sections(summaries) } else { Vec::new() };
    let of_device = |(heading, rows): &(String, Vec<&Row>)| {
        let heading = Block::Heading(heading.clone());
        Vec::from_iter([heading].into_iter().chain(section::lay_out(rows, &marks, show)))
    };
    let (sections, across) = parallel::map_beside(&sections, of_device, || {
        let several = likeness::differ(summaries.iter().copied(), |row| &row.cell.device.id);
        (show == Show::Devices || (show == Show::Report && several)).then(|| {
            let names = told_apart(summaries, |device| device.name.clone());
            section::across_devices(summaries, names, &marks, show == Show::Devices)
        })
    });
    sections.into_iter().chain(across).flatten().collect()
}

/// Each row's marks, as its device's tables have them.
pub(crate) fn mark_labels(rows: &[&Row]) -> Vec<String> {
    let marks = Marks::among(rows);
    let mut labels = Vec::new();
    for device in groups(rows.iter().copied().enumerate(), |&(_, row)| section_of(row)) {
        let (places, rows): (Vec<usize>, Vec<&Row>) = device.into_iter().unzip();
        let marks = marks.in_section(&rows, |_| String::new());
        labels.extend(places.into_iter().zip(marks.iter().map(marks::labels)));
    }
    labels.sort();
    labels.into_iter().map(|(_, labels)| labels).collect()
}

/// Each device's heading and rows.
fn sections<'a>(rows: &[&'a Row]) -> Vec<(String, Vec<&'a Row>)> {
    let devices = groups(rows.iter().copied(), |&row| section_of(row));
    let firsts = Vec::from_iter(devices.iter().filter_map(|rows| rows.first().copied()));
    told_apart(&firsts, heading).into_iter().zip(devices).collect()
}

fn section_of(row: &Row) -> (&str, String) {
    (&row.cell.device.id, heading(&row.cell.device))
}

/// The name of each row's device, with its id where another device has that name too.
fn told_apart(rows: &[&Row], name: fn(&DeviceProfile) -> String) -> Vec<String> {
    let devices = kinds(rows, |row| (&row.cell.device.id, name(&row.cell.device)));
    let mut seen = HashSet::new();
    let names = devices.iter().map(|row| name(&row.cell.device));
    let shared: HashSet<String> = names.filter(|name| !seen.insert(name.clone())).collect();
    let names = rows.iter().map(|row| match name(&row.cell.device) {
        name if shared.contains(&name) => {
            format!("{name}, device {}", short_hash(&row.cell.device.id))
        }
        name => name,
    });
    names.collect()
}

fn heading(device: &DeviceProfile) -> String {
    let DeviceProfile { name, os, cores, .. } = device;
    // Of an imported result, or a server elsewhere, there is only a name.
    if *cores == 0 && os.is_empty() {
        return name.clone();
    }
    let unit = if *cores == 1 { "core" } else { "cores" };
    let connection = match device.connection {
        Connection::Host => "host",
        Connection::Adb => "adb",
    };
    format!("{name} ({os}, {cores} {unit}, {connection})")
}

pub(crate) fn short_hash(hash: &str) -> String {
    hash.chars().take(SHORT_HASH).collect()
}

/// Each value once, in the order that they first come.
fn distinct<T: Hash + Eq + Clone>(values: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = HashSet::new();
    values.into_iter().filter(|value| seen.insert(value.clone())).collect()
}
