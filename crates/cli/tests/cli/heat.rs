//! Cooling down before a case, and throttling during it, on a phone whose sensors are scripted.

use assert_cmd::assert::OutputAssertExt;
use serde_json::{Value, json};

use crate::fake_sensors::{CPUFREQ, FakeSensors, ZONES};
use crate::fixture::{Fixture, stderr, stdout};
use crate::scripted::{add, run};

/// Lets the run wait for a second, and then writes the phone's idle value back.
fn run_and_cool(value: &str, file: &str) -> String {
    format!(
        "{} 2>log & run=$!
         until grep -q cooling log; do kill -0 $run; sleep 0.05; done
         sleep 1; echo {value} >\"$VIRTUAL_PHONE_ROOT/sensors/{file}\"
         wait $run; cp \"$VIRTUAL_PHONE_ROOT/sensors/starts\" .",
        run("--rounds 1")
    )
}

fn field(samples: &[Value], pointer: &str) -> Value {
    samples.iter().map(|sample| sample.pointer(pointer).cloned().unwrap_or_default()).collect()
}

#[test]
fn a_throttled_sample_is_kept_marked_and_run_again_once_the_phone_has_cooled() {
    let fixture = Fixture::new();
    // Android's status stays 0, and the cap is lifted before the case ends.
    add(
        &fixture,
        "cat /sensors/cpu_temp >>/sensors/starts
         if [ $n = 1 ]; then
             echo 80000 >/sensors/cpu_temp; echo 1400000 >/sensors/big_cap
             sleep 3; echo 2800000 >/sensors/big_cap
             tokens=1000000,3000000,5000000,7000000
         fi",
    );
    let script = run_and_cool("38000", "cpu_temp");
    let table = stdout(&FakeSensors::new(&fixture).attach(1, &script).assert().success());

    assert_eq!(fixture.read("starts"), "35000\n38000\n");
    let samples = fixture.records("sample");
    assert_eq!(field(&samples, "/conditions/throttled"), json!([true, false]));
    assert_eq!(field(&samples, "/conditions/hot_start"), json!([false, false]));
    assert_eq!(field(&samples, "/repeat"), json!([null, 1]));
    assert_eq!(samples[0]["conditions"]["waited_ns"], 0);
    assert!(samples[1]["conditions"]["waited_ns"].as_u64().unwrap() >= 1_000_000_000);
    let during = samples[0]["conditions"]["heat"].as_array().unwrap();
    assert!(
        during.iter().any(|reading| reading["clock_cap"] == 0.5 && reading["cpu_temp_c"] == 80.0)
    );

    let summary = fixture.summary_of("toy");
    assert_eq!(summary["decode_tps"], 1000.0);
    assert_eq!(summary["conditions"]["replaced"], 1);
    assert!(!table.contains("throttled:"), "{table}");
}

#[test]
fn heat_alone_delays_the_next_case_and_is_read_from_android_where_zones_are_denied() {
    let fixture = Fixture::new();
    add(&fixture, "cat /sensors/hal_cpu_temp >>/sensors/starts; echo 80.0 >/sensors/hal_cpu_temp");
    let script = run_and_cool("37.0", "hal_cpu_temp").replace("--rounds 1", "--rounds 2");
    FakeSensors::new(&fixture).without(ZONES).attach(1, &script).assert().success();

    assert_eq!(fixture.read("starts"), "36.0\n37.0\n");
    let samples = fixture.records("sample");
    assert_eq!(field(&samples, "/conditions/throttled"), json!([false, false]));
    assert!(samples[1]["conditions"]["waited_ns"].as_u64().unwrap() >= 1_000_000_000);
}

#[test]
fn a_phone_that_stays_throttled_is_waited_for_and_repeated_only_so_far() {
    let fixture = Fixture::new();
    add(&fixture, "echo 80000 >/sensors/cpu_temp; echo 1400000 >/sensors/big_cap");
    let ran =
        FakeSensors::new(&fixture).attach(1, &run("--rounds 1 --cooldown 1")).assert().success();

    let samples = fixture.records("sample");
    assert_eq!(field(&samples, "/conditions/throttled"), json!([true, true, true]));
    assert_eq!(field(&samples, "/conditions/hot_start"), json!([false, true, true]));
    let table = stdout(&ran);
    assert!(table.contains("throttled:") && table.contains("hot start:"), "{table}");
    assert!(stderr(&ran).contains("cooling (CPU 80 °C"), "{}", stderr(&ran));
}

#[test]
fn androids_status_marks_a_sample_where_clocks_are_denied() {
    let fixture = Fixture::new();
    add(&fixture, "echo 2 >/sensors/thermal_status");
    let script = run("--rounds 1 --cooldown 0 --throttle-repeats 0");
    FakeSensors::new(&fixture).without(CPUFREQ).attach(1, &script).assert().success();
    assert_eq!(field(&fixture.records("sample"), "/conditions/throttled"), json!([true]));
}

#[test]
fn charging_screen_and_power_save_are_recorded_on_both_sides_of_a_case() {
    let fixture = Fixture::new();
    add(&fixture, "echo Asleep >/sensors/wakefulness; echo ON >/sensors/power_save");
    let table =
        stdout(&FakeSensors::new(&fixture).attach(1, &run("--rounds 1")).assert().success());

    let state = |screen_on, power_save| json!({ "plugged": true, "screen_on": screen_on, "power_save": power_save, "battery_percent": 80.0 });
    let conditions = &fixture.records("sample")[0]["conditions"];
    assert_eq!(
        (&conditions["before"], &conditions["after"]),
        (&state(true, false), &state(false, true))
    );
    assert!(table.contains("power save:"), "{table}");
}
