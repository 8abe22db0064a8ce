//! The profile of this machine.

use std::env::consts::{ARCH, OS};
use std::fs;

use pocketbench_protocol::Bytes;
use pocketbench_results::{Connection, DeviceProfile};
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use crate::identity::{Salt, hash_parts};
use crate::platform::{self, ArmIds};
use crate::probe::CpuInfo;

pub(crate) fn profile(salt: &Salt) -> DeviceProfile {
    let system = System::new_with_specifics(
        RefreshKind::nothing()
            .with_cpu(CpuRefreshKind::nothing())
            .with_memory(MemoryRefreshKind::nothing().with_ram()),
    );
    let brand = system.cpus().iter().map(|cpu| cpu.brand().trim()).find(|brand| !brand.is_empty());
    let name = brand.map(str::to_owned).or_else(platform::cpu_name);
    let name = name.unwrap_or_else(|| format!("{ARCH} computer"));
    // Machines can share a home folder, and so a salt. Host names change too often to help.
    let machine = platform::machine_id().unwrap_or_default();
    DeviceProfile {
        id: salt.device_id(&format!("host {name} {}", machine.trim())),
        name,
        connection: Connection::Host,
        os: Some(System::long_os_version().unwrap_or_else(|| OS.into())),
        arch: Some(ARCH.into()),
        soc: None,
        cores: Some(u32::try_from(system.cpus().len()).unwrap_or(u32::MAX).max(1)),
        cpu_features: cpu_features(),
        memory_bytes: Some(system.total_memory()).filter(|&bytes| bytes > 0).map(Bytes),
        emulated: false,
    }
}

pub(crate) fn system_build() -> String {
    let parts =
        [System::long_os_version(), System::kernel_version()].map(Option::unwrap_or_default);
    hash_parts(parts.iter().map(String::as_bytes))
}

/// Only Linux counts the caches that it would give up. Elsewhere the figure would be far too low.
pub(crate) fn available_memory() -> Option<Bytes> {
    let memory = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let bytes = System::new_with_specifics(memory).available_memory();
    (cfg!(target_os = "linux") && bytes > 0).then_some(Bytes(bytes))
}

/// This CPU's vector features, as Linux spells them.
pub(crate) fn cpu_features() -> Vec<String> {
    if let Ok(text) = fs::read_to_string("/proc/cpuinfo") {
        return CpuInfo::parse(&text).features;
    }
    let features = platform::arm_ids().map_or_else(detected, ArmIds::features);
    features.into_iter().filter(|(_, has)| *has).map(|(name, _)| name.into()).collect()
}

#[cfg(target_arch = "aarch64")]
fn detected() -> Vec<(&'static str, bool)> {
    use std::arch::is_aarch64_feature_detected as has;
    vec![
        ("asimd", has!("neon")),
        ("asimdhp", has!("fp16")),
        ("asimddp", has!("dotprod")),
        ("asimdfhm", has!("fhm")),
        ("i8mm", has!("i8mm")),
        ("bf16", has!("bf16")),
    ]
}

#[cfg(target_arch = "x86_64")]
fn detected() -> Vec<(&'static str, bool)> {
    use std::arch::is_x86_feature_detected as has;
    vec![
        ("ssse3", has!("ssse3")),
        ("sse4_2", has!("sse4.2")),
        ("avx", has!("avx")),
        ("f16c", has!("f16c")),
        ("fma", has!("fma")),
        ("avx2", has!("avx2")),
        ("avx512f", has!("avx512f")),
    ]
}

#[cfg(not(any(target_arch = "aarch64", target_arch = "x86_64")))]
fn detected() -> Vec<(&'static str, bool)> {
    Vec::new()
}
