//! Only what changed is sent, and only what changed is checked again.

use std::fs;

use super::rig::{Rig, with_phones};
use crate::fixture::stderr;

impl Rig {
    /// The tiny model with one bit of one weight changed.
    pub fn add_other_model(&self, name: &str) {
        let mut model = fs::read(self.fixture.path("tiny.gguf")).unwrap();
        let lowest_byte = model.len() - 4;
        model[lowest_byte] ^= 1;
        self.fixture.write(name, model);
    }
}

/// Does a run in a new file, and returns the names of the files that it pushed.
fn pushed_by(rig: &Rig, options: &str) -> Vec<String> {
    rig.fixture.write("adb.log", "");
    rig.fixture.write(&rig.out, "");
    rig.run(&format!("--rounds 1 {options}")).success();
    rig.assert_survived("", 1);
    let log = rig.fixture.read("adb.log");
    let sources = log.lines().filter_map(|call| call.split_once(" push ")?.1.split_once(" /data/"));
    sources.map(|(source, _)| source.rsplit('/').next().unwrap().into()).collect()
}

#[test]
fn a_repeat_run_sends_and_checks_nothing_but_a_changed_runner_or_model_does() {
    with_phones(1, |rig| {
        rig.wrap_adb("");
        let run = |sent: &[&str], checked: bool| {
            rig.phone().write("/toy/scores", "");
            assert_eq!(pushed_by(rig, "--engine relay"), sent);
            assert_eq!(!rig.phone().read("/toy/scores").is_empty(), checked);
            let row = &rig.records("summary")[0];
            assert_eq!(row["check"]["verdict"], "agrees");
            assert_eq!(row["check_reused"] == true, !checked);
            let kept = std::fs::read_dir(rig.fixture.path("home/checks/v1")).unwrap().flatten();
            let mut kept = kept.map(|entry| std::fs::read_to_string(entry.path()).unwrap());
            assert!(kept.any(|entry| entry.ends_with(&format!(":{}}}", row["working_set_bytes"]))));
        };
        rig.add_relay(":");
        run(&["pocketbench-relay", "tiny.gguf"], true);
        run(&[], false);
        rig.add_relay(": changed");
        run(&["pocketbench-relay"], true);
        rig.add_other_model("tiny.gguf");
        run(&["tiny.gguf"], true);
    });
}

#[test]
fn the_same_contents_under_a_new_name_are_not_sent_again() {
    with_phones(1, |rig| {
        rig.wrap_adb("");
        rig.add_toy(":");
        assert_eq!(pushed_by(rig, ""), ["pocketbench-toy", "tiny.gguf"]);
        rig.shell("mv tiny.gguf renamed.gguf");
        assert_eq!(pushed_by(rig, "--model renamed.gguf"), [""; 0]);
        rig.shell(
            r#"cmp renamed.gguf "$VIRTUAL_PHONE_ROOT"/data/local/tmp/*/models/*/renamed.gguf"#,
        );
    });
}

#[test]
fn of_a_runners_folder_only_the_changed_library_is_sent() {
    with_phones(1, |rig| {
        rig.wrap_adb("");
        rig.add_toy("cat liba.so libb.so >/toy/seen");
        rig.fixture.write("runners/pocketbench-toy.libraries", "liba.so\nlibb.so\n");
        rig.fixture.write("runners/liba.so", "a1");
        rig.fixture.write("runners/libb.so", "b1");
        assert_eq!(pushed_by(rig, ""), ["pocketbench-toy", "liba.so", "libb.so", "tiny.gguf"]);
        rig.fixture.write("runners/libb.so", "b2");
        assert_eq!(pushed_by(rig, ""), ["libb.so"]);
        assert_eq!(rig.phone().read("/toy/seen"), "a1b2");
    });
}

fn lose_the_first_phone_as_it_is_sent(file: &str) {
    with_phones(2, |rig| {
        let serial = rig.phone().serial();
        rig.wrap_adb(&format!(
            r#"case "$*" in *{serial}" push "*{file}" "*) touch "$bench/gone"; "$adb" disconnect {serial} ;; esac
            case "$*" in *{serial}*) [ ! -e "$bench/gone" ] || exit 1 ;; esac"#
        ));
        rig.add_toy(":");
        let said = stderr(&rig.run("--device all --reconnect 1").code(1));
        assert!(said.contains(&format!("device '{serial}' was lost")), "{said}");
        assert_eq!([0, 1].map(|phone| rig.phones[phone].cases_begun()), [0, 4]);

        rig.wrap_adb("");
        rig.phone().connect();
        rig.follow_hint(&said).success();
        assert_eq!([0, 1].map(|phone| rig.phones[phone].cases_begun()), [4, 4]);
        assert_eq!(rig.records("summary").len(), 2);
    });
}

#[test]
fn a_phone_that_is_lost_with_its_runner_on_the_way_stops_no_other_and_is_resumed() {
    lose_the_first_phone_as_it_is_sent("pocketbench-toy");
}

#[test]
fn a_phone_that_is_lost_with_its_model_on_the_way_stops_no_other_and_is_resumed() {
    lose_the_first_phone_as_it_is_sent(".gguf");
}
