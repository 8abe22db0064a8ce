//! A page's devices, and their names.

use pocketbench_results::label::short_hash;
use pocketbench_results::{Connection, DeviceProfile, Summary, label};

use crate::page::grouping::groups;

/// Each device's heading and rows.
pub(crate) fn sections<'a>(rows: &[&'a Summary]) -> Vec<(String, Vec<&'a Summary>)> {
    let devices = groups(rows.iter().copied(), |&row| section_of(row));
    let firsts = Vec::from_iter(devices.iter().map(|rows| &rows[0].cell.device));
    firsts.iter().map(|device| told_apart(device, &firsts, heading)).zip(devices).collect()
}

pub(super) fn section_of(row: &Summary) -> (&str, String) {
    (&row.cell.device.id, heading(&row.cell.device))
}

/// Its name, with its id where another device has that name too.
pub(crate) fn told_apart(
    device: &DeviceProfile,
    all: &[&DeviceProfile],
    name: fn(&DeviceProfile) -> String,
) -> String {
    let own = name(device);
    let has_twin = all.iter().any(|other| other.id != device.id && name(other) == own);
    if has_twin { format!("{own}, device {}", short_hash(&device.id)) } else { own }
}

pub(crate) fn heading(device: &DeviceProfile) -> String {
    let DeviceProfile { name, os, cores, .. } = device;
    // Of an imported result, or a server elsewhere, there is only a name.
    let (Some(os), Some(cores)) = (os, cores) else { return name.clone() };
    let connection = match device.connection {
        Connection::Host => "host",
        Connection::Adb => "adb",
    };
    format!("{name} ({os}, {}, {connection})", label::counted(*cores, "core"))
}
