//! `devices` and `doctor`, against dressed virtual phones.

use assert_cmd::assert::OutputAssertExt;
use serde_json::{Value, json};

use crate::fake_sensors::{CPUFREQ, FakeSensors, POWER_SUPPLY, ZONES};
use crate::fixture::{ENGINES, Fixture, QUICK, assert_refused, stderr, stdout};

const DOCTOR: &str = "\"$PB\" doctor";

fn devices(sensors: &FakeSensors) -> Value {
    let assert = sensors.attach(1, "\"$PB\" devices --json").assert().success().stderr("");
    serde_json::from_str::<Value>(&stdout(&assert)).unwrap()[0].take()
}

#[track_caller]
fn assert_has(object: &Value, expected: Value) {
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(object.get(key), Some(value), "{key} in {object:#}");
    }
}

/// For each set of words, one line holds them all.
#[track_caller]
fn assert_lines(text: &str, expected: &[&[&str]]) {
    for words in expected {
        let found = text.lines().any(|line| words.iter().all(|word| line.contains(word)));
        assert!(found, "no line with {words:?} in\n{text}");
    }
}

fn with_free_kib(sensors: &FakeSensors, kib: u64) {
    let row = format!("/dev/block/dm-1 99000000 1 {kib} 1% /data/user/0");
    sensors.program("df", &format!("#!/bin/sh\necho Filesystem Use%; echo {row}"));
}

/// An adb whose only phone has not accepted the prompt.
fn unauthorized_adb(fixture: &Fixture) -> std::path::PathBuf {
    fixture.add_runner("adb.sh", "echo 'List of devices attached'; echo 'ZX81SECRET unauthorized'");
    fixture.path("runners/pocketbench-adb.sh")
}

#[test]
fn devices_tells_what_a_phone_is_and_the_state_that_it_is_in() {
    let fixture = Fixture::new();
    let sensors = FakeSensors::new(&fixture);
    sensors.android(35, "arm64-v8a").set("big_cap", "1400000").set("thermal_status", "2");
    sensors.file("vendor/lib64/hw/vulkan.adreno.so", "").file("vendor/lib64/libcdsprpc.so", "");
    with_free_kib(&sensors, 50 << 20);
    let phone = devices(&sensors);
    assert_has(
        &phone,
        json!({
            "state": "device", "name": "Acme Slab 9", "soc": "Qualcomm SM0001", "api_level": 35,
            "battery_percent": 80.0, "battery_temp_c": 29.0, "cpu_temp_c": 35.0, "skin_temp_c": 30.0,
            "thermal_status": 2, "clock_cap": 0.5, "big_cores": [1], "free_bytes": 50u64 << 30,
            "plugged": true, "screen_on": true, "power_save": false, "gauge": "sysfs",
            "clusters": [
                { "cpus": [0], "max_khz": 1_800_000, "cap_khz": 1_800_000 },
                { "cpus": [1], "max_khz": 2_800_000, "cap_khz": 1_400_000 },
            ],
            "libraries": [
                { "name": "vulkan", "npu": false, "path": "/vendor/lib64/hw/vulkan.adreno.so" },
                { "name": "hexagon", "npu": true, "path": "/vendor/lib64/libcdsprpc.so" },
            ],
        }),
    );
    assert!(phone["page_bytes"].as_u64() >= Some(4096) && phone["available_bytes"].is_u64());

    let text = stdout(&sensors.attach(2, "\"$PB\" devices").assert().success());
    assert_eq!(text.matches("Acme Slab 9").count(), 2, "{text}");
    assert_lines(
        &text,
        &[&["1 at 2.80 GHz"], &["NPU", "hexagon"], &["CPU 35.0 °C", "moderate", "50%"]],
    );
}

#[test]
fn without_sysfs_androids_services_are_asked() {
    let fixture = Fixture::new();
    let sensors = FakeSensors::new(&fixture);
    sensors.without(ZONES).without(POWER_SUPPLY).without(CPUFREQ);
    let expected = json!({
        "cpu_temp_c": 36.0, "skin_temp_c": 31.0, "battery_temp_c": 29.0, "gauge": "cmd battery",
        "clusters": null, "clock_cap": null,
    });
    assert_has(&devices(&sensors), expected);

    sensors.set("cmd_gauge", "false").set("hal_ready", "false");
    assert_has(&devices(&sensors), json!({ "gauge": null, "thermal_status": null }));
}

#[test]
fn a_linux_board_is_read_from_sysfs_whatever_its_names_and_failing_files() {
    let fixture = Fixture::new();
    let sensors = FakeSensors::new(&fixture);
    let charger = format!("{POWER_SUPPLY}/it's a $(reboot) plug");
    sensors.without("system/bin/dumpsys").without("system/bin/cmd");
    sensors.file(&format!("{charger}/type"), "Mains").file(&format!("{charger}/online"), "0");
    // A folder can be opened and not read, like a sensor that is off.
    sensors.file(&format!("{ZONES}/thermal_zone4/type"), "cpu-0");
    sensors.file(&format!("{ZONES}/thermal_zone4/temp/folder"), "");
    let board = devices(&sensors);
    let expected = json!({
        "cpu_temp_c": 35.0, "battery_percent": 80.0, "battery_temp_c": 29.0, "plugged": false,
        "thermal_status": null, "screen_on": null, "api_level": null, "libraries": [],
    });
    assert_has(&board, expected);
    assert!(board["free_bytes"].is_u64(), "{board}");
}

#[test]
fn a_phone_that_is_not_ready_has_every_key_and_a_remedy() {
    let fixture = Fixture::new();
    let adb = unauthorized_adb(&fixture);
    let assert = fixture.pocketbench("devices --json").env("ADB", &adb).assert().success();
    let phone = serde_json::from_str::<Value>(&stdout(&assert)).unwrap()[0].take();
    for key in devices(&FakeSensors::new(&fixture)).as_object().unwrap().keys() {
        let known = ["serial", "state"].contains(&key.as_str());
        assert_eq!(phone.get(key).map(Value::is_null), Some(!known), "{key}");
    }

    let assert = fixture.pocketbench("doctor --smoke").env("ADB", &adb).assert().code(1);
    assert_lines(&stdout(&assert), &[&["FAULT", "unlock it"], &["pocketbench-report.txt"]]);
    let report = fixture.read("pocketbench-report.txt");
    assert!(report.contains("'<serial>' is unauthorized") && !report.contains("ZX81"), "{report}");
}

#[test]
fn doctor_passes_a_usable_phone_with_no_ndk_and_warns_of_what_would_spoil_a_run() {
    let fixture = Fixture::new();
    let sensors = FakeSensors::new(&fixture);
    sensors.set("level", "9").set("power_save", "ON").set("cpu_temp", "71000");
    sensors.without(CPUFREQ).without(POWER_SUPPLY).set("cmd_gauge", "false");
    let script =
        format!("{DOCTOR}; find \"$VIRTUAL_PHONE_ROOT/data/local/tmp\" -type f ! -name lock >left");
    let assert = sensors.attach(1, &script).env("ANDROID_NDK", fixture.path("none")).assert();
    assert_lines(
        &stdout(&assert.success()),
        &[
            &["warning", "NDK", "correct or unset"],
            &["ok", "runners", "llamacpp"],
            &["warning", "9%", "charge"],
            &["warning", "Battery Saver"],
            &["warning", "71.0 °C", "rest"],
            &["warning", "cpufreq"],
            &["warning", "energy can't be measured"],
            &["Nothing blocks a run"],
        ],
    );
    assert_eq!(fixture.read("left"), "");
}

#[test]
fn doctor_goes_on_after_a_fault_and_gives_each_fix() {
    let fixture = Fixture::new();
    let sensors = FakeSensors::new(&fixture);
    sensors.android(29, "armeabi-v7a");
    with_free_kib(&sensors, 2048);
    let mount = |options| {
        format!("mount -t tmpfs -o {options} none \"$VIRTUAL_PHONE_ROOT/data/local/tmp\"; {DOCTOR}")
    };
    assert_lines(
        &stdout(
            &sensors.attach(1, &mount("noexec")).env_remove("ANDROID_API_LEVEL").assert().code(1),
        ),
        &[
            &["FAULT", "32-bit", "use a device"],
            &["ANDROID_API_LEVEL=29"],
            &["FAULT", "cannot run a program", "noexec"],
            &["FAULT", "2 MiB", "free some"],
            &["ok", "heat"],
        ],
    );
    let text = stdout(&sensors.attach(1, &mount("ro")).assert().code(1));
    assert_lines(&text, &[&["FAULT", "cannot write", "Read-only"]]);
}

#[test]
fn doctor_faults_a_missing_adb_or_phone_but_the_host_needs_neither() {
    let fixture = Fixture::new();
    let without_adb =
        |arguments| fixture.pocketbench(arguments).env("ADB", fixture.path("no")).assert();
    assert_lines(&stdout(&without_adb("doctor").code(1)), &[&["FAULT", "ADB is set to"]]);
    without_adb("doctor --device host").success();
    let text = stdout(&FakeSensors::new(&fixture).attach(0, DOCTOR).assert().code(1));
    assert_lines(&text, &[&["ok", "adb"], &["FAULT", "plug in a phone"], &["--device host"]]);
    assert_refused(without_adb("doctor --smoke --out absent/report.txt"), &["absent"]);
}

#[test]
fn doctor_and_a_dry_run_fit_the_terminal_and_lose_no_word() {
    let fixture = Fixture::new();
    for command in ["doctor", "run --dry-run --model tiny.gguf"] {
        let said = |columns| {
            let mut command = fixture.pocketbench(command);
            let done = command.env("ADB", "/no/adb").env("COLUMNS", columns).assert();
            stdout(&done) + &stderr(&done)
        };
        let (narrow, wide) = (said("80"), said("1000"));
        assert!(narrow.lines().all(|line| line.chars().count() <= 80), "{narrow}");
        assert!(wide.lines().any(|line| line.len() > 80), "{wide}");
        let mut words = wide.split_whitespace().filter(|word| !word.starts_with("--"));
        assert_eq!(words.find(|word| !narrow.contains(word)), None, "{narrow}");
    }
}

#[test]
fn doctor_faults_a_phone_that_a_run_is_using_and_leaves_that_run_alone() {
    let fixture = Fixture::new();
    let wait = "touch /sensors/started; until [ -e /sensors/done ]; do sleep 0.1; done";
    fixture.add_engine("patient", &format!("read -r job; {wait}; echo left alone >&2"));
    let script = format!(
        "flags=$VIRTUAL_PHONE_ROOT/sensors
         \"$PB\" run --engine patient --model tiny.gguf --device adb --cooldown 0 --rounds 1 {QUICK} >table &
         until [ -e \"$flags/started\" ]; do kill -0 $!; sleep 0.1; done
         {DOCTOR} --smoke || status=$?
         touch \"$flags/done\"; wait; exit $status"
    );
    let text = stdout(&FakeSensors::new(&fixture).attach(1, &script).assert().code(1));
    assert_lines(&text, &[&["FAULT", "in use", "wait"], &["smoke", "not run"]]);
    assert!(fixture.read("table").contains("left alone"), "{}", fixture.read("table"));
}

#[test]
fn the_smoke_test_checks_every_engines_answers_and_leaves_no_report() {
    let fixture = Fixture::new();
    let script = format!("{DOCTOR} --smoke --out report.txt");
    let text = stdout(&FakeSensors::new(&fixture).attach(1, &script).assert().success());
    for engine in ENGINES {
        assert_lines(&text, &[&["ok", engine, "answers agree"]]);
    }
    assert_lines(&text, &[&["warning", "litertlm", "starts", "ran no model"]]);
    assert!(!fixture.path("report.txt").exists());
}

#[test]
fn a_failed_smoke_test_writes_a_scrubbed_report_and_overwrites_nothing() {
    let fixture = Fixture::new();
    let private = fixture.path("private/lib.so").display().to_string();
    let last_words = format!("no such opcode for rosalind in {private} on 127.0.0.1:555");
    fixture.add_engine("broken", &format!("read -r job; echo '{last_words}' >&2; kill -ILL $$"));
    fixture.write("report.txt", "mine");
    let mut doctor =
        FakeSensors::new(&fixture).attach(1, &format!("{DOCTOR} --smoke --out report.txt"));
    let text = stdout(&doctor.env("USER", "rosalind").assert().code(1));
    assert_lines(&text, &[&["FAULT", "broken", "SIGILL"], &["report-2.txt"]]);

    assert_eq!(fixture.read("report.txt"), "mine");
    let report = fixture.read("report-2.txt");
    assert_lines(&report, &[&["no such opcode"], &["SoC", "SM0001"], &["ok", "llamacpp", "agree"]]);
    for secret in [
        "rosalind",
        "127.0.0.1",
        "private",
        fixture.path("home").parent().unwrap().to_str().unwrap(),
    ] {
        assert!(!report.contains(secret), "{secret} in {report}");
    }
}
