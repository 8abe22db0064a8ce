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
    gpu_temp_c: Option<f64>,
    gpu_cap: Option<f64>,
    npu_temp_c: Option<f64>,
    npu_cap: Option<f64>,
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
        let vitals = inventory.map(|inventory| &inventory.vitals);
        let (heat, power) = vitals.map(|vitals| (vitals.heat, vitals.power)).unwrap_or_default();
        let clocks =
            vitals.map(|vitals| vitals.clocks.as_slice()).filter(|clocks| !clocks.is_empty());
        Self {
            serial: &listing.serial,
            selector: Some(listing.selector.as_str())
                .filter(|selector| *selector != listing.serial),
            state: listing.state,
            problem: listing.problem.as_deref(),
            id: profile.map(|profile| profile.id.as_str()),
            name: profile.map(|profile| profile.name.as_str()),
            connection: profile.map(|profile| profile.connection),
            os: profile.and_then(|profile| profile.os.as_deref()),
            api_level: inventory.and_then(|inventory| inventory.api_level),
            arch: profile.and_then(|profile| profile.arch.as_deref()),
            emulated: profile.map(|profile| profile.emulated),
            soc: profile.and_then(|profile| profile.soc.as_deref()),
            cores: profile.and_then(|profile| profile.cores),
            clusters: clocks.map(|clocks| {
                let clocks = clocks.iter();
                clocks
                    .map(|clock| Cluster {
                        cpus: &clock.cpus,
                        max_khz: clock.max_khz,
                        cap_khz: clock.cap_khz,
                    })
                    .collect()
            }),
            big_cores: clocks.and_then(big_cores),
            cpu_features: profile.map(|profile| profile.cpu_features.as_slice()),
            memory_bytes: profile.and_then(|profile| profile.memory_bytes),
            available_bytes: vitals.and_then(|vitals| vitals.available_bytes),
            page_bytes: inventory.and_then(|inventory| inventory.page_bytes),
            free_bytes: inventory.and_then(|inventory| inventory.free_bytes),
            libraries: inventory.map(|inventory| inventory.libraries.as_slice()),
            battery_percent: power.battery_percent,
            plugged: power.plugged,
            screen_on: power.screen_on,
            power_save: power.power_save,
            gauge: inventory.and_then(|inventory| inventory.gauge.as_ref().ok().copied()),
            battery_temp_c: heat.battery_temp_c,
            cpu_temp_c: heat.cpu_temp_c,
            skin_temp_c: heat.skin_temp_c,
            clock_cap: heat.clock_cap,
            thermal_status: heat.thermal_status,
            gpu_temp_c: vitals.and_then(|vitals| vitals.gpu.temp_c),
            gpu_cap: vitals.and_then(|vitals| vitals.gpu.cap),
            npu_temp_c: vitals.and_then(|vitals| vitals.npu.temp_c),
            npu_cap: vitals.and_then(|vitals| vitals.npu.cap),
        }
    }
}
