//! Finds once what a device lets us read, and then reads only that.

use pocketbench_results::{Draw, Heat, PowerState};

use super::accelerators::{self, CapSource};
use super::services::{self, Services};
use super::thermal_service::ThermalService;
use super::zones::{self, Zones};
use super::{AcceleratorHeat, Vitals, android, clocks, supply};
use crate::sections::{Sections, proc_size};

/// Defines `pb_row FOLDER FILE...`, which prints the folder and each file's first line, with tabs
/// between. It uses builtins alone, as a fork would take CPU time from the case being timed.
const ROW_FUNCTION: &str = "pb_row() { pb_folder=$1; pb_line=$1; shift; for pb_file in \"$@\"; do \
    pb_value=; read -r pb_value <\"$pb_folder/$pb_file\"; pb_line=\"$pb_line\t$pb_value\"; done; \
    echo \"$pb_line\"; }";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Depth {
    /// Everything. For between cases, as `dumpsys` keeps Android's system server busy.
    Full,
    /// Zones and clocks, by shell builtins alone, for while a case is timed. The thermal service
    /// costs a process, and so does a gauge that is not in sysfs.
    Quick { thermal_service: bool, gauge: bool, accelerators: bool },
}

#[derive(Clone, Debug)]
pub(crate) struct Sensors {
    zones: Zones,
    policies: Vec<String>,
    /// The GPU's and the NPU's.
    caps: [CapSource; 2],
    supplies: Vec<String>,
    has_dumpsys: bool,
    services: Services,
    gauge: Result<Gauge, &'static str>,
}

#[derive(Clone, Debug)]
enum Gauge {
    Sysfs(String),
    Command,
}

impl Sensors {
    /// It reads each file, as SELinux denies files that `test -r` passes. `battery` is named as
    /// well as matched, so that it comes first, and is found where its folder can't be listed.
    pub(crate) fn survey_script() -> String {
        let [thermal, battery, current] = [services::THERMAL, services::BATTERY, services::CURRENT]
            .map(|service| Services::default().ask(service));
        let accelerators = accelerators::survey_lines();
        enclose(&format!(
            r#"{accelerators}echo; echo '@@ zones'
for pb_each in /sys/class/thermal/thermal_zone*; do pb_row "$pb_each" type temp; done
echo; echo '@@ policies'
for pb_each in /sys/devices/system/cpu/cpufreq/policy*; do
pb_row "$pb_each" related_cpus cpuinfo_max_freq scaling_max_freq; done
echo; echo '@@ cores'
for pb_each in /sys/devices/system/cpu/cpu[0-9]*/cpufreq; do
pb_row "$pb_each" related_cpus cpuinfo_max_freq scaling_max_freq; done
echo; echo '@@ supplies'
for pb_each in /sys/class/power_supply/battery /sys/class/power_supply/*; do
pb_row "$pb_each" type scope present current_now voltage_now; done
echo; echo '@@ dumpsys'; command -v dumpsys
echo; echo '@@ thermalservice'; {thermal}
echo; echo '@@ battery'; {battery}
echo; echo '@@ current'; {current}
"#,
        ))
    }

    pub(crate) fn from_survey(output: &str) -> Self {
        let sections = Sections::parse(output);
        let has_dumpsys = !sections.text("dumpsys").trim().is_empty();
        let supplies = sections.rows::<6>("supplies");
        let in_sysfs = supplies.iter().find(|[folder, kind, scope, present, current, voltage]| {
            supply::is_own_battery(folder, kind, scope, present)
                && supply::draw(current, voltage).is_some()
        });
        let gauge = match in_sysfs {
            _ if android::has_no_battery(sections.text("battery")) => {
                Err("the device has no battery")
            }
            Some([folder, ..]) => Ok(Gauge::Sysfs((*folder).into())),
            None if supply::current(sections.text("current")).is_some() => Ok(Gauge::Command),
            None if has_dumpsys => Err("the battery's current is denied or absent in sysfs, and \
                                        `cmd battery get -f current_now` does not give it"),
            None => Err("no battery in /sys/class/power_supply gives its current and voltage"),
        };
        let service = ThermalService::parse(sections.text("thermalservice"));
        Self {
            zones: Zones::choose(&sections.rows("zones"), service.skin_temp_c.is_some()),
            caps: CapSource::choose(&sections),
            services: Services::default(),
            policies: clocks::policies(&sections.rows("policies"), &sections.rows("cores")),
            supplies: supplies.iter().map(|[folder, ..]| (*folder).into()).collect(),
            has_dumpsys,
            gauge,
        }
    }

    /// Leaves out for a while the services that hung in the `output` of either script. Returns a
    /// warning for each that had not hung before.
    pub(crate) fn note_hangs(&mut self, output: &str) -> Vec<String> {
        self.services.note(&Sections::parse(output))
    }

    /// If not, the CPU's temperature comes from the thermal service.
    pub(crate) fn has_cpu_zones(&self) -> bool {
        !self.zones.cpu.is_empty()
    }

    /// Where the battery's current is read, or why it can't be.
    pub(crate) fn gauge(&self) -> Result<&'static str, String> {
        match &self.gauge {
            Ok(Gauge::Sysfs(_)) => Ok("sysfs"),
            Ok(Gauge::Command) => Ok("cmd battery"),
            Err(reason) => Err((*reason).into()),
        }
    }

    pub(crate) fn script(&self, depth: Depth) -> String {
        let (thermal_service, gauge, accelerators) = match depth {
            Depth::Full => (true, true, true),
            Depth::Quick { thermal_service, gauge, accelerators } => {
                (thermal_service, gauge, accelerators)
            }
        };
        let ask = |service| self.services.ask(service);
        let rows = |folders: &[String], files| -> String {
            folders.iter().map(|folder| row_command(folder, files)).collect()
        };
        let mut sections = Vec::new();
        // The gauge goes first, before the rest of this script adds to the draw.
        match &self.gauge {
            Ok(Gauge::Sysfs(folder)) if gauge => {
                sections.push(("gauge", row_command(folder, supply::GAUGE_FILES)));
            }
            Ok(Gauge::Command) if gauge => {
                sections.push(("current", ask(services::CURRENT)));
            }
            _ => {}
        }
        sections.push(("cpu", rows(&self.zones.cpu, "temp")));
        sections.push(("skin", rows(&self.zones.skin, "temp")));
        sections.push(("policies", rows(&self.policies, clocks::POLICY_FILES)));
        if accelerators {
            let [gpu, npu] = self.caps.each_ref().map(|cap| rows(&cap.folders, cap.files));
            sections.extend([("gpu", rows(&self.zones.gpu, "temp")), ("gpu cap", gpu)]);
            sections.extend([("npu", rows(&self.zones.npu, "temp")), ("npu cap", npu)]);
        }
        if thermal_service && self.has_dumpsys {
            sections.push(("thermalservice", ask(services::THERMAL)));
        }
        if depth == Depth::Full {
            sections.push(("meminfo", "grep MemAvailable /proc/meminfo".into()));
            if self.has_dumpsys {
                sections.push(("battery", ask(services::BATTERY)));
                sections.push((
                    "power",
                    format!("{} | {}", ask(services::POWER), android::POWER_FILTER),
                ));
            } else {
                sections.push(("supplies", rows(&self.supplies, supply::STATE_FILES)));
            }
        }
        let section =
            |(name, commands): &(_, String)| format!("echo; echo '@@ {name}'\n{commands}\n");
        enclose(&sections.iter().map(section).collect::<String>())
    }

    /// Reads the output of [`Self::script`]. A temperature whose source was not read or failed is
    /// `None`, and is never taken from another source: readings must be comparable.
    pub(crate) fn parse(&self, output: &str) -> Vitals {
        let sections = Sections::parse(output);
        let service = ThermalService::parse(sections.text("thermalservice"));
        let clocks = clocks::read(&sections.rows("policies"));
        let battery = if self.has_dumpsys {
            android::battery(sections.text("battery"))
        } else {
            supply::battery(&sections.rows("supplies"))
        };
        let temperature = |section, folders: &[String], from_service| {
            if folders.is_empty() { from_service } else { zones::hottest(&sections.rows(section)) }
        };
        let from_command = supply::current(sections.text("current"))
            .map(|current| Draw { current, voltage: battery.voltage.unwrap_or(0) });
        let from_sysfs = |[_, current, voltage]: [&str; 3]| supply::draw(current, voltage);
        Vitals {
            heat: Heat {
                cpu_temp_c: temperature("cpu", &self.zones.cpu, service.cpu_temp_c),
                skin_temp_c: temperature("skin", &self.zones.skin, service.skin_temp_c),
                battery_temp_c: battery.temp_c,
                clock_cap: clocks::lowest_cap(&clocks),
                thermal_status: service.status,
                ..Heat::default()
            },
            gpu: AcceleratorHeat {
                temp_c: temperature("gpu", &self.zones.gpu, service.gpu_temp_c),
                cap: self.caps[0].read(&sections.rows("gpu cap")),
            },
            npu: AcceleratorHeat {
                temp_c: temperature("npu", &self.zones.npu, service.npu_temp_c),
                cap: self.caps[1].read(&sections.rows("npu cap")),
            },
            power: PowerState {
                plugged: battery.plugged,
                screen_on: android::screen_on(sections.text("power")),
                power_save: android::power_save(sections.text("power")),
                battery_percent: battery.percent,
            },
            clocks,
            available_bytes: proc_size(sections.text("meminfo"), "MemAvailable"),
            draw: sections.rows("gauge").into_iter().find_map(from_sysfs).or(from_command),
        }
    }
}

/// A whole script, from lines that may call `pb_row`.
fn enclose(lines: &str) -> String {
    format!("{ROW_FUNCTION}\n{{\n{lines}echo\n}} </dev/null 2>/dev/null 3>&1\n")
}

/// A line of script that prints a row; empty for a name that no shell can take.
fn row_command(folder: &str, files: &str) -> String {
    shlex::try_quote(folder).map(|word| format!("pb_row {word} {files}\n")).unwrap_or_default()
}
