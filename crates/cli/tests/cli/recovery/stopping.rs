//! Ctrl-C or `kill -9` of the host, at each stage. The phone is left alone, and `--resume` finishes.

use assert_cmd::assert::Assert;

use super::background::Background;
use super::rig::{Rig, with_phones};
use super::toy::HANG_IN_CASE_2;

type Stop = fn(Background) -> Assert;

fn stop_and_resume(rig: &Rig, run: Background, stop: Stop, options: &str) {
    let before = rig.stored();
    stop(run);
    assert_eq!(rig.stored(), before);
    rig.phone().assert_left_alone();

    rig.phone().write("/sensors/cpu_temp", "35000\n");
    rig.run(&format!("{options} --resume")).success();
    rig.assert_survived(&before, 1);
}

fn during_a_push(stop: Stop) {
    with_phones(1, |rig| {
        rig.add_toy(":");
        rig.stall_first_push();
        let mut run = rig.start("");
        run.wait_for(|| rig.phone().pauses() == 1);
        let files = rig.phone().our_files();
        assert!(files.iter().any(|file| file.contains(".part-")), "{files:?}");
        assert!(!files.iter().any(|file| file.ends_with(".gguf")), "{files:?}");
        stop_and_resume(rig, run, stop, "");
    });
}

fn during_the_check(stop: Stop) {
    with_phones(1, |rig| {
        rig.add_relay("[ -e /toy/pauses ] || hang");
        let mut run = rig.start("--engine relay");
        run.wait_for(|| rig.phone().pauses() == 1);
        stop_and_resume(rig, run, stop, "--engine relay");
        assert_eq!(rig.records("summary")[0]["check"]["verdict"], "agrees");
    });
}

fn during_a_case(stop: Stop) {
    with_phones(1, |rig| {
        rig.add_toy(HANG_IN_CASE_2);
        let mut run = rig.start("");
        run.wait_for(|| rig.phone().pauses() == 1);
        stop_and_resume(rig, run, stop, "");
        assert_eq!(rig.restarts(), "- resumed - -");
    });
}

fn during_a_cool_down(stop: Stop) {
    with_phones(1, |rig| {
        rig.add_toy("[ $n != 1 ] || echo 80000 >/sensors/cpu_temp");
        let mut run = rig.start("");
        run.wait_to_say("cooling");
        stop_and_resume(rig, run, stop, "");
        assert_eq!(rig.restarts(), "- resumed - -");
    });
}

#[test]
fn ctrl_c_during_a_push_leaves_no_half_model() {
    during_a_push(Background::ctrl_c);
}

#[test]
fn a_kill_during_a_push_leaves_no_half_model() {
    during_a_push(Background::kill);
}

#[test]
fn ctrl_c_during_the_check_leaves_it_to_be_done() {
    during_the_check(Background::ctrl_c);
}

#[test]
fn a_kill_during_the_check_leaves_it_to_be_done() {
    during_the_check(Background::kill);
}

#[test]
fn ctrl_c_during_a_case_costs_only_that_case() {
    during_a_case(Background::ctrl_c);
}

#[test]
fn a_kill_during_a_case_costs_only_that_case() {
    during_a_case(Background::kill);
}

#[test]
fn ctrl_c_during_a_cool_down_costs_nothing() {
    during_a_cool_down(Background::ctrl_c);
}

#[test]
fn a_kill_during_a_cool_down_costs_nothing() {
    during_a_cool_down(Background::kill);
}
