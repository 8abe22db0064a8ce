//! A device in words.

use pocketbench_device::{AcceleratorHeat, Clock, Inventory, name_cpu_list};
use pocketbench_protocol::Bytes;
use pocketbench_results::{DeviceProfile, Heat, PowerState};

const STATUSES: [&str; 7] =
    ["none", "light", "moderate", "severe", "critical", "emergency", "shutdown"];

/// Rows of a label and its value. None holds the serial.
pub(crate) fn rows(profile: &DeviceProfile, inventory: Option<&Inventory>) -> Vec<Vec<String>> {
    let vitals = inventory.map(|inventory| inventory.vitals.clone()).unwrap_or_default();
    let clusters = vitals.clocks.iter().map(cluster).collect::<Vec<_>>().join(", ");
    let libraries = |npu: bool| {
        let found = inventory?.libraries.iter().filter(|library| library.npu == npu);
        let file = |path: &str| path.rsplit('/').next().unwrap_or(path).to_owned();
        let found = listed(
            found.map(|library| Some(format!("{} ({})", library.name, file(&library.path)))),
        );
        found.or_else(|| Some("none found".into()))
    };
    let system = [
        profile.os.clone(),
        inventory.and_then(|inventory| inventory.api_level).map(|level| format!("API {level}")),
        profile.arch.clone(),
        inventory
            .and_then(|inventory| inventory.page_bytes)
            .map(|page| format!("{} KB pages", page.0 / 1024)),
        profile.emulated.then(|| "emulated".into()),
    ];
    let memory = [
        profile.memory_bytes.map(size),
        vitals.available_bytes.map(|bytes| format!("{} available", size(bytes))),
    ];
    let rows = [
        ("model", Some(profile.name.clone())),
        ("SoC", profile.soc.clone()),
        ("system", listed(system)),
        ("cores", profile.cores.map(|cores| cores.to_string())),
        ("clusters", Some(clusters)),
        ("CPU features", Some(profile.cpu_features.join(" "))),
        ("RAM", listed(memory)),
        ("GPU libraries", libraries(false)),
        ("NPU libraries", libraries(true)),
        ("free space", inventory.and_then(|inventory| inventory.free_bytes).map(size)),
        ("battery", power(&vitals.power)),
        (
            "heat",
            listed([
                heat(&vitals.heat),
                accelerator("GPU", vitals.gpu),
                accelerator("NPU", vitals.npu),
            ]),
        ),
    ];
    let known = |value: Option<String>| value.filter(|text| !text.is_empty()).unwrap_or("-".into());
    rows.into_iter().map(|(label, value)| vec![label.into(), known(value)]).collect()
}

pub(crate) fn size(bytes: Bytes) -> String {
    match bytes.as_mib() {
        mib if mib < 1024.0 => format!("{mib:.0} MiB"),
        mib => format!("{:.1} GiB", mib / 1024.0),
    }
}

pub(crate) fn power(power: &PowerState) -> Option<String> {
    let either = |state: Option<bool>, yes: &str, no: &str| {
        state.map(|state| if state { yes } else { no }.to_owned())
    };
    listed([
        power.battery_percent.map(|percent| format!("{percent:.0}%")),
        either(power.plugged, "plugged in", "unplugged"),
        either(power.screen_on, "screen on", "screen off"),
        either(power.power_save, "power save on", "power save off"),
    ])
}

pub(crate) fn heat(heat: &Heat) -> Option<String> {
    let degrees =
        |what, celsius: Option<f64>| celsius.map(|celsius| format!("{what} {celsius:.1} °C"));
    let status = heat.thermal_status.and_then(|status| {
        Some(format!("thermal status {status} ({})", STATUSES.get(usize::from(status))?))
    });
    let cap = heat.clock_cap.filter(|&cap| cap < 1.0);
    listed([
        degrees("CPU", heat.cpu_temp_c),
        degrees("skin", heat.skin_temp_c),
        degrees("battery", heat.battery_temp_c),
        status,
        cap.map(|cap| format!("clocks capped at {:.0}%", (cap * 100.0).floor())),
    ])
}

pub(crate) fn accelerator(
    name: &str,
    AcceleratorHeat { temp_c, cap }: AcceleratorHeat,
) -> Option<String> {
    let cap = cap.filter(|&cap| cap < 1.0);
    listed([
        temp_c.map(|celsius| format!("{name} {celsius:.1} °C")),
        cap.map(|cap| format!("{name} capped at {:.0}%", (cap * 100.0).floor())),
    ])
}

/// Such as `4-6 at 2.80 GHz`.
fn cluster(clock: &Clock) -> String {
    let top = clock.max_khz.map(|khz| format!(" at {:.2} GHz", khz as f64 / 1e6));
    name_cpu_list(&clock.cpus) + &top.unwrap_or_default()
}

fn listed(parts: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    parts.into_iter().flatten().reduce(|list, part| format!("{list}, {part}"))
}
