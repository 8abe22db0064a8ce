//! Joules from a scripted battery gauge.

use assert_cmd::assert::OutputAssertExt;
use serde_json::Value;

use crate::fake_sensors::{FakeSensors, POWER_SUPPLY};
use crate::fixture::{Fixture, stderr, stdout};
use crate::scripted::{add, run};

/// Prefill and decode take 4 s each, and the gauge is a second behind. At 4 V, these currents must
/// come to 1 W at idle, and 4 W and 2 W more.
fn assert_known_joules(
    sensors: fn(&FakeSensors),
    [idle, prefill, decode]: [&str; 3],
    source: &str,
) {
    let fixture = Fixture::new();
    let case = format!(
        "sleep 1; echo {prefill} >/sensors/current; sleep 4; echo {decode} >/sensors/current; sleep 3
         prefill=4000000000 tokens=4000000000,5000000000,6000000000,8000000000"
    );
    add(&fixture, &case);
    let phone = FakeSensors::new(&fixture);
    sensors(phone.set("plugged", "false").set("current", idle));
    let table = stdout(&phone.attach(1, &run("--rounds 1")).assert().success());

    let energy = &fixture.summary_of("toy")["energy"];
    for (field, expected) in [
        ("idle_watts", 1.0),
        ("prefill_watts", 4.0),
        ("decode_watts", 2.0),
        ("prefill_joules_per_token", 1.0),
        ("decode_joules_per_token", 8.0 / 3.0),
    ] {
        let found = energy[field].as_f64();
        assert!(found.is_some_and(|found| (found - expected).abs() < 1e-9), "{field} in {energy}");
    }
    assert_eq!(fixture.records("sample")[0]["conditions"]["gauge"]["source"], source);
    assert!(table.contains("experimental"), "{table}");
}

#[test]
fn a_gauge_in_negative_microamps_gives_the_known_joules() {
    assert_known_joules(|_| (), ["-250000", "-1250000", "-750000"], "sysfs");
}

#[test]
fn a_gauge_in_positive_milliamps_behind_a_denied_sysfs_gives_the_same() {
    assert_known_joules(
        |phone| _ = phone.without(POWER_SUPPLY),
        ["250", "1250", "750"],
        "cmd battery",
    );
}

fn reason_for_none(sensors: fn(&FakeSensors), case: &str) -> String {
    let fixture = Fixture::new();
    add(&fixture, case);
    let phone = FakeSensors::new(&fixture);
    sensors(phone.set("plugged", "false"));
    phone.attach(1, &run("--rounds 1")).assert().success();
    let energy = &fixture.summary_of("toy")["energy"];
    assert_eq!(energy.get("decode_joules_per_token"), Some(&Value::Null));
    energy["missing"]["decode"].as_str().unwrap().into()
}

#[test]
fn a_phone_that_is_plugged_in_at_any_end_of_a_case_has_no_energy_but_the_reason() {
    let before = reason_for_none(|phone| _ = phone.set("plugged", "true"), "");
    assert!(before.contains("plugged in"), "{before}");
    assert_eq!(reason_for_none(|_| (), "echo true >/sensors/plugged"), before);
}

#[test]
fn a_denied_gauge_and_a_short_case_have_no_energy_but_the_reason() {
    let denied =
        reason_for_none(|phone| _ = phone.without(POWER_SUPPLY).set("cmd_gauge", "false"), "");
    assert!(denied.contains("denied"), "{denied}");
    assert!(reason_for_none(|_| (), "").contains("--gen-tokens"));
}

#[test]
fn a_case_that_outlasts_the_runners_clock_is_marked_and_has_no_energy() {
    let fixture = Fixture::new();
    add(&fixture, "sleep 3");
    let phone = FakeSensors::new(&fixture);
    phone.set("plugged", "false").set("cmd_wake_lock", "false");
    let ran = phone.attach(1, &run("--rounds 1")).assert().success();
    assert!(stderr(&ran).contains("may sleep when its screen goes off"), "{}", stderr(&ran));
    let table = stdout(&ran);
    assert!(
        table.contains("stalled:") && table.contains("not measured: the device slept"),
        "{table}"
    );
}
