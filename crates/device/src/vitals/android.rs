//! Reads `dumpsys battery` and `dumpsys power`.

use super::supply::{Battery, battery_celsius};

/// For `dumpsys power`, which runs to hundreds of kilobytes.
pub(super) const POWER_FILTER: &str = "grep -E '^ *(mWakefulness=|full=|adaptive=|Battery Saver is \
    currently:|mSettingBatterySaverEnabled=|mLowPowerModeEnabled=)'";

pub(super) fn has_no_battery(dump: &str) -> bool {
    value(&fields(dump), "present") == Some("false")
}

pub(super) fn battery(dump: &str) -> Battery {
    // After `dumpsys battery unplug` or `set`, every value is made up or frozen.
    if dump.contains("(UPDATES STOPPED") {
        return Battery::default();
    }
    if has_no_battery(dump) {
        return Battery { plugged: Some(true), ..Battery::default() };
    }
    let fields = fields(dump);
    let number = |key| value(&fields, key)?.parse::<i32>().ok();
    // The status would not do: a full phone on a charger is "not charging".
    let sources = fields.iter().filter(|(key, _)| key.ends_with(" powered"));
    let scale = f64::from(number("scale").unwrap_or(100));
    let percent = number("level").map(|level| f64::from(level) * 100.0 / scale);
    Battery {
        plugged: sources.filter_map(|(_, on)| on.parse::<bool>().ok()).reduce(|a, b| a || b),
        percent: percent.filter(|percent| (0.0..=100.0).contains(percent)),
        temp_c: number("temperature").and_then(battery_celsius),
        voltage: number("voltage").filter(|&voltage| voltage > 0).map(i64::from),
    }
}

/// The standard block's keys and values. Vendors put blocks of their own before it and logs after.
fn fields(dump: &str) -> Vec<(&str, &str)> {
    let lines = dump.lines().map(str::trim);
    let block = lines.skip_while(|line| !line.starts_with("Current Battery Service state")).skip(1);
    let block = block.take_while(|line| !line.starts_with('['));
    block.filter_map(|line| line.split_once(':')).map(|(key, value)| (key, value.trim())).collect()
}

fn value<'a>(fields: &[(&str, &'a str)], key: &str) -> Option<&'a str> {
    fields.iter().find(|(name, _)| *name == key).map(|(_, value)| *value)
}

pub(super) fn screen_on(power: &str) -> Option<bool> {
    match after(power, "mWakefulness=")? {
        "Awake" | "Dreaming" => Some(true),
        "Asleep" | "Dozing" => Some(false),
        _ => None,
    }
}

/// The full or the adaptive saver. The line that says what it is `currently` comes second, as Android 11
/// has it ON whenever the phone charges. Last is the setting, under its present or its old name.
pub(super) fn power_save(power: &str) -> Option<bool> {
    let is_on = |key| after(power, key)?.split(' ').next()?.parse::<bool>().ok();
    if let Some((full, adaptive)) = is_on("full=").zip(is_on("adaptive=")) {
        return Some(full || adaptive);
    }
    match after(power, "Battery Saver is currently:") {
        Some("ON" | "ADAPTIVE") => Some(true),
        Some("OFF") => Some(false),
        _ => ["mSettingBatterySaverEnabled=", "mLowPowerModeEnabled="].into_iter().find_map(is_on),
    }
}

fn after<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.trim().strip_prefix(key)).map(str::trim)
}
