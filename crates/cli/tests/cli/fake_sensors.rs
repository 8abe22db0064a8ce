//! Dresses virtual phones with sensors, a battery and Android's services.
//!
//! Each value is a one-line file in `/sensors` on the phone, named as in [`VALUES`]. A scripted
//! runner changes one with `echo 80000 >/sensors/cpu_temp`, and a script on the host does the same
//! under `$VIRTUAL_PHONE_ROOT`. Every call of `dumpsys` and `cmd` is logged in `/sensors/calls`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;

use crate::fixture::{Fixture, POCKETBENCH, checkout};

/// A cool phone at rest, on USB power.
const VALUES: [(&str, &str); 21] = [
    // The zones, in millidegrees.
    ("cpu_temp", "35000"),
    ("skin_temp", "30000"),
    ("gpu_temp", "41000"),
    // The thermal service, in degrees.
    ("hal_cpu_temp", "36.0"),
    ("hal_skin_temp", "31.0"),
    ("hal_ready", "true"),
    ("thermal_status", "0"),
    // In kHz, of core 0 and core 1. These are also their top clocks.
    ("little_cap", "1800000"),
    ("big_cap", "2800000"),
    // Also its top clock.
    ("gpu_cap", "600"),
    // The service for which `dumpsys` never returns.
    ("hung", "none"),
    ("plugged", "true"),
    ("level", "80"),
    // In tenths of a degree.
    ("battery_temp", "290"),
    // The current is the same in sysfs and from `cmd battery`. The voltage is sysfs's, in µV;
    // `dumpsys battery` gives a thousandth of it.
    ("current", "-250000"),
    ("voltage", "4000000"),
    ("wakefulness", "Awake"),
    ("power_save", "OFF"),
    // Whether `cmd battery get` knows `current_now`.
    ("cmd_gauge", "true"),
    // Whether `cmd power` knows `set-wakelock`, and how many are held.
    ("cmd_wake_lock", "true"),
    ("wake_locks", "0"),
];

pub const ZONES: &str = "sys/class/thermal";
pub const CPUFREQ: &str = "sys/devices/system/cpu/cpufreq";
pub const POWER_SUPPLY: &str = "sys/class/power_supply";

const PRELUDE: &str = r#"#!/bin/sh
echo "${0##*/} $*" >>/sensors/calls
load() { for name in "$@"; do read -r "$name" <"/sensors/$name"; done; }
"#;

const DUMPSYS: &str = r#"load hung
case $1 in
"$hung") sleep 987 ;;
battery)
    load plugged level voltage battery_temp
    echo "Current Battery Service state:
  AC powered: false
  USB powered: $plugged
  present: true
  level: $level
  scale: 100
  voltage: $((voltage / 1000))
  temperature: $battery_temp" ;;
thermalservice)
    load thermal_status hal_ready hal_cpu_temp hal_skin_temp
    echo "IsStatusOverride: false
Thermal Status: $thermal_status
Cached temperatures:
    Temperature{mValue=91.0, mType=0, mName=prime, mStatus=0}
HAL Ready: $hal_ready
Current temperatures from HAL:
    Temperature{mValue=$hal_cpu_temp, mType=0, mName=prime, mStatus=0}
    Temperature{mValue=$hal_skin_temp, mType=3, mName=case, mStatus=0}
Current cooling devices from HAL:" ;;
power)
    load wakefulness power_save
    echo "Power Manager State:
  mWakefulness=$wakefulness
  mWakefulnessChanging=false
Battery saving stats:
  Battery Saver is currently: $power_save" ;;
*) echo "Can't find service: $1" >&2 ;;
esac
"#;

const CMD: &str = r#"load cmd_gauge current cmd_wake_lock wake_locks
case "$cmd_wake_lock $*" in
"true power set-wakelock acquire PARTIAL_WAKE_LOCK") echo $((wake_locks + 1)) >/sensors/wake_locks; exit ;;
"true power set-wakelock release PARTIAL_WAKE_LOCK") echo $((wake_locks - 1)) >/sensors/wake_locks; exit ;;
esac
[ "$cmd_gauge $*" = "true battery get -f current_now" ] || { echo "Unknown get option"; exit 255; }
echo "$current"
"#;

/// The files that are copied onto each phone. It stays a Linux device, on which the host's runners
/// run, until [`FakeSensors::android`].
pub struct FakeSensors<'a> {
    fixture: &'a Fixture,
}

impl<'a> FakeSensors<'a> {
    pub fn new(fixture: &'a Fixture) -> Self {
        let sensors = Self { fixture };
        for (name, value) in VALUES {
            sensors.set(name, value);
        }
        sensors.set("properties", "[ro.soc.manufacturer]: [QTI]\n[ro.soc.model]: [SM0001]");
        sensors.program("getprop", "#!/bin/sh\ncat /sensors/properties\n");
        sensors.program("dumpsys", &format!("{PRELUDE}{DUMPSYS}"));
        sensors.program("cmd", &format!("{PRELUDE}{CMD}"));

        for (zone, (name, value)) in
            [("cpu-1-0-usr", "cpu_temp"), ("skin-therm", "skin_temp")].into_iter().enumerate()
        {
            sensors.file(&format!("{ZONES}/thermal_zone{zone}/type"), name);
            sensors.link(&format!("{ZONES}/thermal_zone{zone}/temp"), value);
        }
        sensors.file(&format!("{ZONES}/thermal_zone2/type"), "cpu-hw-trip-0");
        sensors.file(&format!("{ZONES}/thermal_zone2/temp"), "105000");
        sensors.file(&format!("{ZONES}/thermal_zone3/type"), "gpuss-0");
        sensors.link(&format!("{ZONES}/thermal_zone3/temp"), "gpu_temp");
        sensors.file("sys/class/kgsl/kgsl-3d0/gpu_available_frequencies", "600 300");
        sensors.link("sys/class/kgsl/kgsl-3d0/max_gpuclk", "gpu_cap");

        let clocks = VALUES.into_iter().filter(|(name, _)| name.ends_with("_cap")).take(2);
        for (core, (cap, top)) in clocks.enumerate() {
            sensors.file(&format!("{CPUFREQ}/policy{core}/related_cpus"), &core.to_string());
            sensors.file(&format!("{CPUFREQ}/policy{core}/cpuinfo_max_freq"), top);
            sensors.link(&format!("{CPUFREQ}/policy{core}/scaling_max_freq"), cap);
        }

        sensors.file(&format!("{POWER_SUPPLY}/battery/type"), "Battery");
        for (file, value) in [
            ("current_now", "current"),
            ("voltage_now", "voltage"),
            ("capacity", "level"),
            ("temp", "battery_temp"),
        ] {
            sensors.link(&format!("{POWER_SUPPLY}/battery/{file}"), value);
        }
        sensors
    }

    /// The value that the phones start with.
    pub fn set(&self, name: &str, value: &str) -> &Self {
        self.file(&format!("sensors/{name}"), value)
    }

    pub fn android(&self, api_level: u32, abi: &str) -> &Self {
        let properties = format!(
            "[ro.build.version.sdk]: [{api_level}]\n[ro.product.cpu.abi]: [{abi}]\n\
             [ro.product.manufacturer]: [Acme]\n[ro.product.model]: [Slab 9]\n\
             [ro.soc.manufacturer]: [QTI]\n[ro.soc.model]: [SM0001]"
        );
        self.set("properties", &properties)
    }

    /// Takes a file or a folder, such as [`ZONES`], away. To a script that is the same as a denial.
    pub fn without(&self, path: &str) -> &Self {
        let path = self.path(path);
        fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path)).unwrap();
        self
    }

    /// Any file, by its path from the phone's root.
    pub fn file(&self, path: &str, line: &str) -> &Self {
        fs::write(self.path(path), format!("{line}\n")).unwrap();
        self
    }

    /// A program in `/system/bin`, in place of toybox's if it has one of that name.
    pub fn program(&self, name: &str, script: &str) -> &Self {
        let path = format!("system/bin/{name}");
        self.file(&path, script);
        fs::set_permissions(self.path(&path), fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    /// A shell script, with `phones` attached and dressed, and pocketbench as `$PB`.
    pub fn attach(&self, phones: u32, script: &str) -> Command {
        let dress = "for phone in ${VIRTUAL_PHONE_ROOT:+\"${VIRTUAL_PHONE_ROOT%0}\"[0-9]}; do \
                     cp -RP --remove-destination sensors/. \"$phone\"; done";
        let mut command = self.fixture.command(checkout().join("scripts/virtual-phone.sh"));
        command.env("VIRTUAL_PHONES", phones.to_string()).env("PB", POCKETBENCH);
        command.args(["sh", "-ec", &format!("{dress}\n{script}")]);
        command
    }

    fn link(&self, path: &str, value: &str) {
        symlink(format!("/sensors/{value}"), self.path(path)).unwrap();
    }

    fn path(&self, path: &str) -> PathBuf {
        let path = self.fixture.path("sensors").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }
}
