//! A page's devices, and their names.

use std::collections::HashSet;

use pocketbench_results::label::short_hash;
use pocketbench_results::{Connection, DeviceProfile, Summary, label};

use super::grouping::kinds;
use crate::page::grouping::groups;

/// Each device's heading and rows.
pub(super) fn sections<'a>(rows: &[&'a Summary]) -> Vec<(String, Vec<&'a Summary>)> {
    let devices = groups(rows.iter().copied(), |&row| section_of(row));
    let firsts = Vec::from_iter(devices.iter().filter_map(|rows| rows.first().copied()));
    told_apart(&firsts, heading).into_iter().zip(devices).collect()
}

pub(super) fn section_of(row: &Summary) -> (&str, String) {
    (&row.cell.device.id, heading(&row.cell.device))
}

/// The name of each row's device, with its id where another device has that name too.
pub(super) fn told_apart(rows: &[&Summary], name: fn(&DeviceProfile) -> String) -> Vec<String> {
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

pub(super) fn heading(device: &DeviceProfile) -> String {
    let DeviceProfile { name, os, cores, .. } = device;
    // Of an imported result, or a server elsewhere, there is only a name.
    let (Some(os), Some(cores)) = (os, cores) else { return name.clone() };
    let connection = match device.connection {
        Connection::Host => "host",
        Connection::Adb => "adb",
    };
    format!("{name} ({os}, {}, {connection})", label::counted(*cores, "core"))
}

/// With its id, if it has a twin.
pub(crate) fn name(device: &DeviceProfile, all: &[&DeviceProfile]) -> String {
    let own = heading(device);
    if all.iter().any(|other| other.id != device.id && heading(other) == own) {
        return format!("{own}, device {}", short_hash(&device.id));
    }
    own
}
