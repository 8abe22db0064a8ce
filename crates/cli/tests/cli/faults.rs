//! A runner that goes wrong is a row. The other cells go on, and nothing stored is lost.

use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::Duration;

use assert_cmd::assert::OutputAssertExt;
use serde_json::Value;

use crate::fixture::{Fixture, QUICK, stderr, stdout};

const LOADED: &str =
    r#"read -r job || exit; echo '{"type":"loaded","load_ns":5,"placement":{"backend":"cpu"}}'"#;
const GENERATED: &str = r#"read -r job; echo '{"type":"generated","output_ids":[1,2,3,4],"trace":{"prompt_tokens":16,"prefill_ns":1,"token_ns":[2,3,4,5]}}'"#;

/// Runs a scripted runner beside llama.cpp, and returns the reason of its failed row.
fn reason_for(fixture: &Fixture, body: &str) -> String {
    fixture.add_engine("broken", body);
    let run =
        format!("run --model tiny.gguf --engine broken,llamacpp --no-check --timeout 5 {QUICK}");
    let table = stdout(&fixture.run(&run).code(1));
    assert!(table.contains("failed"), "{table}");

    let (broken, sound) = (fixture.summary_of("broken"), fixture.summary_of("llamacpp"));
    assert_eq!((&sound["status"], &sound["rounds"]), (&"ok".into(), &3.into()));
    assert_eq!((&broken["status"], &broken["decode_tps"]), (&"failed".into(), &Value::Null));
    broken["reason"].as_str().unwrap().into()
}

#[test]
fn a_crash_is_a_failed_row_with_the_last_words_and_no_private_path() {
    let fixture = Fixture::new();
    let reason = reason_for(&fixture, "read -r job; echo \"bad tensor: $job\" >&2; kill -SEGV $$");
    assert!(reason.contains("SIGSEGV") && reason.contains("bad tensor"), "{reason}");
    assert!(reason.contains("<folder>/tiny.gguf"), "{reason}");
}

#[test]
fn a_stored_reason_holds_no_folder_and_nothing_of_the_users_prompt() {
    let fixture = Fixture::new();
    fixture.write("prompts.txt", "Jane Roe has diabetes");
    fixture.add_engine(
        "echoing",
        r#"read -r job; echo '{"type":"loaded","load_ns":5,"placement":{"backend":"cpu"}}'
read -r job; exec >&2
echo "dlopen($HOME/Client Work/Falcon/qnn.so) failed; tried file:///mnt/acme/x.so, path:/mnt/acme"
echo "at 'Roe has diabetes' in ${job#*prompt_ids}"; exit 3"#,
    );
    let run = "run --model tiny.gguf --engine echoing --no-check --prompts prompts.txt --threads 1";
    let said = crate::fixture::stderr(&fixture.run(&format!("{run} --out out.jsonl")).code(1));
    assert!(said.contains("Client Work"), "{said}");
    let reason = fixture.summary_of("echoing")["reason"].as_str().unwrap().to_owned();
    let expected = "dlopen(<folder>/qnn.so) failed; tried file:<folder>/x.so, path:<folder> | \
        at '<prompt>' in \":[<ids>";
    assert!(reason.contains(expected), "{reason}");
}

#[test]
fn a_hang_is_a_failed_row() {
    let reason = reason_for(&Fixture::new(), "read -r job; echo waiting for a lock >&2; sleep 600");
    assert!(reason.contains("waiting for a lock"), "{reason}");
}

#[test]
fn a_runner_that_does_other_work_than_it_was_given_is_a_failed_row() {
    let short = GENERATED.replace("\"prompt_tokens\":16", "\"prompt_tokens\":12");
    let reason = reason_for(&Fixture::new(), &format!("{LOADED}\n{short}"));
    assert!(reason.contains("expected 16 prompt tokens"), "{reason}");

    let reason = reason_for(&Fixture::new(), &LOADED.replace("cpu", "vulkan"));
    assert!(reason.contains("asked for cpu, but the engine used vulkan"), "{reason}");
}

#[test]
fn a_crash_in_a_later_round_keeps_the_earlier_samples() {
    let fixture = Fixture::new();
    let once = format!("{LOADED}\n[ -e ran ] && exit 3\ntouch ran\n{GENERATED}\n{GENERATED}\ncat");
    reason_for(&fixture, &once);
    let cell = fixture.summary_of("broken")["cell"].clone();
    assert_eq!(fixture.records("sample").iter().filter(|sample| sample["cell"] == cell).count(), 1);
}

#[test]
fn a_model_that_the_engine_refuses_does_not_stop_the_other_models() {
    let fixture = Fixture::new();
    let mut model = std::fs::read(fixture.path("tiny.gguf")).unwrap();
    let architecture = b"\x05\0\0\0\0\0\0\0llama";
    let at = model.windows(13).position(|bytes| bytes == architecture).unwrap();
    model[at + 8..at + 13].copy_from_slice(b"vicun");
    fixture.write("future.gguf", model);

    fixture.run(&format!("run --model future.gguf,tiny.gguf --rounds 1 {QUICK}")).success();
    let mut rows = fixture.records("summary");
    rows.sort_by_key(|summary| summary["cell"].as_u64());
    assert_eq!((&rows[0]["status"], &rows[1]["status"]), (&"unsupported".into(), &"ok".into()));
    assert!(rows[0]["reason"].as_str().unwrap().contains("unknown model architecture"));
}

/// A run that would last for hours, once it has stored two samples.
fn long_run(fixture: &Fixture) -> Child {
    let mut run = fixture.pocketbench(&format!("run --model tiny.gguf --rounds 9999 {QUICK}"));
    let mut child = run.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    while !fixture.path("out.jsonl").exists() || fixture.records("sample").len() < 2 {
        assert!(child.try_wait().unwrap().is_none(), "the run ended early");
        sleep(Duration::from_millis(20));
    }
    child
}

#[test]
fn ctrl_c_prints_the_finished_rounds_and_exits_with_130() {
    let fixture = Fixture::new();
    let run = long_run(&fixture);
    fixture.command("sh").args(["-c", &format!("kill -INT {}", run.id())]).assert().success();
    let table = stdout(&run.wait_with_output().unwrap().assert().code(130));
    assert!(table.contains("incomplete"), "{table}");
    assert!(fixture.records("summary").is_empty());
}

#[test]
fn a_killed_runs_file_can_be_reported_and_appended_to() {
    let fixture = Fixture::new();
    let mut run = long_run(&fixture);
    run.kill().unwrap();
    run.wait().unwrap();
    let before = fixture.read("out.jsonl") + r#"{"schema":1,"type":"sample","ru"#;
    fixture.write("out.jsonl", &before);

    fixture.run(&format!("run --model tiny.gguf --rounds 1 {QUICK}")).success();
    assert!(fixture.read("out.jsonl").starts_with(&before));
    let report = fixture.run("report out.jsonl --format json").success();
    assert_eq!(serde_json::from_str::<Vec<Value>>(&stdout(&report)).unwrap().len(), 2);
    assert!(stderr(&report).starts_with("warning: "));
}
