//! Judges a device's space, power, heat and sensors.

use anyhow::Result;
use pocketbench_device::Inventory;
use pocketbench_protocol::Bytes;
use pocketbench_results::{Heat, PowerState};

use super::findings::{Findings, Level};
use crate::command::devices::sheet;

/// The default model alone takes nearly this much.
const LEAST_SPACE: Bytes = Bytes(100 << 20);
/// A model of 1.5 billion parameters, as a GGUF and again as ONNX.
const AMPLE_SPACE: Bytes = Bytes(2 << 30);
/// Around here phones offer power save, and some limit their clocks unasked.
const LOW_BATTERY_PERCENT: f64 = 20.0;
/// Well above what a phone at rest reads, even on a charger.
const HOT_CPU_C: f64 = 60.0;
const HOT_BATTERY_C: f64 = 40.0;

pub(super) fn check(inventory: &Inventory, findings: &mut Findings) -> Result<()> {
    let (level, text) = space(inventory.free_bytes);
    findings.add(level, "free space", text)?;
    power(&inventory.vitals.power, findings)?;
    heat(&inventory.vitals.heat, findings)?;
    for (name, seen) in [("GPU", inventory.vitals.gpu), ("NPU", inventory.vitals.npu)] {
        if let Some(state) =
            sheet::accelerator(name, seen).filter(|_| seen.temp_c >= Some(HOT_CPU_C))
        {
            findings.add(
                Level::Warning,
                "heat",
                format_args!("{state}; close what is using it"),
            )?;
        }
    }
    sensors(inventory, findings)
}

fn space(free: Option<Bytes>) -> (Level, String) {
    const FIX: &str = "free some, or remove earlier pushes with `pocketbench clean`";
    let Some(free) = free else {
        return (Level::Warning, "unknown: a full disk will show only when a push fails".into());
    };
    let size = sheet::size(free);
    if free < LEAST_SPACE {
        (Level::Fault, format!("{size} is too little for a model: {FIX}"))
    } else if free < AMPLE_SPACE {
        (Level::Warning, format!("{size} holds only small models: {FIX}"))
    } else {
        (Level::Ok, size)
    }
}

fn power(power: &PowerState, findings: &mut Findings) -> Result<()> {
    let Some(state) = sheet::power(power) else { return Ok(()) };
    if power.battery_percent.is_some_and(|percent| percent < LOW_BATTERY_PERCENT) {
        let text = format!("{state}; a low battery can slow the CPU: charge it first");
        findings.add(Level::Warning, "battery", text)?;
    } else {
        findings.add(Level::Ok, "battery", state)?;
    }
    if power.power_save == Some(true) {
        findings.add(Level::Warning, "power save", "it slows the CPU: turn off Battery Saver")?;
    }
    Ok(())
}

fn heat(heat: &Heat, findings: &mut Findings) -> Result<()> {
    let Some(state) = sheet::heat(heat) else { return Ok(()) };
    let hot = heat.cpu_temp_c.is_some_and(|celsius| celsius >= HOT_CPU_C)
        || heat.battery_temp_c.is_some_and(|celsius| celsius >= HOT_BATTERY_C)
        || heat.thermal_status.is_some_and(|status| status > 0);
    let advice = if hot {
        "it is hot: let it rest, out of its case and with the screen off"
    } else if heat.clock_cap.is_some_and(|cap| cap < 1.0) {
        "it will run below its best: let it rest, and look for a vendor's performance mode"
    } else {
        return findings.add(Level::Ok, "heat", state);
    };
    findings.add(Level::Warning, "heat", format_args!("{state}; {advice}"))
}

fn sensors(inventory: &Inventory, findings: &mut Findings) -> Result<()> {
    let Heat { cpu_temp_c, clock_cap, thermal_status, .. } = inventory.vitals.heat;
    let source = if inventory.has_cpu_zones { "thermal zones" } else { "the thermal service" };
    let mut sensors = vec![
        cpu_temp_c.map(|_| format!("CPU temperature from {source}")).ok_or(
            "no CPU temperature, so a run can't tell when the CPU has cooled: \
             leave time between runs"
                .to_owned(),
        ),
        clock_cap.map(|_| "clock caps".into()).ok_or(
            "cpufreq can't be read, so capped clocks go unseen and `--cpus big` is unknown: \
             give --cpus a list"
                .into(),
        ),
        match (&inventory.gauge, inventory.vitals.power.plugged) {
            (Err(reason), _) => Err(format!("energy can't be measured: {reason}")),
            (Ok(_), None) => Err("energy can't be measured, as it is unknown whether the device \
                                  is plugged in: run `adb shell dumpsys battery reset`"
                .into()),
            (Ok(source), Some(false)) => Ok(format!("battery gauge from {source}")),
            (Ok(source), Some(true)) => {
                Ok(format!("battery gauge from {source} (for energy, unplug and use wireless adb)"))
            }
        },
    ];
    if inventory.api_level.is_some() || thermal_status.is_some() {
        sensors.push(
            thermal_status.map(|_| "thermal status".into()).ok_or(
                "no thermal status, so only capped clocks show throttling: \
             if it was overridden, run `adb shell cmd thermalservice reset`"
                    .into(),
            ),
        );
    }
    let readable: Vec<_> = sensors.iter().flatten().map(String::as_str).collect();
    if !readable.is_empty() {
        findings.add(Level::Ok, "sensors", readable.join(", "))?;
    }
    let mut lost = sensors.iter().filter_map(|sensor| sensor.as_ref().err());
    lost.try_for_each(|loss| findings.add(Level::Warning, "sensors", loss))
}
