//! The scripts, fed to real shells.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use pocketbench_results::Draw;

use super::*;

/// Android's shell is installed for the virtual phone, which needs Linux.
const SHELLS: &[&str] = if cfg!(target_os = "linux") { &["sh", "mksh"] } else { &["sh"] };

/// With no PATH, only builtins and the stand-ins for Android's programs can run.
const STAND_INS: &str = "PATH=/none
dumpsys() { read -r stolen; echo 'Thermal Status: 1'; echo 'Current temperatures from HAL:'
echo 'Temperature{mValue=77.0, mType=0, mName=big}'
echo 'Current Battery Service state:'; echo '  voltage: 3800'; }
cmd() { echo -412; }
timeout() { shift 3; \"$@\"; }\n";

const fn quick(thermal_service: bool, gauge: bool) -> Depth {
    Depth::Quick { thermal_service, gauge, accelerators: true }
}

fn read(shell: &str, sensors: &Sensors, depth: Depth) -> Vitals {
    let mut command = Command::new(shell);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let input = format!("{STAND_INS}{}echo still here\n", sensors.script(depth));
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    sensors.parse(String::from_utf8(output.stdout).unwrap().strip_suffix("still here\n").unwrap())
}

#[test]
fn a_quick_reading_needs_no_program_and_survives_any_file_or_name() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().join("it's a \"zoné\" $(exit)");
    fs::create_dir_all(folder.join("failing/temp")).unwrap();
    for (file, text) in [
        ("temp", "52500"),
        ("related_cpus", "4 5\n"),
        ("cpuinfo_max_freq", "2000\n"),
        ("scaling_max_freq", "1500\n"),
        ("current_now", "-9000\n"),
        ("voltage_now", "4100000\n"),
    ] {
        fs::write(folder.join(file), text).unwrap();
    }
    let name = folder.display();
    let sensors = Sensors::from_survey(&format!(
        "\n@@ zones\n{name}/gone\tBIG\t1\n{name}\tMID\t1\n{name}/failing\tskin\t1\n\
         \n@@ policies\n{name}\t4 5\t2000\t2000\n\n@@ supplies\n{name}\tBattery\t\t1\t0\t4\n\
         \n@@ dumpsys\ndumpsys\n\n@@ current\n5\n"
    ));
    assert_eq!((sensors.has_cpu_zones(), sensors.gauge()), (true, Ok("sysfs")));
    for shell in SHELLS {
        let Vitals { heat, draw, clocks, .. } = read(shell, &sensors, quick(false, true));
        assert_eq!(heat, Heat { cpu_temp_c: Some(52.5), clock_cap: Some(0.75), ..Heat::default() });
        assert_eq!(draw, Some(Draw { current: -9000, voltage: 4_100_000 }));
        assert_eq!(clocks[0].cpus, [4, 5]);

        let Vitals { heat, draw, .. } = read(shell, &sensors, quick(true, false));
        assert_eq!((heat.cpu_temp_c, heat.thermal_status, draw), (Some(52.5), Some(1), None));
    }
}

#[test]
fn without_sysfs_only_a_full_reading_has_the_voltage() {
    let sensors = Sensors::from_survey("\n@@ dumpsys\ndumpsys\n\n@@ current\n5\n");
    assert_eq!((sensors.has_cpu_zones(), sensors.gauge()), (false, Ok("cmd battery")));
    for shell in SHELLS {
        for (depth, cpu_temp_c, voltage) in [
            (quick(false, true), None, 0),
            (quick(true, true), Some(77.0), 0),
            (Depth::Full, Some(77.0), 3800),
        ] {
            let Vitals { heat, draw, .. } = read(shell, &sensors, depth);
            assert_eq!(
                (heat.cpu_temp_c, draw),
                (cpu_temp_c, Some(Draw { current: -412, voltage }))
            );
        }
    }
}

#[test]
fn a_gauge_that_gives_no_number_or_has_no_battery_is_none() {
    let gauge = |rest| Sensors::from_survey(&format!("\n@@ dumpsys\ndumpsys\n{rest}")).gauge();
    assert!(gauge("\n@@ current\nUnknown get option: -f\n").unwrap_err().contains("denied"));
    assert!(gauge("\n@@ current\n-2147483648\n").is_err());
    let absent =
        "\n@@ battery\nCurrent Battery Service state:\n  present: false\n\n@@ current\n0\n";
    assert!(gauge(absent).unwrap_err().contains("no battery"));
}

#[test]
fn cores_that_share_a_policy_are_one_cluster_and_an_offline_one_is_kept() {
    let cores = [
        ["/cpu10/cpufreq", "", "", ""],
        ["/cpu2/cpufreq", "2 3", "900", "900"],
        ["/cpu3/cpufreq", "2 3", "900", "900"],
    ];
    let unlisted = [["/policy*", "", "", ""]];
    assert_eq!(clocks::policies(&unlisted, &cores), ["/cpu10/cpufreq", "/cpu2/cpufreq"]);
    let read = clocks::read(&cores);
    assert_eq!(read.iter().map(|clock| &clock.cpus[..]).collect::<Vec<_>>(), [&[2, 3][..], &[10]]);
    assert_eq!((clocks::lowest_cap(&read), big_cores(&read)), (Some(1.0), None));
}
