//! What a report says, in unescaped text that belongs to no format.

mod conditions;
mod energy;
mod figures;
mod marks;
mod media;
mod medians;
mod notes;
mod placement;
mod precision;
mod prefill;
mod resources;
mod section;
mod settings;
mod slowdown;
mod speculation;
mod tokens;
mod topic;
pub(crate) mod wording;

use pocketbench_protocol::{Connection, DeviceProfile, Row};

use marks::Marks;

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

#[derive(Clone)]
pub(crate) struct Column {
    pub title: String,
    pub numeric: bool,
}

impl Column {
    pub(crate) fn text(title: &str) -> Self {
        Self { title: title.into(), numeric: false }
    }

    fn number(title: &str) -> Self {
        Self { title: title.into(), numeric: true }
    }
}

/// Which tables a page has.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Show {
    Summary,
    Cases,
    Prefill,
    Latency,
    Position,
    Slowdown,
    Speculation,
    Media,
    #[default]
    All,
}

/// One section for each device, in the order that devices are met.
pub(crate) fn lay_out(summaries: &[&Row], show: Show) -> Vec<Block> {
    let marks = Marks::among(summaries);
    let identity = |row: &Row| (row.cell.device.id.clone(), heading(&row.cell.device));
    let devices = distinct(summaries.iter().map(|row| identity(row)));
    let mut blocks = Vec::new();
    for device in &devices {
        let (id, heading) = device;
        let twins = devices.iter().any(|other| other != device && other.1 == *heading);
        let suffix = if twins { format!(", device {}", short_hash(id)) } else { String::new() };
        blocks.push(Block::Heading(format!("{heading}{suffix}")));
        let rows: Vec<&Row> =
            summaries.iter().copied().filter(|row| identity(row) == *device).collect();
        blocks.extend(section::lay_out(&rows, &marks, show));
    }
    blocks
}

fn heading(device: &DeviceProfile) -> String {
    let DeviceProfile { name, os, cores, .. } = device;
    let unit = if *cores == 1 { "core" } else { "cores" };
    let connection = match device.connection {
        Connection::Host => "host",
        Connection::Adb => "adb",
    };
    format!("{name} ({os}, {cores} {unit}, {connection})")
}

fn short_hash(hash: &str) -> String {
    hash.chars().take(SHORT_HASH).collect()
}

/// Each value once, in the order that they first come.
fn distinct<T: PartialEq>(values: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut found = Vec::new();
    for value in values {
        if !found.contains(&value) {
            found.push(value);
        }
    }
    found
}
