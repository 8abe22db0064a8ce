//! The ways to name and reach a phone all hold through a dropped connection.

use std::process::Command;

use super::background::Background;
use super::phones::{Phone, adb};
use super::rig::{Rig, with_phones};
use super::toy::HANG_IN_CASE_2;

fn survives(rig: &Rig, phone: &Phone, command: Command, fault: impl FnOnce()) {
    rig.add_toy(HANG_IN_CASE_2);
    let mut run = Background::start(command);
    run.wait_for(|| phone.pauses() == 1);
    let before = rig.stored();
    fault();
    run.finish().success();
    rig.assert_survived(&before, 1);
    assert_eq!(rig.restarts(), "- disconnected - -");
}

#[test]
fn android_serial_chooses_among_phones() {
    with_phones(2, |rig| {
        rig.variables.push(("ANDROID_SERIAL", rig.phones[1].serial()));
        let chosen = &rig.phones[1];
        survives(rig, chosen, rig.command(""), || chosen.disconnect());
        assert_eq!(rig.phones[0].our_files(), [""; 0]);
    });
}

#[test]
fn a_wireless_serial_may_hold_spaces() {
    with_phones(1, |rig| {
        let (name, address) = ("adb-R5CT-x (2)._adb-tls-connect._tcp", rig.phone().serial());
        rig.wrap_adb(&format!(
            r#"case "$1 $2" in
devices*) "$adb" "$@" | sed 's/^{address}/{name}/'; exit ;;
'-s {name}') shift 2; set -- -s {address} "$@" ;;
*) echo "unexpected: $*" >&2; exit 1 ;;
esac"#
        ));
        let mut command = rig.command("");
        command.args(["--device", name]);
        // adb finds such a phone again by itself.
        survives(rig, rig.phone(), command, || {
            rig.phone().disconnect();
            rig.phone().connect();
        });
        assert!(!rig.stored().contains("R5CT"));
    });
}

#[test]
fn the_adb_server_may_be_another_than_the_usual_one() {
    with_phones(1, |rig| {
        let (server, serial) = ("-P 5038", rig.phone().serial());
        rig.phone().disconnect();
        adb(&format!("{server} connect {serial}")).unwrap();
        adb(&format!("{server} wait-for-device")).unwrap();
        rig.variables.push(("ADB_SERVER_SOCKET", "tcp:127.0.0.1:5038".into()));
        survives(rig, rig.phone(), rig.command(""), || {
            adb(&format!("{server} disconnect {serial}")).unwrap();
        });
        assert!(!rig.phone().is_connected());
    });
}
