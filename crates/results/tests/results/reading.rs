use std::fs;

use pocketbench_results::*;
use pocketbench_testkit::records::*;
use proptest::prelude::*;

use crate::files::*;

fn whole() -> String {
    killed(6) + &summary_line(summary())
}

#[test]
fn a_file_reads_the_same_however_it_was_saved_or_joined() {
    for text in [whole(), killed(6)] {
        let windows = text.replace('\n', "\r\n\r\n");
        let forms: [Vec<u8>; 7] = [
            text.clone().into(),
            format!("\u{feff}{windows}").into(),
            utf16(&windows, u16::to_le_bytes),
            utf16(&text, u16::to_be_bytes).repeat(2),
            format!("\u{feff}{text}").repeat(2).into(),
            format!("\u{feff}{}", text.trim_end()).repeat(2).into(),
            text.replace("{\"", "{\"later\":[1],\"")
                .replace(r#"g":{"later":[1],"#, r#"g":{"#)
                .into(),
        ];
        for form in forms {
            assert_eq!(open(form), Ok(Results { rows: vec![summary()], ..Results::default() }));
        }
    }
}

#[test]
fn the_later_summary_of_a_cell_wins_and_runs_stay_apart() {
    let later = changed(|s| s.load_ms = Some(1.0));
    let other = changed(|s| s.cell.key.run = "r0".into());
    let text = whole() + &summary_line(other.clone()) + &summary_line(later.clone());
    assert_eq!(open(text).unwrap().rows, [later, other]);
}

#[test]
fn a_line_torn_at_any_byte_is_a_warning_at_the_end_or_before_a_new_run() {
    let last = summary_line(changed(|s| s.load_ms = Some(-1.5e-30)));
    let first = summary_line(summary());
    let cuts = (1..last.len() - 1).map(|cut| &last.as_bytes()[..cut]).collect::<Vec<_>>();
    let new_run = format!("\n{}", run_line());
    let bytes = [first.as_bytes(), &cuts.join(new_run.as_bytes())].concat();
    let results = open(bytes).unwrap();
    assert_eq!((results.rows, results.warnings.len()), (vec![summary()], cuts.len()));
    assert_has(&results.warnings[0], "r.jsonl: line 2:");

    let inside_a_character = &last.as_bytes()[..last.find('📱').unwrap() + 2];
    assert_eq!(open([first.as_bytes(), inside_a_character].concat()).unwrap().warnings.len(), 1);
}

#[test]
fn utf16_torn_inside_a_character_is_a_warning() {
    let bytes = utf16(&(whole() + "{\"name\":\"📱"), u16::to_le_bytes);
    for cut in 1..4 {
        assert_eq!(open(&bytes[..bytes.len() - cut]).unwrap().warnings.len(), 1);
    }
}

#[test]
fn any_other_bad_line_is_an_error_with_its_file_and_line() {
    let good = summary_line(summary());
    let cut = format!("{{\"schema\":1,\n{good}");
    let tails: [(&[u8], &str); 7] = [
        (cut.as_bytes(), "cut off"),
        (b"<html>", "pocketbench import"),
        (b"{\"schema\":1,\"type\":\"sample\"}", "missing field"),
        (b"{\"schema\":2,\"type\":\"summary\"}", "schema 2"),
        (b"{\"schema\":1,\"type\":\"\\u001b[2J\"}", "unknown record type"),
        (b"{\"a\":\"\xff", "not UTF-8"),
        (b"[1,", "not a pocketbench record"),
    ];
    for (tail, cause) in tails {
        let error = open([good.as_bytes(), b"\n", tail].concat()).unwrap_err();
        assert_has(&error, "r.jsonl: line 3: ");
        assert_has(&error, cause);
        assert!(!error.contains(char::is_control));
    }
}

#[test]
fn a_killed_run_is_summarised_from_its_finished_rounds() {
    let summary = open(killed(5)).unwrap().rows.remove(0);
    assert_eq!((summary.rounds, summary.cell.planned_rounds), (2, 3));
    assert_eq!((summary.speed.decode_tps, summary.load_ms), (Some(56.25), Some(250.0)));
}

#[test]
fn the_last_cell_record_wins() {
    let later = Cell { planned_rounds: 9, ..cell() };
    let text = killed(2) + &lines([Record::Cell(later.clone().into())]);
    assert_eq!(open(text).unwrap().rows[0].cell, later);
}

#[test]
fn two_tries_at_a_round_do_not_add_up_to_a_finished_one() {
    let again = lines([Record::Round(round(2, 999)), Record::Sample(samples().remove(3).into())]);
    assert_eq!(open(killed(3) + &again).unwrap().rows[0].rounds, 1);
}

#[test]
fn a_cell_with_nothing_to_summarise_is_left_out_with_a_warning() {
    let other = summary_line(changed(|s| s.cell.key.cell = 2));
    let orphans = lines(samples().into_iter().map(Box::new).map(Record::Sample));
    for (text, cause) in [(killed(1), "no round finished"), (orphans, "no cell record")] {
        let results = open(text.clone() + &other).unwrap();
        assert_eq!(results.rows.len(), 1);
        assert_has(&results.warnings[0], cause);
        assert_has(&open(text).unwrap_err(), cause);
    }
}

#[test]
fn folders_are_read_recursively_in_order_and_each_file_once() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    fs::create_dir(root.join("a")).unwrap();
    for name in ["b.jsonl", "a/z.jsonl", "notes.txt", "._b.jsonl"] {
        let text = summary_line(changed(|s| s.cell.key.run = name.into())) + "{";
        fs::write(root.join(name), text).unwrap();
    }
    let results = read(&[root.into(), root.join("a/../b.jsonl")]).unwrap();
    let runs: Vec<_> = results.rows.iter().map(|s| s.cell.key.run.as_str()).collect();
    assert_eq!((runs, results.warnings.len()), (vec!["a/z.jsonl", "b.jsonl"], 2));
}

#[test]
fn paths_are_read_as_given_and_once_sorted_as_their_folder_is() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("a")).unwrap();
    let names = ["b.jsonl", "a.jsonl", "a/z.jsonl"];
    let mut paths = names.map(|name| folder.path().join(name));
    for (name, path) in names.iter().zip(&paths) {
        fs::write(path, summary_line(changed(|s| s.cell.key.run = name.to_string()))).unwrap();
    }
    let given = read(&paths).unwrap().rows;
    assert_eq!(Vec::from_iter(given.iter().map(|s| &s.cell.key.run)), names);
    paths.sort();
    assert_eq!(read(&paths).unwrap(), read(&[folder.path().into()]).unwrap());
}

#[test]
fn a_missing_path_or_no_results_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let error = |path| read(&[path]).unwrap_err().to_string();
    assert_has(&error(folder.path().join("gone")), "gone does not exist");
    assert_has(&error(folder.path().into()), "no results in");
    assert_has(&open("").unwrap_err(), "no results in");
}

proptest! {
    #![proptest_config(pocketbench_testkit::seeded())]

    #[test]
    fn a_damaged_file_gives_results_or_one_line_of_error(at: prop::sample::Index, byte: u8) {
        let mut bytes = killed(6).into_bytes();
        *at.get_mut(&mut bytes) = byte;
        match open(bytes) {
            Ok(results) => prop_assert!(!results.rows.is_empty()),
            Err(error) => prop_assert!(error.contains("r.jsonl") && !error.contains(char::is_control)),
        }
    }
}
