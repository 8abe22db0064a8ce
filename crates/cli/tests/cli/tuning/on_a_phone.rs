//! `tune` over adb.

use super::*;
use crate::fake_sensors::{FakeSensors, POWER_SUPPLY};

fn tune(phone: &FakeSensors, options: &str) -> Assert {
    phone.attach(1, &format!("\"$PB\" {TUNE} --device adb --engine a {options}")).assert()
}

/// The runner is a script, so llama.cpp goes onto the phone by another way.
fn phone<'a>(fixture: &'a Fixture, script: &str) -> FakeSensors<'a> {
    add(fixture, "a", "cpu", &format!("real=/sensors/llamacpp\n{script}"));
    let phone = FakeSensors::new(fixture);
    fixture.command("cp").arg(llamacpp()).arg("sensors/sensors/llamacpp").assert().success();
    phone
}

#[test]
fn the_clusters_become_core_sets() {
    let fixture = Fixture::new();
    let on_big_core = r#"grep -q 'Cpus_allowed_list:.1$' /proc/self/status && step=50"#;
    let said = stdout(&tune(&phone(&fixture, on_big_core), "").success());
    assert_says(&said, &["Winner for decode: a cpu, 1 thread on core 1", "cpus = 1"]);
    assert!(fixture.records("sample").iter().all(|sample| sample["conditions"].is_object()));
}

#[test]
fn energy_is_refused_on_the_cable_and_with_no_gauge() {
    let fixture = Fixture::new();
    let phone = phone(&fixture, "");
    assert_says(&stderr(&tune(&phone, "--for energy").code(2)), &["plugged in"]);
    phone.set("plugged", "false").without(POWER_SUPPLY).set("cmd_gauge", "false");
    assert_says(&stderr(&tune(&phone, "--for energy").code(2)), &["for energy", "denied"]);
    assert!(!fixture.path("out.jsonl").exists());
}

#[test]
#[ignore = "each round must outlast the gauge's lag, which comes to minutes"]
fn the_route_that_draws_less_wins_for_energy() {
    let fixture = Fixture::new();
    let draw = r#"before_case() {
        prefill=1 step=1334 current=-1250000
        grep -q 'Cpus_allowed_list:.0$' /proc/self/status && current=-750000
        echo $current >/sensors/current; sleep 4; echo -250000 >/sensors/current
    }"#;
    let phone = phone(&fixture, draw);
    let said = stdout(&tune(phone.set("plugged", "false"), "--for energy").success());
    assert_says(&said, &["Winner for energy: a cpu, 1 thread on core 0", "x the tokens per joule"]);
}

#[test]
fn one_route_is_confirmed_on_every_device() {
    let fixture = Fixture::new();
    let tune = format!("\"$PB\" {TUNE} --engine ort --device all --min-decode 1 --json");
    let tuning = object(&crate::phone::with_phones(&fixture, 2, &tune).assert().success());
    let rows = tuning["confirmation"].as_array().unwrap().iter();
    let winners = rows.filter(|row| row["threads"] == tuning["winner"]["threads"]);
    assert_eq!(
        winners.map(|row| row["device"]["id"].to_string()).collect::<BTreeSet<_>>().len(),
        2
    );
}
