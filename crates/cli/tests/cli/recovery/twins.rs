//! Two phones with one serial are two devices.

use std::collections::BTreeSet;
use std::fs;

use assert_cmd::assert::OutputAssertExt;
use serde_json::Value;

use super::rig::{Rig, with_phones};
use crate::fixture::{assert_refused, stdout};

/// Virtual phones share this machine's boot id, which real ones don't.
fn make_twins(rig: &Rig, serial: &str) {
    for (number, phone) in rig.phones.iter().enumerate() {
        phone.write("/sensors/properties", &format!("[ro.serialno]: [{serial}]\n"));
        let cat = phone.path("/system/bin/cat");
        fs::remove_file(&cat).unwrap();
        fs::copy(phone.path("/system/bin/getprop"), &cat).unwrap();
        let script = format!("case $1 in */boot_id) echo {number} ;; *) toybox cat \"$@\" ;; esac");
        fs::write(cat, format!("#!/bin/sh\n{script}\n")).unwrap();
    }
}

fn ids(rig: &Rig) -> Vec<String> {
    let rows = rig.records("summary").into_iter();
    rows.map(|row| row["device"]["id"].as_str().unwrap().into()).collect()
}

#[test]
fn each_has_its_own_id_and_name_and_the_serial_alone_is_refused() {
    with_phones(2, |rig| {
        make_twins(rig, "TWIN");
        rig.add_toy(":");
        rig.wrap_adb(
            r#"[ "$1" != devices ] || { "$adb" "$@" | sed 's/^127[0-9.:]*/TWIN/'; exit; }"#,
        );
        let listed = stdout(&rig.pocketbench("devices --json").assert().success());
        let listed: Vec<Value> = serde_json::from_str(&listed).unwrap();
        let field =
            |key| Vec::from_iter(listed.iter().map(|device: &Value| device[key].as_str().unwrap()));
        let (names, listed_ids) = (field("selector"), field("id"));
        assert_ne!(listed_ids[0], listed_ids[1]);

        assert_refused(rig.run("--device TWIN"), &["ambiguous", names[0], names[1]]);
        assert_refused(rig.run("--device adb"), &["several", names[0], names[1]]);
        for name in names {
            rig.run(&format!("--device {name}")).success();
        }
        assert_eq!(ids(rig), listed_ids);
        assert_eq!(Vec::from_iter(rig.phones.iter().map(|phone| phone.cases_begun())), [4, 4]);

        rig.run("--device all").success();
        assert_eq!(BTreeSet::from_iter(&ids(rig)[2..]), BTreeSet::from_iter(&ids(rig)[..2]));
        assert!(!rig.stored().contains("TWIN"));
    });
}

#[test]
fn phones_with_a_stock_serial_are_told_apart_even_when_they_are_used_one_at_a_time() {
    with_phones(2, |rig| {
        make_twins(rig, "0123456789ABCDEF");
        rig.add_toy(":");
        for phone in &rig.phones {
            rig.run(&format!("--device {}", phone.serial())).success();
        }
        assert_eq!(BTreeSet::from_iter(ids(rig)).len(), 2);
    });
}
