//! A disk is full, on the phone or on the host.

use std::fs;

use assert_cmd::assert::OutputAssertExt;

use super::phones::files_under;
use super::rig::{Rig, with_phones};
use crate::fixture::{assert_refused, stderr};

impl Rig {
    /// Puts the results file on a small disk of its own.
    pub fn mount_disk(&self) {
        self.shell("mount -t tmpfs -o size=8m none disk");
    }

    /// The file can still grow to the end of its last page.
    pub fn fill_disk(&self) {
        self.shell("! cat /dev/zero >disk/filler");
    }

    pub fn free_disk(&self) {
        fs::remove_file(self.fixture.path("disk/filler")).unwrap();
    }

    fn limit_phone_to_one_model(&self) {
        let bytes = fs::metadata(self.fixture.path("tiny.gguf")).unwrap().len() * 3 / 2;
        self.shell(&format!(
            r#"mount -t tmpfs -o size={bytes} none "$VIRTUAL_PHONE_ROOT/data/local/tmp""#
        ));
    }
}

#[test]
fn of_two_models_that_only_fit_singly_neither_is_pushed() {
    with_phones(1, |rig| {
        rig.add_toy(":");
        rig.limit_phone_to_one_model();
        rig.add_other_model("other.gguf");
        assert_refused(rig.run("--model tiny.gguf,other.gguf"), &["out of storage", "clean"]);
        rig.shell("mkdir tools; cp runners/pocketbench-toy tools/llama-bench");
        let with_tool = "--model tiny.gguf,other.gguf --engine toy,llama-bench --tool tools";
        assert_refused(rig.run(with_tool), &["out of storage"]);
        let files = rig.phone().our_files();
        assert!(!files.iter().any(|file| file.starts_with("models")), "{files:?}");
        assert!(!rig.out_path().exists());

        rig.run("--model other.gguf").success();
        rig.assert_survived("", 1);
    });
}

#[test]
fn clean_works_on_a_phone_with_no_byte_free() {
    with_phones(1, |rig| {
        rig.add_toy(":");
        rig.limit_phone_to_one_model();
        rig.run("").success();
        rig.shell(
            r#"cd "$VIRTUAL_PHONE_ROOT/data/local/tmp"; rm pocketbench/lock; ! cat /dev/zero >filler"#,
        );
        rig.pocketbench("clean").assert().success();
        assert_eq!(files_under(&rig.phone().path("/data/local/tmp")), ["filler"]);
        rig.assert_tidy();
    });
}

#[test]
fn a_full_disk_on_the_host_stops_the_run_until_there_is_room_to_resume() {
    with_phones(1, |rig| {
        rig.add_toy("[ $n != 3 ] || hold");
        rig.mount_disk();
        let mut run = rig.start("--rounds 6");
        run.wait_for(|| rig.phone().pauses() == 1);
        rig.fill_disk();
        let before = rig.stored();
        rig.phone().release();
        let said = stderr(&run.finish().code(1));
        assert!(said.contains("can't append to disk/out.jsonl: No space left"), "{said}");
        rig.assert_tidy();

        assert!(stderr(&rig.resume().code(1)).contains("No space left"));
        let whole = rig.stored();
        assert!(whole.starts_with(&before));
        rig.free_disk();
        rig.follow_hint(&said).success();
        rig.assert_survived(&whole, 1);
    });
}
