//! What is kept in `POCKETBENCH_HOME`: damage to it, and `clean`.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;
use walkdir::WalkDir;

use crate::fixture::{Fixture, QUICK};

fn files(fixture: &Fixture, folder: &str) -> Vec<PathBuf> {
    let entries = WalkDir::new(fixture.path(folder)).sort_by_file_name().into_iter().flatten();
    entries.map(|entry| entry.into_path()).filter(|path| path.is_file()).collect()
}

fn measure(fixture: &Fixture) -> Value {
    fixture.run(&format!("run --model tiny.gguf --rounds 1 {QUICK}")).success();
    fixture.summary_of("llamacpp")["check"].clone()
}

fn grow_numbers(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => {
            *value = (number.as_f64().unwrap() + 9.0).into()
        }
        Value::Number(number) => *value = (number.as_i64().unwrap() + 1).into(),
        Value::Array(items) => items.iter_mut().for_each(grow_numbers),
        Value::Object(fields) => fields.values_mut().for_each(grow_numbers),
        _ => {}
    }
}

#[test]
fn a_damaged_entry_that_still_parses_is_worked_out_again() {
    let fixture = Fixture::new();
    let check = measure(&fixture);
    for shelf in ["home/logits", "home/tokens"] {
        let entries = files(&fixture, shelf);
        let read = || Vec::from_iter(entries.iter().map(|path| fs::read_to_string(path).unwrap()));
        let sound = read();
        assert!(!sound.is_empty(), "{shelf}");
        for (path, text) in entries.iter().zip(&sound) {
            let mut entry: Value = text.parse().unwrap();
            grow_numbers(&mut entry);
            fs::write(path, entry.to_string()).unwrap();
        }
        assert_eq!((&measure(&fixture), read()), (&check, sound), "{shelf}");
    }
}

#[test]
fn a_run_whose_options_were_kept_with_no_seal_is_resumed() {
    let fixture = Fixture::new();
    measure(&fixture);
    for kept in files(&fixture, "home/runs") {
        let entry: Value = fs::read_to_string(&kept).unwrap().parse().unwrap();
        fs::write(kept, entry["value"].to_string()).unwrap();
    }
    let whole = fixture.read("out.jsonl");
    fixture.write("out.jsonl", &whole[..whole.find(r#"{"schema":1,"type":"round""#).unwrap()]);
    fixture.run("run --resume --out out.jsonl").success();
    assert_eq!(fixture.summary_of("llamacpp")["context"], 20);
}

#[test]
fn clean_leaves_the_users_files_in_every_folder() {
    let fixture = Fixture::new();
    let folders = ["models/v1", "runs/v1", "media/v1", "checks/v1", "logits/v1/old", "tokens/v1"];
    for folder in folders.map(|folder| format!("home/{folder}")) {
        fs::create_dir_all(fixture.path(&folder)).unwrap();
        for name in ["finetune.gguf", "config.json"] {
            fixture.write(&format!("{folder}/{name}"), "mine");
        }
    }
    fixture.run("clean --device host").success();
    let kept = files(&fixture, "home");
    assert_eq!(kept.iter().filter(|path| fs::read(path).unwrap() == b"mine").count(), 12);

    measure(&fixture);
    fixture.write(&format!("home/runs/v1/{}.5f.new", "0".repeat(64)), "");
    fixture.run("clean --device host").success();
    assert_eq!(files(&fixture, "home"), kept);
}
