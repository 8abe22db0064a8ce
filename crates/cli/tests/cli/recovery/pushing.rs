//! Only what changed is sent, and only what changed is checked again.

use std::fs;

use super::rig::{Rig, with_phones};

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
