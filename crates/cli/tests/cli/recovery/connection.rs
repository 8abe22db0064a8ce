//! The connection drops, and the run makes it again by itself.

use std::fs;

use super::phones::{Phone, adb};
use super::rig::with_phones;
use super::toy::{HANG_IN_CASE_2, HANG_IN_CASE_3};
use crate::fixture::stderr;

fn survives_mid_case(fault: impl FnOnce(&Phone)) {
    with_phones(1, |rig| {
        rig.add_toy(HANG_IN_CASE_2);
        let mut run = rig.start("");
        run.wait_for(|| rig.phone().pauses() == 1);
        let before = rig.stored();
        fault(rig.phone());
        run.finish().success();
        rig.assert_survived(&before, 1);
        assert_eq!(rig.restarts(), "- disconnected - -");
    });
}

#[test]
fn a_disconnection_during_a_case_costs_only_that_case() {
    survives_mid_case(Phone::disconnect);
}

#[test]
fn an_adb_server_that_is_killed_is_started_again() {
    survives_mid_case(|_| drop(adb("kill-server").unwrap()));
}

#[test]
fn the_run_goes_on_when_adbd_is_back() {
    survives_mid_case(|phone| {
        phone.kill_adbd();
        phone.start_adbd();
    });
}

#[test]
fn a_phone_that_comes_back_under_another_serial_is_recognised() {
    survives_mid_case(|phone| {
        phone.kill_adbd();
        phone.move_to(600);
        phone.start_adbd();
        phone.connect();
    });
}

#[test]
#[ignore = "the link must stay silent for 35 s"]
fn a_link_that_goes_silent_without_closing_is_given_up_and_made_again() {
    with_phones(1, |rig| {
        rig.add_toy(HANG_IN_CASE_2);
        let mut run = rig.start("");
        run.wait_for(|| rig.phone().pauses() == 1);
        let before = rig.stored();
        rig.phone().signal_adbd("STOP");
        run.wait_to_say("dropped");
        rig.phone().signal_adbd("CONT");
        run.finish().success();
        rig.assert_survived(&before, 1);
        assert_eq!(rig.restarts(), "- disconnected - -");
    });
}

#[test]
#[ignore = "the link must stay silent for 35 s"]
fn a_push_over_a_silent_link_does_not_wait_out_the_time_that_its_size_allows() {
    with_phones(1, |rig| {
        rig.add_toy(":");
        // At this size, a slow push may take longer than a test waits.
        rig.shell("truncate -s 150M tiny.gguf");
        rig.stall_first_push();
        let mut run = rig.start("");
        run.wait_for(|| rig.phone().pauses() == 1);
        rig.phone().signal_adbd("STOP");
        run.wait_to_say("dropped");
        rig.phone().signal_adbd("CONT");
        run.finish().success();
        rig.assert_survived("", 1);
    });
}

#[test]
fn a_disconnection_during_a_push_sends_the_file_again() {
    with_phones(1, |rig| {
        rig.stall_first_push();
        let mut run = rig.start("--engine llamacpp");
        run.wait_for(|| rig.phone().pauses() == 1);
        rig.phone().disconnect();
        assert!(stderr(&run.finish().success()).contains("dropped"));
        rig.assert_survived("", 1);
        assert_eq!(rig.records("summary")[0]["check"]["verdict"], "agrees");
    });
}

#[test]
fn a_disconnection_between_rounds_costs_nothing() {
    with_phones(1, |rig| {
        rig.add_toy(":");
        rig.wrap_adb(
            r#"case $* in *exec*pocketbench-toy*)
if [ "$(cat "$phone/toy/cases")" = xx ] && [ ! -e before ]; then
    cp disk/out.jsonl before; "$adb" disconnect >/dev/null
fi ;; esac"#,
        );
        assert!(stderr(&rig.run("").success()).contains("dropped"));
        rig.assert_survived(&rig.fixture.read("before"), 1);
        assert_eq!(rig.phone().cases_begun(), 4);
    });
}

#[test]
fn a_phone_that_stays_away_leaves_its_cell_open_for_the_hinted_command() {
    with_phones(1, |rig| {
        rig.add_toy(HANG_IN_CASE_3);
        let mut run = rig.start("--reconnect 1");
        run.wait_for(|| rig.phone().pauses() == 1);
        let before = rig.stored();
        rig.phone().kill_adbd();
        let said = stderr(&run.finish().code(1));
        assert!(said.contains("was lost") && said.contains("check the cable"), "{said}");
        assert_eq!((&rig.stored(), rig.count("sample"), rig.count("summary")), (&before, 2, 0));
        rig.assert_tidy();

        rig.phone().start_adbd();
        rig.phone().connect();
        rig.follow_hint(&said).success();
        rig.assert_survived(&before, 1);
    });
}

#[test]
fn another_phone_at_the_same_address_does_not_inherit_the_run() {
    with_phones(2, |rig| {
        rig.add_toy(HANG_IN_CASE_3);
        let (ours, stranger) = (rig.phone(), &rig.phones[1]);
        let mut run = rig.start(&format!("--device {}", ours.serial()));
        run.wait_for(|| ours.pauses() == 1);
        let before = rig.stored();

        stranger.kill_adbd();
        ours.kill_adbd();
        let getprop = "#!/bin/sh\n: >/toy/asked; cat /sensors/properties";
        fs::write(stranger.path("/system/bin/getprop"), getprop).unwrap();
        stranger.move_to(ours.port());
        stranger.start_adbd();
        run.wait_for(|| stranger.path("/toy/asked").exists());

        ours.move_to(600);
        ours.start_adbd();
        ours.connect();
        run.finish().success();
        rig.assert_survived(&before, 1);
        assert_eq!(stranger.our_files(), [""; 0]);
    });
}

#[test]
fn ctrl_c_ends_the_wait_for_a_lost_phone() {
    with_phones(1, |rig| {
        rig.add_toy(HANG_IN_CASE_3);
        let mut run = rig.start("--reconnect 9999");
        run.wait_for(|| rig.phone().pauses() == 1);
        let before = rig.stored();
        rig.phone().kill_adbd();
        run.wait_to_say("dropped");
        run.ctrl_c();
        assert_eq!(rig.stored(), before);
        rig.assert_tidy();
    });
}

#[test]
fn a_cell_that_drops_the_connection_every_time_fails_and_the_others_finish() {
    with_phones(1, |rig| {
        rig.add_toy(":");
        rig.add_toy_named("rebooter", "hang");
        let mut run = rig.start("--engine toy,rebooter");
        for drops in 1..=5 {
            run.wait_for(|| rig.phone().pauses() == drops);
            rig.phone().disconnect();
        }
        run.finish().code(1);
        let rows = rig.records("summary");
        assert_eq!(
            (&rows[0]["engine"], &rows[0]["status"]),
            (&"rebooter".into(), &"failed".into())
        );
        assert!(rows[0]["reason"].as_str().unwrap().contains("lost 5 times in a row"));
        assert_eq!((rows.len(), &rows[1]["status"], rig.count("sample")), (2, &"ok".into(), 4));
        rig.assert_tidy();
    });
}
