//! Reads the kernel's power supplies: the battery, its gauge and the chargers.

use pocketbench_results::Draw;

pub(super) const STATE_FILES: &str = "type scope present online status capacity temp";
pub(super) const GAUGE_FILES: &str = "current_now voltage_now";

/// Wider than any battery works in, and narrower than the values that stand for "no sensor".
const PLAUSIBLE_TENTHS: std::ops::Range<i32> = -299..1000;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Battery {
    pub plugged: Option<bool>,
    pub percent: Option<f64>,
    pub temp_c: Option<f64>,
    /// Android's, which goes with a current from `cmd battery`.
    pub voltage: Option<i64>,
}

/// From rows of [`STATE_FILES`], for a device that has no `dumpsys`.
pub(super) fn battery(rows: &[[&str; 8]]) -> Battery {
    let own = rows.iter().find(|row| is_own_battery(row[0], row[1], row[2], row[3]));
    let [.., status, capacity, temp] = own.copied().unwrap_or([""; 8]);
    let chargers = rows.iter().filter(|row| row[1] != "Battery" && row[2] != "Device");
    let online = chargers.filter_map(|row| row[4].parse::<u8>().ok()).map(|online| online > 0);
    let by_status = match status {
        "Discharging" => Some(false),
        "Charging" | "Full" | "Not charging" => Some(true),
        _ => None,
    };
    Battery {
        plugged: online.chain(by_status).reduce(|a, b| a || b),
        percent: capacity.parse::<u8>().ok().filter(|&percent| percent <= 100).map(f64::from),
        temp_c: temp.parse().ok().and_then(battery_celsius),
        voltage: None,
    }
}

/// Not a stylus's or a keyboard's, whose scope is `Device`, and not an empty bay.
pub(super) fn is_own_battery(folder: &str, kind: &str, scope: &str, present: &str) -> bool {
    let is_battery = kind == "Battery" || (kind.is_empty() && folder.ends_with("/battery"));
    is_battery && scope != "Device" && present != "0"
}

/// A battery with no sensor reads exactly 0.
pub(super) fn battery_celsius(tenths: i32) -> Option<f64> {
    (tenths != 0 && PLAUSIBLE_TENTHS.contains(&tenths)).then(|| f64::from(tenths) / 10.0)
}

pub(super) fn draw(current_now: &str, voltage_now: &str) -> Option<Draw> {
    let voltage = voltage_now.parse().ok().filter(|&voltage| voltage > 0)?;
    Some(Draw { current: current(current_now)?, voltage })
}

/// The ends of the range stand for "not supported".
pub(super) fn current(text: &str) -> Option<i64> {
    text.trim()
        .parse::<i32>()
        .ok()
        .filter(|&value| value != i32::MIN && value != i32::MAX)
        .map(i64::from)
}
