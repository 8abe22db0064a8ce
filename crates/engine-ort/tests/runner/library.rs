use std::fs;
use std::path::Path;

use pocketbench_protocol::Hello;

use super::*;

#[track_caller]
fn assert_unusable(library: &Path, cause: &str) {
    let events = converse(Command::new(RUNNER).env("ORT_DYLIB_PATH", library), &[]);
    let words = [cause, "ORT_DYLIB_PATH", "pocketbench build ort"];
    assert_error(&events[0], FailureKind::Failed, &words);
}

fn compile(source: &str, library: &Path) {
    let file = library.with_extension("c");
    fs::write(&file, source).unwrap();
    let mut cc = Command::new("cc");
    assert!(cc.args(["-shared", "-fPIC", "-o"]).args([library, &file]).status().unwrap().success());
}

#[test]
fn the_library_beside_the_runner_is_the_pinned_one() {
    let events = converse(Command::new(RUNNER).env("ORT_DYLIB_PATH", ""), &[]);
    let [Event::Hello(Hello { engine, .. })] = &events[..] else { panic!("{events:?}") };
    let version = engine.version.split(' ').nth(2).unwrap();
    assert!(include_str!("../../engine.toml").contains(&format!("version = \"{version}\"")));
}

#[test]
fn a_runner_with_no_library_says_how_to_get_it() {
    // A link, as a copy that another test's child has inherited open can't be executed.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let runner = folder.path().join("runner");
    fs::hard_link(RUNNER, &runner).unwrap();
    let events = converse(Command::new(runner).env_remove("ORT_DYLIB_PATH"), &[]);
    assert_error(&events[0], FailureKind::Failed, &["no such file", "pocketbench build ort"]);
}

#[test]
fn a_missing_garbled_foreign_or_old_library_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("lib.so");
    assert_unusable(&library, "no such file");
    assert_unusable(folder.path(), "no such file");
    fs::write(&library, "<html>").unwrap();
    assert_unusable(&library, "dlopen failed: ");
    compile("int other;", &library);
    assert_unusable(&library, "some other library");

    let old = r#"static const char *version(void) { return "1.12.1"; }
        static void *base[] = {0, version};
        void *OrtGetApiBase(void) { return base; }"#;
    compile(old, &library);
    assert_unusable(&library, "1.12.1 is too old");
    if cfg!(target_os = "linux") {
        fs::write(&library, &fs::read(&library).unwrap()[..2000]).unwrap();
        assert_unusable(&library, "incomplete");
    }
}
