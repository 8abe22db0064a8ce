//! What a phone does before and during a case, on a phone whose sensors are scripted.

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
fn a_case_is_not_repeated_on_a_phone_that_stays_throttled() {
    let fixture = Fixture::new();
    add(&fixture, "echo 80000 >/sensors/cpu_temp; echo 1400000 >/sensors/big_cap; sleep 1.2");
    let ran =
        FakeSensors::new(&fixture).attach(1, &run("--rounds 2 --cooldown 1")).assert().success();

    let samples = fixture.records("sample");
    assert_eq!(field(&samples, "/conditions/throttled"), json!([true, true]));
    assert_eq!(field(&samples, "/conditions/hot_start"), json!([false, true]));
    let (table, said) = (stdout(&ran), stderr(&ran));
    assert!(table.contains("throttled:") && table.contains("hot start:"), "{table}");
    assert!(
        said.contains("cooling (CPU 1 capped at 50%, waiting for 100%, 1 s at most)"),
        "{said}"
    );
}

#[test]
fn all_the_waits_of_a_run_share_one_budget() {
    let fixture = Fixture::new();
    add(&fixture, "echo 80000 >/sensors/cpu_temp");
    let script = run("--rounds 3 --cooldown-budget 1s");
    let said = stderr(&FakeSensors::new(&fixture).attach(1, &script).assert().success());
    let samples = fixture.records("sample");
    assert_eq!(field(&samples, "/conditions/hot_start"), json!([false, true, true]));
    assert_eq!(samples[2]["conditions"]["waited_ns"], 0);
    assert_eq!(said.matches("raise --cooldown-budget").count(), 1, "{said}");
}

#[test]
fn a_standing_cap_is_waited_for_once_and_then_only_marked() {
    let fixture = Fixture::new();
    add(&fixture, "");
    let sensors = FakeSensors::new(&fixture);
    let script = run("--rounds 2 --cooldown 1");
    let table = stdout(&sensors.set("big_cap", "1400000").attach(1, &script).assert().success());
    let samples = fixture.records("sample");
    assert_eq!(field(&samples, "/conditions/idle/clock_cap"), json!([0.5, 0.5]));
    assert_eq!(samples[1]["conditions"]["waited_ns"], 0);
    assert!(
        table.contains("capped:") && !table.contains("throttled:") && !table.contains("hot start:")
    );
}

#[test]
fn a_cap_on_cores_that_are_not_in_use_counts_for_nothing() {
    let fixture = Fixture::new();
    add(&fixture, "echo 900000 >/sensors/little_cap; sleep 1.2");
    FakeSensors::new(&fixture).attach(1, &run("--rounds 2")).assert().success();
    let seen = &fixture.summary_of("toy")["conditions"];
    assert_eq!(
        json!([seen["throttled"], seen["waited_s"], seen["lowest_clock_cap"]]),
        json!([0, 0.0, 1.0])
    );
}

#[test]
fn a_gpus_heat_and_cap_count_only_for_its_own_rows() {
    let fixture = Fixture::new();
    add(&fixture, "echo 300 >/sensors/gpu_cap; sleep 1.2");
    let toy =
        fixture.read("runners/pocketbench-toy").replace(r#"["cpu"]"#, r#"["cpu","gpu"]"#).replace(
            r#"echo '{"type":"loaded","load_ns":5,"placement":{"backend":"cpu"}}'"#,
            r#"case $job in *'"gpu"'*) on=gpu ;; *) on=cpu ;; esac
        echo '{"type":"loaded","load_ns":5,"placement":{"backend":"'$on'"}}'"#,
        );
    fixture.add_runner("toy", &toy);
    let script = run("--rounds 1 --backend cpu,gpu --cooldown 0");
    let sensors = FakeSensors::new(&fixture);
    sensors.set("skin_temp", "36000").attach(1, &script).assert().success();
    let rows = fixture.records("summary");
    let seen = |backend: &str| {
        let seen = &rows.iter().find(|row| row["backend"] == backend).unwrap()["conditions"];
        json!([seen["throttled"], seen["peak_accelerator_temp_c"], seen["lowest_accelerator_cap"]])
    };
    assert_eq!([seen("cpu"), seen("gpu")], [json!([0, null, null]), json!([1, 41.0, 0.5])]);
}

#[test]
fn each_case_follows_straight_on_short_untimed_prefills() {
    let fixture = Fixture::new();
    add(&fixture, "");
    let script = format!("{}; cp \"$VIRTUAL_PHONE_ROOT/sensors/jobs\" .", run("--rounds 1"));
    FakeSensors::new(&fixture).attach(1, &script).assert().success();
    let jobs = fixture.read("jobs");
    let lengths =
        jobs.lines().map(|job| serde_json::from_str::<Value>(job).unwrap()["gen_tokens"].clone());
    assert_eq!(lengths.collect::<Value>(), json!([4, 1, 1, 1, 1, 1, 1, 1, 1, 4]));
    assert_eq!(fixture.records("sample").len(), 1);
}

#[test]
fn a_case_that_was_paging_is_repeated_until_that_has_proved_useless() {
    let fixture = Fixture::new();
    add(&fixture, r#"more='"paging":{"major_faults":900,"swap_in_bytes":4096},'"#);
    let table =
        stdout(&FakeSensors::new(&fixture).attach(1, &run("--rounds 2")).assert().success());
    let samples = fixture.records("sample");
    assert_eq!(field(&samples, "/round"), json!([1, 1, 1, 2]));
    assert_eq!(samples[0]["paging"]["swap_in_bytes"], 4096);
    assert!(table.contains("paging: toy: memory was short in 2 of 2 samples"), "{table}");
}

#[test]
fn a_service_that_hangs_is_named_and_killed_and_the_run_goes_on() {
    let fixture = Fixture::new();
    add(&fixture, "echo battery >/sensors/hung");
    let script = format!("{}; ! pgrep -f 'sleep 98[7]'", run("--rounds 2"));
    let said = stderr(&FakeSensors::new(&fixture).attach(1, &script).assert().success());
    assert_eq!(said.matches("`dumpsys battery` hangs").count(), 1, "{said}");
    assert!(!said.contains("connection"), "{said}");
    assert_eq!(fixture.summary_of("toy")["rounds"], 2);
}

#[test]
fn a_wireless_phone_with_no_wake_lock_is_warned_of_even_on_a_charger() {
    for has_lock in [true, false] {
        let fixture = Fixture::new();
        add(&fixture, "");
        let sensors = FakeSensors::new(&fixture);
        sensors.set("cmd_wake_lock", &has_lock.to_string());
        let said = stderr(&sensors.attach(1, &run("--rounds 1")).assert().success());
        assert_eq!(said.contains("may sleep when its screen goes off"), !has_lock, "{said}");
    }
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
