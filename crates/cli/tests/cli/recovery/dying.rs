//! A runner, or the adb client that stands for it, dies. Only a death from outside earns another try.

use super::background::signal;
use super::phones::processes;
use super::rig::{Rig, with_phones};
use super::toy::HANG_IN_CASE_2;
use crate::fixture::stdout;

/// The reason of the only row, which must have failed.
fn reason(rig: &Rig) -> String {
    rig.run("").code(1);
    let rows = rig.records("summary");
    assert_eq!((rows.len(), &rows[0]["status"]), (1, &"failed".into()));
    rig.assert_tidy();
    rows[0]["reason"].as_str().unwrap().into()
}

#[test]
fn a_runner_that_is_killed_once_is_started_again_and_its_row_is_marked() {
    with_phones(1, |rig| {
        rig.add_toy("[ $n != 2 ] || { hold; kill -KILL $$; }");
        let mut run = rig.start("");
        run.wait_for(|| rig.phone().pauses() == 1);
        let before = rig.stored();
        rig.phone().release();
        let table = stdout(&run.finish().success());
        rig.assert_survived(&before, 1);
        assert_eq!(rig.restarts(), "- killed - -");
        assert_eq!(rig.records("summary")[0]["kills"], 1);
        assert!(table.contains("killed"), "{table}");
    });
}

#[test]
fn a_runner_that_is_killed_before_its_hello_is_started_again() {
    with_phones(1, |rig| {
        rig.add_toy(":");
        let once = "[ -e /toy/killed ] || { echo >/toy/killed; kill -KILL $$; }";
        let toy = rig.fixture.read("runners/pocketbench-toy");
        rig.fixture.add_runner("toy", &format!("{once}\n{toy}"));
        rig.run("").success();
        rig.assert_survived("", 1);
    });
}

#[test]
fn a_killed_runners_child_does_not_stay_on_the_phone() {
    with_phones(1, |rig| {
        rig.add_toy("[ $n != 2 ] || { sleep 600 </dev/null >/dev/null 2>&1 & kill -KILL $$; }");
        rig.run("").success();
        rig.assert_survived("", 1);
    });
}

#[test]
fn a_runner_that_is_killed_every_time_is_a_failed_row_that_names_memory() {
    with_phones(1, |rig| {
        rig.add_toy("[ $n = 1 ] || kill -KILL $$");
        let reason = reason(rig);
        assert!(reason.contains("SIGKILL") && reason.contains("out of memory"), "{reason}");
        assert_eq!((rig.phone().cases_begun(), rig.count("sample"), rig.count("round")), (4, 1, 1));
    });
}

#[test]
fn an_illegal_instruction_is_explained_and_not_tried_again() {
    with_phones(1, |rig| {
        rig.add_toy("kill -ILL $$");
        let reason = reason(rig);
        assert!(reason.contains("illegal instruction") && reason.contains("build it"), "{reason}");
        assert_eq!(rig.phone().cases_begun(), 1);
    });
}

#[test]
fn a_missing_library_is_explained_and_not_tried_again() {
    with_phones(1, |rig| {
        let linker = r#"CANNOT LINK EXECUTABLE "toy": library "libomp.so" not found"#;
        rig.fixture
            .add_runner("toy", &format!("print -n x >>/toy/cases; echo '{linker}' >&2; exit 1"));
        let reason = reason(rig);
        assert!(
            reason.contains("a library that it needs") && reason.contains("libomp"),
            "{reason}"
        );
        assert_eq!(rig.phone().cases_begun(), 1);
    });
}

fn survives_losing_the_client_of(command: &str) {
    with_phones(1, |rig| {
        rig.add_toy(HANG_IN_CASE_2);
        let mut run = rig.start("");
        run.wait_for(|| rig.phone().pauses() == 1);
        let before = rig.stored();
        let mut clients = processes().into_iter().filter(|process| process.parent == run.id());
        assert!(signal(
            "KILL",
            clients.find(|client| client.command.contains(command)).unwrap().id
        ));
        run.finish().success();
        rig.assert_survived(&before, 1);
        assert_eq!(rig.restarts(), "- disconnected - -");
    });
}

#[test]
fn killing_the_runners_adb_client_costs_only_the_case() {
    survives_losing_the_client_of("pocketbench-toy");
}

#[test]
fn killing_the_locks_adb_client_costs_only_the_case() {
    survives_losing_the_client_of("exec sh");
}
