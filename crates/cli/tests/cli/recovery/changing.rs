//! A row holds one model, runner and system from first round to last, or it fails with the cause.

use std::fs;

use pocketbench_testkit::Specimen;
use serde_json::json;

use super::rig::{Rig, with_phones};
use super::toy::HANG_IN_CASE_3;
use crate::fixture::{Fixture, POCKETBENCH, QUICK, assert_refused, checkout, stderr};
use crate::scripted;

/// Flips a byte of the file in `$file`, and puts its date back.
const SPOIL: &str = "cp -p $file spoilt; printf X | dd of=$file bs=1 seek=99 conv=notrunc 2>/dev/null; \
                     touch -r spoilt $file";

/// Three rounds of one case on the host, the second of which does `fault`.
fn with_fault_in_round_2(fault: &str) -> (Fixture, assert_cmd::assert::Assert) {
    let fixture = Fixture::new();
    scripted::add(&fixture, &format!("printf x >>cases; [ $(cat cases) != xx ] || {{ {fault}; }}"));
    fixture.write("runners/pocketbench-toy.libraries", "libtoy.so\n");
    fixture.write("runners/libtoy.so", "1");
    let ran =
        fixture.run(&format!("run --engine toy --model tiny.gguf --no-check --rounds 3 {QUICK}"));
    (fixture, ran)
}

#[track_caller]
fn assert_failed(row: &serde_json::Value, cause: &str) {
    assert_eq!(json!([row["status"], row["decode_tps"]]), json!(["failed", null]), "{row}");
    assert!(row["reason"].as_str().unwrap().starts_with(cause), "{row}");
}

#[test]
fn a_file_that_changes_on_the_host_fails_the_row_and_its_sample_is_not_stored() {
    let (model, runner) =
        ("the model's file was changed", "the runner or one of its libraries was");
    let toy = "runners/pocketbench-toy";
    for (fault, cause) in [
        ("cp tiny.gguf new; echo >>new; mv new tiny.gguf".to_owned(), model),
        (format!("file=tiny.gguf; {SPOIL}"), model),
        ("rm tiny.gguf".into(), model),
        (": >tiny.gguf; kill -BUS $$".into(), model),
        (format!("cp {toy} new; echo >>new; mv new {toy}"), runner),
        ("echo 2 >runners/libtoy.so".into(), runner),
    ] {
        let (fixture, ran) = with_fault_in_round_2(&fault);
        ran.code(1);
        assert_failed(&fixture.summary_of("toy"), cause);
        assert_eq!(fixture.records("sample").len(), 1, "{fault}");
    }
}

#[test]
fn a_model_that_was_swapped_and_put_back_costs_only_that_case() {
    let (fixture, ran) = with_fault_in_round_2(
        "mv tiny.gguf away; mv away tiny.gguf; tokens=1000000,5000000,9000000,13000000",
    );
    assert!(stderr(&ran.success()).contains("one of its files was touched"));
    let ends =
        fixture.records("sample").into_iter().map(|sample| sample["trace"]["token_ns"][3].clone());
    assert_eq!(Vec::from_iter(ends), [4_000_000; 3]);
}

#[test]
fn a_model_that_is_replaced_before_it_is_tokenized_leaves_nothing_under_the_old_ones_hash() {
    let fixture = Fixture::new();
    scripted::add(&fixture, ":");
    fixture.add_runner(
        "toy",
        &format!("echo >>tiny.gguf\n{}", fixture.read("runners/pocketbench-toy")),
    );
    let ran = fixture.run(&format!("run --engine toy --model tiny.gguf --no-check {QUICK}"));
    assert_refused(ran, &["tiny.gguf has changed since it was read"]);
    assert!(!fixture.path("home/tokens").exists());
}

#[test]
fn a_drafter_a_projector_and_an_image_are_watched_too() {
    let real = std::path::Path::new(POCKETBENCH).with_file_name("pocketbench-llamacpp");
    let vision = "vision/model.gguf --image photo.jpg";
    for (options, file, cause) in [
        ("gemma.gguf --draft assistant.gguf --draft-tokens 1", "assistant.gguf", "the drafter's"),
        (vision, "vision/mmproj-f16.gguf", "the projector's"),
        (vision, "photo.jpg", "the image or recording"),
    ] {
        let fixture = Fixture::with(&[
            ("gemma.gguf", Specimen::Gemma4),
            ("assistant.gguf", Specimen::Gemma4Assistant),
            ("vision/model.gguf", Specimen::VisionDecoder),
            ("vision/mmproj-f16.gguf", Specimen::VisionProjector),
        ]);
        let photo = checkout().join("crates/testkit/media/progressive.jpg");
        fs::copy(photo, fixture.path("photo.jpg")).unwrap();
        let fault = format!("! grep -qs '\"round\":2' out.jsonl || echo >>{file}");
        fixture.add_runner("relay", &format!("{fault}\nexec '{}'", real.display()));
        let run =
            "run --engine relay --no-check --threads 1 --gen-tokens 4 --rounds 3 --out out.jsonl";
        fixture.run(&format!("{run} --model {options}")).code(1);
        let mut rows = fixture.records("summary");
        rows.retain(|row| row["status"] != "ok");
        assert_eq!(rows.len(), 1, "{options}");
        assert_failed(&rows[0], cause);
    }
}

#[test]
fn a_tool_that_is_replaced_fails_its_row() {
    let fixture = Fixture::new();
    fixture.add_runner(
        "tool",
        r#"! grep -qs '"type":"sample"' ../out.jsonl || echo 2 >libggml.so
while [ $# -gt 1 ]; do eval "flag_${1##*-}=\$2"; shift 2; done
echo '[{"build_commit":"a","build_number":7,"cpu_info":"x","gpu_info":"","backends":"CPU",
"model_filename":"m.gguf","model_type":"llama 1B Q4_0","n_gpu_layers":0,"devices":"none","n_threads":1,
"n_prompt":'$flag_p',"n_gen":'$flag_n',"n_depth":'$flag_d',"avg_ns":1,"avg_ts":40}]'"#,
    );
    fs::create_dir(fixture.path("tools")).unwrap();
    fs::rename(fixture.path("runners/pocketbench-tool"), fixture.path("tools/llama-bench"))
        .unwrap();
    fixture.write("tools/libggml.so", "1");
    fixture.run(&format!("run --tool tools --model tiny.gguf --rounds 3 {QUICK}")).code(1);
    assert_failed(
        &fixture.summary_of("llama-bench"),
        "the tool or one of its libraries was changed",
    );
    assert_eq!(fixture.records("sample").len(), 1);
}

/// Changes one byte of a pushed file, and neither its size nor its date.
fn spoil_on_phone(rig: &Rig, name: &str) {
    let file = format!("file=$(echo $VIRTUAL_PHONE_ROOT/data/local/tmp/pocketbench/*/*/{name})");
    rig.shell(&format!("{file}; {SPOIL}"));
}

#[test]
fn a_pushed_file_that_changes_during_a_run_fails_the_row() {
    with_phones(1, |rig| {
        rig.add_toy("[ $n != 2 ] || hold");
        for (name, cause) in [
            ("tiny.gguf", "the model's file was changed or removed on the device"),
            ("pocketbench-toy", "the runner or one of its libraries was changed"),
        ] {
            rig.shell("cd $VIRTUAL_PHONE_ROOT/toy; : >cases; rm -f pauses released");
            rig.fixture.write(&rig.out, "");
            let mut run = rig.start("");
            run.wait_for(|| rig.phone().pauses() == 1);
            spoil_on_phone(rig, name);
            rig.phone().release();
            run.finish().code(1);
            assert_failed(&rig.records("summary")[0], cause);
            assert_eq!(rig.count("sample"), 1);
        }
    });
}

#[test]
fn a_pushed_file_that_changed_between_runs_is_sent_again_and_never_copied() {
    with_phones(1, |rig| {
        rig.add_toy(":");
        rig.run("").success();
        rig.shell("cp tiny.gguf copy.gguf");
        let same = |name| format!("cmp {name} $VIRTUAL_PHONE_ROOT/data/local/tmp/*/*/*/${{0##*/}}");
        for (pushed, model, local) in [
            ("tiny.gguf", "tiny.gguf", "tiny.gguf"),
            ("pocketbench-toy", "tiny.gguf", "runners/pocketbench-toy"),
            ("tiny.gguf", "copy.gguf", "copy.gguf"),
        ] {
            spoil_on_phone(rig, pushed);
            rig.run(&format!("--model {model}")).success();
            let compared = rig.fixture.command("sh").args(["-c", &same(local), local]).status();
            assert!(compared.unwrap().success(), "{local}");
        }
    });
}

#[test]
fn a_model_that_is_replaced_while_it_is_pushed_is_not_kept_under_the_old_ones_name() {
    with_phones(1, |rig| {
        rig.add_toy(":");
        rig.add_other_model("other.gguf");
        rig.wrap_adb(r#"case "$3 $4" in push*.gguf) mv other.gguf tiny.gguf ;; esac"#);
        assert_refused(rig.run(""), &["tiny.gguf", "has changed since it was read"]);
        let files = rig.phone().our_files();
        assert!(!files.iter().any(|file| file.starts_with("models")), "{files:?}");
    });
}

const UPDATED: &str = "[ro.serialno]: [SLAB0]\n[ro.build.version.security_patch]: [2026-12-01]\n";

#[test]
fn a_system_update_fails_the_row_with_or_without_a_reconnection() {
    with_phones(1, |rig| {
        rig.add_toy("[ $n != 3 ] || hold");
        let (phone, before) = (rig.phone(), rig.phone().read("/sensors/properties"));
        for reconnects in [true, false] {
            rig.shell("cd $VIRTUAL_PHONE_ROOT/toy; : >cases; rm -f pauses");
            rig.fixture.write(&rig.out, "");
            phone.write("/sensors/properties", &before);
            let mut run = rig.start("");
            run.wait_for(|| phone.pauses() == 1);
            phone.write("/sensors/properties", UPDATED);
            if reconnects {
                phone.disconnect()
            } else {
                phone.release()
            }
            run.finish().code(1);
            assert_failed(&rig.records("summary")[0], "the device's system was updated");
            assert_eq!(rig.count("sample"), 2);
        }
    });
}

#[test]
fn a_run_is_not_resumed_after_a_system_update() {
    with_phones(1, |rig| {
        rig.add_toy(HANG_IN_CASE_3);
        let mut run = rig.start("");
        run.wait_for(|| rig.phone().pauses() == 1);
        run.ctrl_c();
        rig.phone().write("/sensors/properties", UPDATED);
        assert_refused(rig.resume(), &["can't resume", "system version"]);
    });
}
