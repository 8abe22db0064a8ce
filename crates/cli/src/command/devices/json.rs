//! One object of `devices --json`. What is unknown is null, and never absent.

use pocketbench_device::{DeviceListing, DriverLibrary, Inventory, State, big_cores};
use pocketbench_protocol::Bytes;
use pocketbench_results::Connection;
use serde::Serialize;

#[derive(Serialize)]
pub(super) struct DeviceJson<'a> {
    serial: &'a str,
    selector: Option<&'a str>,
    state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    problem: Option<&'a str>,
    id: Option<&'a str>,
    name: Option<&'a str>,
    connection: Option<Connection>,
    os: Option<&'a str>,
    api_level: Option<u32>,
    arch: Option<&'a str>,
    emulated: Option<bool>,
    soc: Option<&'a str>,
    cores: Option<u32>,
    clusters: Option<Vec<Cluster<'a>>>,
    big_cores: Option<Vec<u32>>,
    cpu_features: Option<&'a [String]>,
    memory_bytes: Option<Bytes>,
    available_bytes: Option<Bytes>,
    page_bytes: Option<Bytes>,
    free_bytes: Option<Bytes>,
    libraries: Option<&'a [DriverLibrary]>,
    battery_percent: Option<f64>,
    plugged: Option<bool>,
    screen_on: Option<bool>,
    power_save: Option<bool>,
    gauge: Option<&'static str>,
    battery_temp_c: Option<f64>,
    cpu_temp_c: Option<f64>,
    skin_temp_c: Option<f64>,
    clock_cap: Option<f64>,
    thermal_status: Option<u8>,
}

#[derive(Serialize)]
struct Cluster<'a> {
    cpus: &'a [u32],
    max_khz: Option<u64>,
    cap_khz: Option<u64>,
}

impl<'a> DeviceJson<'a> {
    pub(super) fn new(listing: &'a DeviceListing, inventory: Option<&'a Inventory>) -> Self {
        let profile = listing.profile.as_ref();
        let vitals = inventory.map(|it| &it.vitals);
        let (heat, power) = vitals.map(|it| (it.heat, it.power)).unwrap_or_default();
        let clocks = vitals.map(|it| it.clocks.as_slice()).filter(|clocks| !clocks.is_empty());
        Self {
            serial: &listing.serial,
            selector: Some(listing.selector.as_str()).filter(|it| *it != listing.serial),
            state: listing.state,
            problem: listing.problem.as_deref(),
            id: profile.map(|it| it.id.as_str()),
            name: profile.map(|it| it.name.as_str()),
            connection: profile.map(|it| it.connection),
            os: profile.and_then(|it| it.os.as_deref()),
            api_level: inventory.and_then(|it| it.api_level),
            arch: profile.and_then(|it| it.arch.as_deref()),
            emulated: profile.map(|it| it.emulated),
            soc: profile.and_then(|it| it.soc.as_deref()),
            cores: profile.and_then(|it| it.cores),
            clusters: clocks.map(|clocks| {
                let clocks = clocks.iter();
                clocks
                    .map(|it| Cluster { cpus: &it.cpus, max_khz: it.max_khz, cap_khz: it.cap_khz })
                    .collect()
            }),
            big_cores: clocks.and_then(big_cores),
            cpu_features: profile.map(|it| it.cpu_features.as_slice()),
            memory_bytes: profile.and_then(|it| it.memory_bytes),
            available_bytes: vitals.and_then(|it| it.available_bytes),
            page_bytes: inventory.and_then(|it| it.page_bytes),
            free_bytes: inventory.and_then(|it| it.free_bytes),
            libraries: inventory.map(|it| it.libraries.as_slice()),
            battery_percent: power.battery_percent,
            plugged: power.plugged,
            screen_on: power.screen_on,
            power_save: power.power_save,
            gauge: inventory.and_then(|it| it.gauge.as_ref().ok().copied()),
            battery_temp_c: heat.battery_temp_c,
            cpu_temp_c: heat.cpu_temp_c,
            skin_temp_c: heat.skin_temp_c,
            clock_cap: heat.clock_cap,
            thermal_status: heat.thermal_status,
        }
    }
}
