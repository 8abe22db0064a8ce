//! `--resume` finishes the plan that was stored, or refuses and changes nothing.

use std::fs;

use assert_cmd::assert::OutputAssertExt;
use itertools::Itertools;
use serde_json::{Map, Value};

use super::audit::{assert_complete, of_type};
use super::background::Background;
use super::phones::files_under;
use super::rig::{ODD_NAME, Rig, WORK, with_phones};
use super::toy::HANG_IN_CASE_2;
use crate::fixture::{assert_refused, stderr, stdout};

const FRAGMENT: &str = r#"{"schema":1,"type":"sample","ru"#;

/// Leaves a run with one sample, and returns its file's text.
fn interrupted(rig: &Rig) -> String {
    rig.add_toy(HANG_IN_CASE_2);
    let mut run = rig.start("");
    run.wait_for(|| rig.phone().pauses() == 1);
    run.ctrl_c();
    rig.stored()
}

#[test]
fn alone_it_recalls_the_options_from_any_folder() {
    with_phones(1, |rig| {
        let before = interrupted(rig);
        let mut resume = rig.pocketbench("run --resume --out out.jsonl");
        resume.current_dir(rig.fixture.path("disk")).assert().success();
        rig.assert_survived(&before, 1);
    });
}

#[test]
fn options_for_going_on_join_the_recalled_ones_and_a_forgotten_address_is_dialled() {
    with_phones(1, |rig| {
        let before = interrupted(rig);
        rig.fixture.command("adb").arg("disconnect").assert().success();
        let resume = "run --resume --out disk/out.jsonl --reconnect=600 --device 127.0.0.1:555";
        rig.pocketbench(resume).assert().success();
        rig.assert_survived(&before, 1);
    });
}

#[test]
fn part_of_a_plan_is_refused_before_the_default_model_is_fetched() {
    with_phones(1, |rig| {
        interrupted(rig);
        let resume = rig.pocketbench("run --resume --out disk/out.jsonl --threads 1").assert();
        assert_refused(resume, &["tiny:", "with no --model"]);
    });
}

#[test]
fn with_neither_a_run_nor_a_plan_it_starts_nothing() {
    let fixture = crate::fixture::Fixture::new();
    assert_refused(fixture.run("run --resume --out out.jsonl"), &["no run to resume"]);
    assert!(!fixture.path("out.jsonl").exists());
}

#[test]
fn with_no_out_it_takes_the_newest_file_in_results() {
    with_phones(1, |rig| {
        rig.add_toy(HANG_IN_CASE_2);
        let run = format!("run --device adb --engine toy --model tiny.gguf --no-check {WORK}");
        let mut run = Background::start(rig.pocketbench(&run));
        run.wait_for(|| rig.phone().pauses() == 1);
        run.kill();
        rig.out = format!("results/{}", files_under(&rig.fixture.path("results"))[0]);
        let before = rig.stored();
        rig.fixture.write("results/run-2020-01-01-000000-abcdef.jsonl", &before);

        rig.pocketbench("run --resume").assert().success();
        rig.assert_survived(&before, 1);
        assert_eq!(rig.fixture.read("results/run-2020-01-01-000000-abcdef.jsonl"), before);
    });
}

#[test]
fn a_file_that_was_torn_or_saved_by_an_editor_is_finished() {
    with_phones(1, |rig| {
        let text = interrupted(rig);
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        for (whole, tail) in [
            (text.as_str(), FRAGMENT),
            (&text, "\0\0\0\0"),
            (text.trim_end(), ""),
            (&windows, ""),
            (&windows, FRAGMENT),
        ] {
            rig.fixture.write(&rig.out, format!("{whole}{tail}"));
            rig.resume().success();
            rig.assert_survived(whole, 1);
        }
    });
}

#[test]
fn a_finished_run_gains_nothing_and_prints_its_table_again() {
    with_phones(1, |rig| {
        rig.add_toy(":");
        let table = stdout(&rig.run("").success());
        let before = rig.stored();
        assert_eq!(stdout(&rig.resume().success()), table);
        assert_eq!((rig.fixture.read(&rig.out), rig.phone().cases_begun()), (before, 4));
        rig.assert_tidy();
    });
}

#[test]
fn other_options_are_refused_and_the_file_is_not_touched() {
    with_phones(1, |rig| {
        let before = interrupted(rig);
        let torn = format!("{before}{FRAGMENT}");
        rig.fixture.write(&rig.out, &torn);
        rig.add_toy_named("toy2", ":");
        let refuses = |options: &str, difference: &str| {
            assert_refused(rig.run(&format!("--resume {options}")), &["can't resume", difference]);
            assert_eq!(rig.fixture.read(&rig.out), torn);
        };
        refuses("--rounds 3", "rounds");
        refuses("--prompt-tokens 20", "prompts");
        refuses("--engine toy,toy2", "has no cell of toy2");
        refuses("--device host --engine llamacpp --no-check", "another device");

        rig.shell("mv tiny.gguf kept.gguf; cp kept.gguf tiny.gguf");
        rig.add_other_model("tiny.gguf");
        refuses("", "weights");
        rig.shell("mv kept.gguf tiny.gguf");
        rig.run("--resume").success();
        rig.assert_survived(&before, 1);
    });
}

#[test]
fn a_run_that_may_add_rounds_is_held_to_those_that_it_began_with() {
    with_phones(1, |rig| {
        rig.add_toy(HANG_IN_CASE_2);
        let mut run = rig.start("--rounds auto");
        run.wait_for(|| rig.phone().pauses() == 1);
        run.ctrl_c();
        assert_refused(rig.run("--resume --rounds 2"), &["can't resume", "rounds"]);
    });
}

#[test]
fn a_run_that_is_still_going_is_not_resumed() {
    with_phones(1, |rig| {
        rig.add_toy("[ $n != 2 ] || hold");
        let mut run = rig.start("");
        run.wait_for(|| rig.phone().pauses() == 1);
        let before = rig.stored();
        assert_refused(rig.resume(), &["still writing"]);
        rig.phone().release();
        run.finish().success();
        rig.assert_survived(&before, 1);
    });
}

#[test]
fn with_no_run_stored_yet_it_starts_one() {
    with_phones(1, |rig| {
        rig.add_toy(":");
        assert!(stderr(&rig.run("--resume").success()).contains("no run to resume"));
        rig.assert_survived("", 1);

        rig.fixture.write(&rig.out, r#"{"schema":1,"type":"run","ru"#);
        rig.run("--resume").success();
        rig.assert_survived("", 1);
    });
}

/// The lines of the file's run in that place.
fn nth_run(rig: &Rig, place: usize) -> String {
    let id = rig.records("run")[place]["run"].to_string();
    rig.stored().split_inclusive('\n').filter(|line| line.contains(&id)).collect()
}

#[test]
fn among_several_runs_it_finishes_the_one_that_was_cut_short() {
    with_phones(1, |rig| {
        interrupted(rig);
        rig.run("").success();
        rig.run("--rounds 1").success();
        let before = rig.stored();
        rig.resume().success();
        assert!(rig.stored().starts_with(&before));
        assert_eq!(rig.count("run"), 3);
        (0..3).for_each(|place| assert_complete(&nth_run(rig, place), 1));
        rig.assert_tidy();
    });
}

#[test]
fn mending_a_torn_line_does_not_cut_off_a_run_that_began_meanwhile() {
    with_phones(1, |rig| {
        let before = interrupted(rig);
        rig.fixture.write(&rig.out, format!("{before}{FRAGMENT}"));
        rig.wrap_adb(
            r#"[ "$1" != devices ] || { : >reopened; until [ -e go ]; do sleep 0.02; done; }"#,
        );
        let mut resumed = rig.start("--resume");
        resumed.wait_for(|| rig.fixture.path("reopened").exists());
        let mut other = rig.start("--device host --engine llamacpp --no-check");
        other.wait_to_say("Waiting for");
        rig.fixture.write("go", "");
        resumed.finish().success();
        other.finish().success();
        assert!(rig.stored().starts_with(&before));
        (0..2).for_each(|place| assert_complete(&nth_run(rig, place), 1));
    });
}

#[test]
fn a_run_that_is_cut_at_any_line_finishes_to_the_same_samples_in_the_same_order() {
    with_phones(1, |rig| {
        rig.add_toy(":");
        rig.add_toy_named("toy2", ":");
        rig.run("--engine toy,toy2").success();
        let order = |text: &str| -> Vec<_> {
            let samples = of_type(text, "sample").into_iter();
            samples.map(|sample| ["cell", "round", "case"].map(|key| sample[key].clone())).collect()
        };
        let whole = rig.stored();
        assert_eq!(whole.lines().count(), 17);
        for (end, _) in whole.match_indices('\n') {
            let before = &whole[..=end];
            rig.fixture.write(&rig.out, before);
            rig.resume().success();
            rig.assert_survived(before, 2);
            assert_eq!(order(&rig.stored()), order(&whole));
        }
    });
}

#[test]
fn a_file_with_only_the_first_releases_fields_is_finished() {
    const FIELDS: &str = "schema type run started pocketbench seed cell device engine backend model \
        quant threads context planned_rounds workload weights runner check round load_ns warmup_ns \
        placement case trace memory output_hash";
    with_phones(1, |rig| {
        let text = interrupted(rig);
        let plain = |line| {
            let mut record: Map<String, Value> = serde_json::from_str(line).unwrap();
            record.retain(|name, _| FIELDS.split(' ').contains(&name.as_str()));
            format!("{}\n", Value::Object(record))
        };
        let before: String = text.lines().map(plain).collect();
        assert!(text.contains("conditions") && !before.contains("conditions"));
        rig.fixture.write(&rig.out, &before);
        fs::remove_dir_all(rig.fixture.path("home/runs")).unwrap();
        rig.run("--resume").success();
        assert!(rig.stored().starts_with(&before));
        let row = &rig.records("summary")[0];
        assert_eq!((&row["supersedes"], &row["rounds"]), (&1.into(), &2.into()));
        assert_eq!((rig.count("sample"), rig.count("summary")), (1 + 4, 1));
    });
}

#[test]
fn odd_names_stay_text_through_a_push_a_copy_a_resume_and_a_clean() {
    with_phones(1, |rig| {
        rig.add_toy(HANG_IN_CASE_2);
        rig.out = format!("{ODD_NAME}/{ODD_NAME}.jsonl");
        let models = ["1", "2"].map(|number| format!("{ODD_NAME}{number}.gguf"));
        for model in &models {
            fs::copy(rig.fixture.path("tiny.gguf"), rig.fixture.path(model)).unwrap();
        }
        let mut command = rig.command("--model");
        command.args([&models[0], "--model", &models[1]]);
        let mut run = Background::start(command);
        run.wait_for(|| rig.phone().pauses() == 1);
        let said = stderr(&run.ctrl_c());
        let before = rig.stored();
        rig.follow_hint(&said).success();
        rig.assert_survived(&before, 2);
        let files = rig.phone().our_files();
        assert!(
            models.iter().all(|model| files.iter().any(|file| file.ends_with(model))),
            "{files:?}"
        );

        rig.pocketbench("clean").assert().success();
        assert_eq!(rig.phone().our_files(), [""; 0]);
        rig.assert_tidy();
    });
}
