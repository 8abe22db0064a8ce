//! Finds out what an adb device is, in one shell call.

mod cpuinfo;
mod getprop;

use anyhow::{Context, Result, ensure};
pub(crate) use cpuinfo::CpuInfo;
use getprop::Properties;
use pocketbench_results::{Connection, DeviceProfile};

use crate::identity::{Salt, hash_parts};
use crate::sections::{Sections, proc_size};
use crate::target::System;
use crate::vitals::parse_cpu_list;

macro_rules! script {
    ($more:literal) => {
        concat!(
            r#"section() { printf '\n@@ %s\n' "$1"; shift; "$@" 2>/dev/null; }
section getprop getprop
section kernel uname -rv
section os-release cat /etc/os-release
"#,
            $more,
            "section end true"
        )
    };
}

/// The part of [`SCRIPT`] that [`system_build`] reads.
pub(crate) const BUILD_SCRIPT: &str = script!("");

/// Needs only mksh and toybox. Whatever a device lacks or denies is an empty section.
pub(crate) const SCRIPT: &str = script!(
    "section machine uname -m
section cpuinfo cat /proc/cpuinfo
section present cat /sys/devices/system/cpu/present
section meminfo cat /proc/meminfo
section board cat /proc/device-tree/model
section features grep -h SETTINGS_CONFIG_BRAND_NAME /vendor/etc/floating_feature.xml /system/etc/floating_feature.xml
section machine-id cat /etc/machine-id
section boot-id cat /proc/sys/kernel/random/boot_id
"
);

/// What makers leave in place of a serial on every phone of a batch, and what adb shows for none.
const STOCK_SERIALS: [&str; 4] =
    ["0123456789ABCDEF", "1234567890ABCDEF", "0123456789", "(no serial number)"];

pub(crate) struct Facts {
    pub profile: DeviceProfile,
    pub system: System,
    pub system_build: String,
    pub boot_id: String,
    pub has_stock_serial: bool,
}

/// A hash of what an update changes, from the output of either script.
pub(crate) fn system_build(output: &str) -> Result<String> {
    let sections = Sections::parse(output);
    ensure!(sections.has("end"), "its answer was cut short: check the connection");
    let properties = Properties::parse(sections.text("getprop"));
    let texts = ["kernel", "os-release"].map(|name| sections.text(name).trim());
    Ok(hash_parts(properties.builds().chain(texts).map(str::as_bytes)))
}

/// Reads the output of [`SCRIPT`]. `serial` is adb's name for the device.
pub(crate) fn parse(output: &str, serial: &str, salt: &Salt) -> Result<Facts> {
    let (sections, system_build) = (Sections::parse(output), system_build(output)?);
    // The device tree ends its strings with a NUL.
    let text = |name| sections.text(name).trim_matches(|c: char| c.is_whitespace() || c == '\0');
    let section = |name| Some(text(name)).filter(|text| !text.is_empty());

    let properties = Properties::parse(text("getprop"));
    let cpu = CpuInfo::parse(text("cpuinfo"));
    // Phones take cores offline to save power, and those are missing from cpuinfo.
    let present = parse_cpu_list(text("present")).and_then(|cpus| cpus.len().try_into().ok());
    let cores = cpu.cores.max(present.unwrap_or(0));
    ensure!(cores > 0, "its shell can't read /proc/cpuinfo");
    let arch = properties.arch().or(section("machine").map(rust_arch));
    let arch = arch.context("its shell has no `uname`")?;

    let (system, plain_name, os) = match properties.api_level() {
        Some(api_level) => {
            let release = properties.get("ro.build.version.release");
            let os = release.map_or(format!("Android (API {api_level})"), |release| {
                format!("Android {release}")
            });
            let name = properties.name_for_id().unwrap_or_else(|| "Android device".into());
            (System::Android { api_level }, name, os)
        }
        None => {
            let what = section("board").or(cpu.model_name.as_deref()).unwrap_or(arch);
            (System::Linux, format!("Linux device ({what})"), linux_name(text("os-release")))
        }
    };
    // adb's serial for a wireless phone is an address, which changes. Emulators share `ro.serialno`.
    let emulated = properties.is_emulator();
    let own_serial = properties.get("ro.serialno").or(section("machine-id")).filter(|_| !emulated);
    let serial = own_serial.unwrap_or(serial);
    let has_stock_serial = STOCK_SERIALS.iter().any(|stock| stock.eq_ignore_ascii_case(serial));
    let profile = DeviceProfile {
        id: salt.device_id(&format!("{plain_name} {serial}")),
        name: properties.api_level().and(properties.name(text("features"))).unwrap_or(plain_name),
        connection: Connection::Adb,
        os: Some(os),
        arch: Some(arch.into()),
        soc: properties.soc().or(cpu.hardware),
        cores: Some(cores),
        cpu_features: cpu.features,
        memory_bytes: proc_size(text("meminfo"), "MemTotal"),
        emulated,
    };
    Ok(Facts { profile, system, system_build, boot_id: text("boot-id").into(), has_stock_serial })
}

fn rust_arch(machine: &str) -> &str {
    match machine {
        "arm64" => "aarch64",
        "i386" | "i586" | "i686" => "x86",
        _ if machine.starts_with("armv") => "arm",
        _ => machine,
    }
}

fn linux_name(os_release: &str) -> String {
    let value = os_release.lines().find_map(|line| line.trim().strip_prefix("PRETTY_NAME="));
    match value.map(|name| name.trim_matches(['"', '\''])).filter(|name| !name.is_empty()) {
        Some(name) => format!("Linux ({name})"),
        None => "Linux".into(),
    }
}

#[cfg(test)]
mod tests {
    use pocketbench_protocol::Bytes;
    use pocketbench_testkit::{damaged, seeded};
    use proptest::prelude::*;

    use super::*;
    use crate::target::Target;

    const KERNEL: &str = "\n@@ machine\naarch64\n\
        \n@@ cpuinfo\nprocessor : 0\nFeatures : asimd asimddp\n\n@@ present\n0-7\n\
        \n@@ meminfo\nMemTotal:  2048 kB\n\n@@ os-release\nPRETTY_NAME=\"Acme OS 3\"\n\
        \n@@ board\nAcme Board 5\0\n@@ end\n";

    fn android(abi: &str) -> String {
        format!(
            "\n@@ getprop\n[ro.build.version.sdk]: [34]\n[ro.build.version.release]: [14]\n\
             [ro.product.model]: [Slab]\n[ro.serialno]: [ZX9]\n[ro.product.cpu.abi]: [{abi}]\n{KERNEL}"
        )
    }

    fn read(output: &str) -> Result<Facts> {
        parse(output, "serial", &Salt::fixed())
    }

    #[test]
    fn a_phone_counts_its_offline_cores() {
        let Facts { profile, system, .. } =
            read(&android("arm64-v8a").replace('\n', "\r\n")).unwrap();
        assert_eq!((profile.name.as_str(), profile.os.as_deref()), ("Slab", Some("Android 14")));
        assert_eq!((profile.cores, profile.memory_bytes), (Some(8), Some(Bytes(2 << 20))));
        assert_eq!(Target::new(system, &profile).unwrap().triple(), "aarch64-linux-android");
    }

    #[test]
    fn a_list_of_more_cores_than_linux_can_have_is_not_believed() {
        assert_eq!(read(&KERNEL.replace("0-7", "0-4000000000")).unwrap().profile.cores, Some(1));
    }

    #[test]
    fn a_board_is_named_as_linux() {
        let Facts { profile, system, .. } = read(KERNEL).unwrap();
        assert_eq!(profile.name, "Linux device (Acme Board 5)");
        assert_eq!(profile.os.as_deref(), Some("Linux (Acme OS 3)"));
        assert_eq!(Target::new(system, &profile).unwrap().triple(), "aarch64-unknown-linux-gnu");
    }

    #[test]
    fn a_32_bit_system_on_a_64_bit_kernel_is_refused() {
        let Facts { profile, system, .. } = read(&android("armeabi-v7a")).unwrap();
        assert!(Target::new(system, &profile).unwrap_err().to_string().contains("only 32-bit"));
    }

    #[test]
    fn a_phone_keeps_its_id_over_usb_and_wireless() {
        let salt = Salt::fixed();
        let id = |serial| parse(&android("arm64-v8a"), serial, &salt).unwrap().profile.id;
        assert_eq!(id("ZX9"), id("phone.local:41234"));
    }

    #[test]
    fn a_security_patch_is_another_build_and_a_setting_is_not() {
        let with = |line: &str| {
            let output =
                android("arm64-v8a").replace("[ro.serialno]", &format!("{line}\n[ro.serialno]"));
            system_build(&output).unwrap()
        };
        assert_eq!(with("[sys.boot_completed]: [1]"), with(""));
        for key in ["build.version.security_patch", "build.fingerprint", "vendor.build.fingerprint"]
        {
            assert_ne!(
                with(&format!("[ro.{key}]: [1]")),
                with(&format!("[ro.{key}]: [2]")),
                "{key}"
            );
        }
    }

    #[test]
    fn an_answer_that_was_cut_short_is_refused() {
        assert!(read(&KERNEL.replace("@@ end\n", "")).is_err());
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_damaged_answer_is_refused_or_gives_a_possible_device(
            output in prop_oneof![damaged(KERNEL), damaged(&android("arm64-v8a"))],
        ) {
            if let Ok(Facts { profile, .. }) = parse(&output, "serial", &Salt::fixed()) {
                prop_assert!((1..=8192).contains(&profile.cores.unwrap()));
                prop_assert!(!profile.name.is_empty() && profile.arch.is_some_and(|arch| !arch.is_empty()));
            }
        }
    }
}
