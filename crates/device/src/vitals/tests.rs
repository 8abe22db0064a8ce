use pocketbench_testkit::{damaged, seeded};
use proptest::prelude::*;

use super::thermal_service::ThermalService;
use super::zones::Zones;
use super::*;

/// The CPU's and the skin's temperature, from lines of `folder name temp`.
fn zone_temperatures(listing: &str) -> (Option<f64>, Option<f64>) {
    let rows: Vec<[&str; 3]> = listing
        .lines()
        .filter_map(|line| line.trim_start().splitn(3, ' ').collect::<Vec<_>>().try_into().ok())
        .collect();
    let chosen = Zones::choose(&rows, true);
    let hottest = |folders: &[String]| {
        let kept = rows.iter().filter(|row| folders.iter().any(|folder| folder == row[0]));
        zones::hottest(&kept.map(|row| [row[0], row[2]]).collect::<Vec<_>>())
    };
    (hottest(&chosen.cpu), hottest(&chosen.skin))
}

#[test]
fn zones_are_chosen_by_name_and_sentinels_and_limits_are_dropped() {
    let noise = "a soc 97\nb vbat 4100\nc cpu-hw-trip-0 105000\nd ocp_cpu1 69000\ne cpu-9 -274000\n\
                 f gpuss-0 88000\ng cpu-8 \nh msm-skin-therm-usr 27000\ni modem-skin-usr 50000\n";
    assert_eq!(zone_temperatures(noise), (None, None));
    for name in ["cpu-1-0-usr", "cpuss-0", "BIG", "MID", "mtktscpu", "cpu_big1", "cpu-thermal"] {
        for temp in ["41000", "41"] {
            let listing = format!("{noise}y {name} {temp}\nz VIRTUAL-SKIN 30500\nx LITTLE 39000");
            assert_eq!(zone_temperatures(&listing), (Some(41.0), Some(30.5)), "{name}");
        }
    }
    assert_eq!(
        zone_temperatures(include_str!("../../tests/dumps/thermal-zones.txt")),
        (Some(36.4), None)
    );
}

/// What a full reading gives of these zones, if `more` is in the survey and in the reading too.
fn with_zones(zones: &[(&str, u32)], more: &str) -> Vitals {
    let rows = zones.iter().map(|(name, temp)| format!("/{name}\t{name}\t{temp}\n"));
    let sensors = Sensors::from_survey(&format!("\n@@ zones\n{}{more}", rows.collect::<String>()));
    let script = sensors.script(Depth::Full);
    let answer = |line: &str| {
        let section = line
            .strip_prefix("echo; echo '")
            .map(|name| format!("\n{}\n", name.trim_end_matches('\'')));
        let zone = zones.iter().find(|(name, _)| line == format!("pb_row /{name} temp"));
        section.or(zone.map(|(name, temp)| format!("/{name}\t{temp}\n")))
    };
    sensors.parse(&(script.lines().filter_map(answer).collect::<String>() + more))
}

#[test]
fn a_makers_own_skin_comes_first_and_a_board_sensor_last() {
    let service = format!("\n@@ thermalservice\n{SERVICE}");
    let skin = |zones: &[(&str, u32)], more| with_zones(zones, more).heat.skin_temp_c;
    let shells = [("shell_frame", 35_000), ("shell_front", 36_000), ("shell_back", 0), ("skin", 9)];
    assert_eq!(skin(&shells, &service), Some(36.0));
    for name in ["tz_shell", "back_temp", "vtskin-max", "skin-msm-therm-usr"] {
        assert_eq!(skin(&[(name, 33_000), ("xo-therm", 40_000)], &service), Some(33.0), "{name}");
    }
    for name in ["skin_therm", "quiet_therm", "xo-therm-adc", "sys-therm-0", "mtktsAP"] {
        let zones = [(name, 33_000), ("charger_skin_therm", 45_000)];
        assert_eq!((skin(&zones, &service), skin(&zones, "")), (Some(31.0), Some(33.0)), "{name}");
    }
}

#[test]
fn accelerators_heat_comes_from_their_zones_or_else_from_the_service() {
    let heat = |zones: &[(&str, u32)], more| {
        let Vitals { gpu, npu, .. } = with_zones(zones, more);
        (gpu.temp_c, npu.temp_c)
    };
    for (gpu, npu) in [("gpuss-0", "nspss-1"), ("gpu1", "nsphvx-0"), ("G3D", "TPU")] {
        let zones = [(gpu, 51_000), (npu, 52_000), ("ocp_gpu", 99_000), ("soft_ocp_tpu", 99_000)];
        assert_eq!(heat(&zones, ""), (Some(51.0), Some(52.0)), "{gpu}");
    }
    let service = SERVICE.replace("mType=8", "mType=1").replace("mType=3", "mType=9");
    assert_eq!(heat(&[], &format!("\n@@ thermalservice\n{service}")), (Some(99.0), Some(31.0)));
}

#[test]
fn a_gpus_cap_comes_from_its_clocks_or_else_like_an_npus_from_its_coolers() {
    let coolers = "\n@@ coolers\n/c0\tcpufreq-cpu4\t9\t9\n/c1\tgpu\t0\t9\n/c2\tcdsp\t0\t3\n";
    let caps = |survey: &str, gpu: &str| {
        let sensors = Sensors::from_survey(survey);
        let vitals = sensors.parse(&format!("\n@@ gpu cap\n{gpu}\n\n@@ npu cap\n/c2\t1\t3\n"));
        (
            sensors.script(Depth::Full).contains("pb_row /c1 cur_state"),
            vitals.gpu.cap,
            vitals.npu.cap,
        )
    };
    let clocks = "/g\t600\t800 600 300";
    let both = format!("\n@@ gpu 0\n/denied\t\t\n\n@@ gpu 1\n{clocks}\n{coolers}");
    assert_eq!(caps(&both, clocks), (false, Some(0.75), Some(0.75)));
    assert_eq!(caps(coolers, "/c1\t5\t9"), (true, Some(0.5), Some(0.75)));
}

#[test]
fn a_service_that_hangs_is_named_once_and_left_out() {
    let (mut sensors, hang) = (Sensors::from_survey(HAS_DUMPSYS), "\n@@ dumpsys battery\n");
    assert!(sensors.note_hangs(hang).concat().starts_with("`dumpsys battery` hangs"));
    assert!(sensors.note_hangs(hang).is_empty());
    let script = sensors.script(Depth::Full);
    assert!(!script.contains("dumpsys battery") && script.contains("dumpsys power"), "{script}");
}

const SERVICE: &str = "IsStatusOverride: false\nThermal Status: 2\nCached temperatures:\n\
    \tTemperature{mValue=90.0, mType=0, mName=big, mStatus=0}\nHAL Ready: true\n\
    Current temperatures from HAL:\n\
    \tTemperature{mValue=44.100002, mType=0, mName=big, mStatus=0}\n\
    \tTemperature{mValue=NaN, mType=0, mName=off, mStatus=0}\n\
    \tTemperature{mValue=99.0, mType=8, mName=soc, mStatus=0}\n\
    \tTemperature{mValue=31.0, mType=3, mName=case, mStatus=0}\n\
    Temperature static thresholds from HAL:\n\
    \tTemperature{mValue=95.0, mType=0, mName=big, mStatus=0}\n";

#[test]
fn the_thermal_service_is_read_from_its_current_block_alone() {
    let read = |text: &str| {
        let service = ThermalService::parse(text);
        (service.status, service.cpu_temp_c, service.skin_temp_c)
    };
    assert_eq!(read(&SERVICE.replace('\n', "\r\n")), (Some(2), Some(44.1), Some(31.0)));
    assert_eq!(read(&SERVICE.replace("Ready: true", "Ready: false")).0, None);
    assert_eq!(read(&SERVICE.replace("Override: false", "Override: true")).0, None);
    let samsung = SERVICE.replace("mType=0", "mType=1").replace("mType=8", "mType=4");
    assert_eq!(
        read(&format!("Sdhms connected: yes\n{samsung}")),
        (Some(2), Some(44.1), Some(99.0))
    );

    for (dump, cpu, skin) in [
        (include_str!("../../tests/dumps/thermalservice-types-from-1.txt"), 32.5, 29.4),
        (include_str!("../../tests/dumps/thermalservice-current-limits.txt"), 41.0, 30.512),
    ] {
        assert_eq!(read(dump), (Some(0), Some(cpu), Some(skin)));
    }
}

const BATTERY: &str = "Current OPLUS Battery Service state:\n  level: 1\n  Charger voltage : 5000\n\n\
    Current Battery Service state:\n  AC powered: false\n  Dock powered: true\n\
    \x20 Max charging voltage: 9\n The last voltage value sent: 7\n  status: 4\n  present: true\n\
    \x20 level: 40\n  scale: 50\n  voltage: 3900\n  temperature: 305\n\n[Log]\nUSB powered: true\n";

#[test]
fn the_battery_is_read_from_whole_keys_of_the_standard_block() {
    let read = |text: &str| {
        let battery = android::battery(text);
        (battery.plugged, battery.percent, battery.temp_c, battery.voltage)
    };
    assert_eq!(read(BATTERY), (Some(true), Some(80.0), Some(30.5), Some(3900)));
    assert_eq!(read(&BATTERY.replace("Dock powered: true", "")).0, Some(false));
    let faked = BATTERY.replace("  AC", "  (UPDATES STOPPED -- use 'reset' to restart)\n  AC");
    assert_eq!(read(&faked), (None, None, None, None));
    let absent = BATTERY.replace("present: true", "present: false");
    assert_eq!(read(&absent), (Some(true), None, None, None));

    let dump = include_str!("../../tests/dumps/battery-with-logs.txt");
    assert_eq!(read(dump), (Some(false), Some(61.0), Some(31.8), Some(3987)));
}

#[test]
fn screen_and_power_save_are_read_under_their_old_and_new_keys() {
    let read = |text| (android::screen_on(text), android::power_save(text));
    let new = "  mWakefulness=Dozing\n  Battery Saver is currently: ON\n  mSettingBatterySaverEnabled=false";
    assert_eq!(read(new), (Some(false), Some(true)));
    assert_eq!(
        read("  mWakefulness=Awake\n  mLowPowerModeEnabled=false"),
        (Some(true), Some(false))
    );
    assert_eq!(read(""), (None, None));

    let saver = |full, adaptive, currently| {
        let text = format!(
            "  full={full}\n  adaptive={adaptive}\nBattery Saver is currently: {currently}"
        );
        android::power_save(&text)
    };
    assert_eq!(saver("false", "true (advertise=false)", "ADAPTIVE"), Some(true));
    assert_eq!(saver("true", "false", "ON"), Some(true));
    assert_eq!(saver("false", "false", "ON"), Some(false));
    assert_eq!(
        read("Battery Saver is currently: ADAPTIVE\nmSettingBatterySaverEnabled=false").1,
        Some(true)
    );
}

#[test]
fn big_cores_are_all_but_the_slowest_unless_none_is_slow() {
    let big = |clusters: &[(&str, u64)]| {
        let clock = |(cpus, mhz): &(&str, u64)| Clock {
            cpus: parse_cpu_list(cpus).unwrap(),
            max_khz: Some(mhz * 1000).filter(|&khz| khz > 0),
            cap_khz: None,
        };
        big_cores(&clusters.iter().map(clock).collect::<Vec<_>>())
    };
    assert_eq!(big(&[("0-2", 2016), ("3-6", 2803), ("7", 3187)]), parse_cpu_list("3-7"));
    assert_eq!(big(&[("0-5", 1800), ("6-7", 2000)]), parse_cpu_list("6-7"));
    assert_eq!(big(&[("0-5", 3532), ("6-7", 4320)]), parse_cpu_list("0-7"));
    assert_eq!(big(&[("0-1", 1500), ("2-3", 1500)]), parse_cpu_list("0-3"));
    assert_eq!(big(&[("0-3", 1800), ("4", 0)]), None);
    assert_eq!(big(&[]), None);
}

#[test]
fn cpu_lists_are_sorted_distinct_and_bounded() {
    assert_eq!(parse_cpu_list("7,0-2, 1\n"), Some(vec![0, 1, 2, 7]));
    assert_eq!(parse_cpu_list("4 5 6 \n"), Some(vec![4, 5, 6]));
    for bad in ["", " ", "1,,2", "3-1", "-1", "0-4000000000", "0-8191 0-8191", "big"] {
        assert_eq!(parse_cpu_list(bad), None, "{bad}");
    }
}

const SURVEY: &str = "\n@@ zones\n/z0\tcpu-1-0-usr\t41000\n/z1\tskin\t30\n\
    \n@@ policies\n/policy0\t0-3\t2000\t1500\n\n@@ supplies\n/b\tBattery\t\t1\t-900\t4100\n";

const SYSFS: &str = "\n@@ gauge\n/b\t-900\t4100\n\n@@ cpu\n/z0\t41000\n\n@@ skin\n/z1\t30\n\
    \n@@ policies\n/policy0\t0-3\t2000\t1500\n\n@@ meminfo\nMemAvailable: 2048 kB\n\
    \n@@ supplies\n/b\tBattery\t\t1\t\tDischarging\t80\t305\n";

const HAS_DUMPSYS: &str = "\n@@ dumpsys\ndumpsys\n\n@@ current\n5\n";

fn services() -> String {
    format!(
        "\n@@ current\n-412\n\n@@ thermalservice\n{SERVICE}\n@@ battery\n{BATTERY}\
         \n@@ power\nmWakefulness=Awake\nBattery Saver is currently: OFF\n"
    )
}

fn is_possible(Vitals { heat, power, clocks, draw, .. }: &Vitals) -> bool {
    [heat.cpu_temp_c, heat.skin_temp_c].iter().flatten().all(|&temp| temp > 0.0 && temp < 125.0)
        && heat.battery_temp_c.is_none_or(|temp| temp.abs() < 100.0)
        && heat.clock_cap.is_none_or(|cap| cap > 0.0 && cap <= 1.0)
        && heat.thermal_status.is_none_or(|status| status <= 6)
        && power.battery_percent.is_none_or(|percent| (0.0..=100.0).contains(&percent))
        && clocks.iter().all(|clock| (1..=8192).contains(&clock.cpus.len()))
        && draw.is_none_or(|draw| draw.voltage >= 0 && i32::try_from(draw.current).is_ok())
}

#[test]
fn a_whole_reading_comes_from_sysfs_or_from_the_services() {
    let read = |survey, output: &str| {
        let Vitals { heat, power, draw, .. } = Sensors::from_survey(survey).parse(output);
        let draw = draw.map(|draw| (draw.current, draw.voltage));
        (heat.cpu_temp_c, heat.battery_temp_c, power.battery_percent, draw)
    };
    assert_eq!(read(SURVEY, SYSFS), (Some(41.0), Some(30.5), Some(80.0), Some((-900, 4100))));
    let expected = (Some(44.1), Some(30.5), Some(80.0), Some((-412, 3900)));
    assert_eq!(read(HAS_DUMPSYS, &services()), expected);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_set_of_cores_is_read_back(cpus in prop::collection::btree_set(0u32..300, 1..20), comma: bool) {
        let words: Vec<_> = cpus.iter().rev().map(u32::to_string).collect();
        let list = words.join(if comma { "," } else { " " });
        prop_assert_eq!(parse_cpu_list(&list), Some(cpus.into_iter().collect()));
    }

    #[test]
    fn no_output_gives_an_impossible_reading(
        output in "(\n@@ (zones|cpu|policies|supplies|current|gauge)(\n(cpu|/policy4|Battery)(\t(cpu|-?[0-9]{0,11}|é)){1,7}){0,4}){0,6}",
    ) {
        prop_assert!(is_possible(&Sensors::from_survey(&output).parse(&output)));
    }

    #[test]
    fn damaged_sysfs_gives_no_impossible_reading(survey in damaged(SURVEY), output in damaged(SYSFS)) {
        let sensors = Sensors::from_survey(&survey);
        prop_assert!(!sensors.script(Depth::Full).contains('\0'));
        prop_assert!(is_possible(&sensors.parse(&output)));
    }

    #[test]
    fn damaged_dumps_give_no_impossible_reading(output in damaged(&services())) {
        prop_assert!(is_possible(&Sensors::from_survey(HAS_DUMPSYS).parse(&output)));
    }

    #[test]
    fn a_damaged_cpu_list_is_refused_or_sorted_and_bounded(list in damaged("0-3,6 7\n")) {
        if let Some(cpus) = parse_cpu_list(&list) {
            prop_assert!(cpus.is_sorted_by(|a, b| a < b) && cpus.last().is_some_and(|&cpu| cpu < 8192));
        }
    }
}
