//! One phone serves one run, and one run may have several phones.

use assert_cmd::assert::OutputAssertExt;

use super::background::{Background, signal};
use super::rig::with_phones;
use crate::fixture::{assert_refused, stderr};

#[test]
fn a_phone_in_use_refuses_other_commands_and_its_run_is_unharmed() {
    with_phones(1, |rig| {
        rig.add_toy("[ $n != 2 ] || hold");
        let mut run = rig.start("");
        run.wait_for(|| rig.phone().pauses() == 1);
        let (before, files) = (rig.stored(), rig.phone().our_files());

        let others = [
            "run --device adb --model tiny.gguf --out other.jsonl",
            "generate --device adb --model tiny.gguf --prompt Hi",
            "clean",
        ];
        // With a home of their own, as from another machine.
        let others = others.map(|arguments| {
            let mut command = rig.pocketbench(arguments);
            command.env("POCKETBENCH_HOME", rig.fixture.path("elsewhere"));
            Background::start(command)
        });
        for other in others {
            assert_refused(other.finish(), &["in use by another pocketbench"]);
        }
        assert_eq!(rig.phone().our_files(), files);

        rig.phone().release();
        run.finish().success();
        rig.assert_survived(&before, 1);
        assert_eq!(rig.restarts(), "- - - -");
    });
}

#[test]
fn the_remedy_for_a_vanished_hosts_lock_frees_the_phone_and_its_wake_lock() {
    with_phones(1, |rig| {
        rig.add_toy("[ $n != 2 ] || hang");
        let mut run = rig.start("");
        run.wait_for(|| rig.phone().pauses() == 1);
        signal("STOP", run.id());
        assert_eq!(rig.phone().read("/sensors/wake_locks"), "1\n");

        let refusal = stderr(&rig.pocketbench("clean").assert().code(2));
        let remedy = refusal.split('`').nth(1).unwrap();
        rig.fixture.command("sh").args(["-c", remedy]).assert().success();
        rig.pocketbench("clean").assert().success();
        rig.phone().assert_left_alone();
    });
}

#[test]
fn all_phones_are_measured_at_the_same_time() {
    with_phones(2, |rig| {
        rig.add_toy("[ $n != 1 ] || hold");
        let mut run = rig.start("--device all");
        run.wait_for(|| rig.phones.iter().all(|phone| phone.pauses() == 1));
        rig.phones.iter().for_each(|phone| phone.release());
        run.finish().success();
        rig.assert_survived("", 2);
    });
}

#[test]
fn one_phone_finishes_though_another_is_lost_which_catches_up_when_it_is_back() {
    with_phones(2, |rig| {
        rig.add_toy("[ $n != 2 ] || hold");
        let (lost, sound) = (&rig.phones[0], &rig.phones[1]);
        let mut run = rig.start("--device all --reconnect 1");
        run.wait_for(|| rig.phones.iter().all(|phone| phone.pauses() == 1));
        lost.kill_adbd();
        run.wait_to_say("dropped");
        sound.release();
        let said = stderr(&run.finish().code(1));
        assert!(said.contains(&format!("'{}' was lost", lost.serial())), "{said}");
        assert_eq!((rig.count("sample"), rig.count("summary")), (1 + 4, 1));
        let before = rig.stored();

        let said_too_early = stderr(&rig.follow_hint(&said).code(1));
        assert!(said_too_early.contains("is not attached"), "{said_too_early}");
        assert_eq!(rig.stored(), before);

        lost.start_adbd();
        lost.connect();
        rig.follow_hint(&said_too_early).success();
        rig.assert_survived(&before, 2);
        assert_eq!(sound.cases_begun(), 4);
    });
}
