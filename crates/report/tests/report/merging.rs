//! Copies of one run that were joined, cut or edited.

use std::fs;

use pocketbench_protocol::*;
use pocketbench_report::{Format, Rows, read_entries, read_rows, render_rows, summarize};
use proptest::prelude::*;
use serde_json::Value;

use crate::records::*;

fn line(record: Record) -> String {
    record.to_line().unwrap()
}

fn stored(summary: Summary) -> String {
    line(Record::Summary(summary.into()))
}

/// Eleven lines: a run of three rounds that has no summary.
fn unfinished() -> String {
    let run = Run { run: "r1".into(), started: "".into(), pocketbench: "0".into(), seed: 1 };
    let mut text = line(Record::Run(run)) + &line(Record::Cell(cell().into()));
    for (round, samples) in rounds().into_iter().zip(samples().chunks(2)) {
        text += &line(Record::Round(round));
        text.extend(samples.iter().cloned().map(Record::Sample).map(line));
    }
    text
}

fn open(bytes: impl AsRef<[u8]>) -> Result<Rows, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    read_rows(&[file.path().into()]).map_err(|error| format!("{error:#}"))
}

#[test]
fn an_early_copy_of_an_unfinished_run_changes_nothing() {
    let longer = Cell { planned_rounds: 9, ..cell() };
    let text = unfinished() + &line(Record::Cell(longer.into()));
    for count in 0..=12 {
        let early: String = text.split_inclusive('\n').take(count).collect();
        assert_eq!(open(text.clone() + &early), open(&text));
        assert_eq!(open(early + &text), open(&text));
    }
}

#[test]
fn the_summary_that_got_furthest_counts_in_any_order_and_is_no_clash() {
    let early = summarize(&cell(), &rounds(), &samples()[..2], None);
    let failed = summarize(&cell(), &rounds(), &samples(), Some(&Failure::failed("crashed")));
    for (old, new) in [(early, summary()), (summary(), failed)] {
        let (old_line, new_line) = (stored(old), stored(new.clone()));
        for text in [old_line.clone() + &new_line, new_line + &old_line] {
            let read = open(text).unwrap();
            assert_eq!((read.rows, read.warnings), (vec![new.clone().into()], vec![]));
        }
    }
}

#[test]
fn a_record_that_contradicts_an_earlier_one_is_one_warning_with_its_line() {
    let slower = |round| line(Record::Sample(sample(round, "a", trace(100, 900, 90), 10)));
    let renamed = Cell { model: "other".into(), ..cell() };
    let tails = [
        (slower(1) + &slower(2), "line 12: cell 1 of run r1 has this sample twice"),
        (line(Record::Round(round(3, 1))), "line 12: cell 1 of run r1 has this round twice"),
        (line(Record::Cell(renamed.into())), "line 12: cell 1 of run r1 has this cell record"),
        (stored(summary()) + &stored(changed(|s| s.load_ms = Some(1.0))), "line 13: cell 1"),
    ];
    for (tail, warning) in tails {
        let warnings = open(unfinished() + &tail).unwrap().warnings;
        assert_eq!(warnings.len(), 1, "{warnings:?}");
        assert_has(&warnings[0], warning);
    }
}

#[test]
fn a_file_torn_at_any_byte_can_be_joined_to_the_next_with_cat() {
    let (text, last) = (unfinished(), stored(summary()));
    let clean = open(&text).unwrap().rows;
    for cut in 1..last.len() - 1 {
        let between = ["", "\u{feff}", "\0\0"][cut % 3].as_bytes();
        let torn = [text.as_bytes(), &last.as_bytes()[..cut]].concat();
        let read = open([&torn, between, text.as_bytes()].concat()).unwrap();
        assert_eq!((&read.rows, read.warnings.len()), (&clean, 1), "{cut}");
        assert_has(&read.warnings[0], "line 12: left out");
    }
}

#[test]
fn a_file_of_many_megabytes_keeps_its_order_and_its_line_numbers() {
    let entries: Vec<_> = (1..=9000).map(|number| Entry::Round(round(number, 1))).collect();
    let padded = |entry: &Entry| " ".repeat(1000) + &entry.to_line().unwrap();
    let text: String = entries.iter().map(padded).collect();
    let read = read_entries(format!("{text}{{\"sch").as_bytes()).unwrap();
    assert_eq!((read.entries == entries, read.whole_bytes), (true, Some(text.len())));
    assert_has(&open(text + "oops").unwrap_err(), "line 9001: ");
}

#[test]
fn the_order_of_lines_does_not_matter() {
    let text = unfinished() + &stored(summary());
    assert_eq!(open(text.split_inclusive('\n').rev().collect::<String>()), open(&text));
}

#[test]
fn json_in_another_layout_is_refused_with_the_way_to_convert_it() {
    let array = render_rows(&[summary().into()], Format::Json).unwrap();
    assert_has(&open(format!("\u{feff}\r\n{array}")).unwrap_err(), "jq -c '.[]'");
    let indented = format!("{:#}", stored(summary()).parse::<Value>().unwrap());
    assert_has(&open(indented).unwrap_err(), "line 1: the record is cut off, or spread over");
}

#[test]
fn a_newer_schema_is_named_whatever_its_fields_are() {
    let sample = line(Record::Sample(samples().remove(0))).replace("\"schema\":1", "\"schema\":2");
    for text in [&sample, "{\"schema\":2}", "{\"type\":7,\"schema\":2}"] {
        assert_has(&open(text).unwrap_err(), "line 1: schema 2");
    }
}

#[test]
fn a_stored_figure_that_no_run_can_measure_is_an_error() {
    let edited = [
        (changed(|s| s.speed.decode_tps = Some(-5.0)), "line 12: decode_tps is -5.0"),
        (changed(|s| s.cases[1].speed.ttft_ms = Some(0.0)), "line 12: ttft_ms is 0.0"),
        (changed(|s| s.noise.load_ms = Some(-0.1)), "line 12: noise is -0.1"),
    ];
    for (summary, error) in edited {
        assert_has(&open(unfinished() + &stored(summary)).unwrap_err(), error);
    }
}

#[test]
fn a_sample_keeps_all_its_details_in_any_order_of_fields() {
    let heat = Heat {
        cpu_temp_c: Some(1.0),
        skin_temp_c: Some(2.0),
        battery_temp_c: Some(3.0),
        clock_cap: Some(0.5),
        thermal_status: Some(4),
    };
    let readings = vec![Timed { at_ns: ms(2), value: Draw { current: -5, voltage: 6 } }];
    let conditions = Conditions {
        heat: vec![Timed { at_ns: ms(1), value: heat }, Timed::default()],
        gauge: Some(Gauge { readings, ..Gauge::default() }),
        ..Conditions::default()
    };
    let details = SampleDetails {
        disturbed: Some(0.5),
        reported: Some(Default::default()),
        repeat: 1,
        restart: Some(Restart::Killed),
        available_bytes: Some(Bytes(2)),
        conditions: Some(conditions),
        drafts: Some(Drafts { drafted: 3, ..Drafts::default() }),
        stages: Some(Stages::default()),
        control: Some(trace(1, 2, 3)),
    };
    let entry = Entry::Sample(Box::new(SampleEntry { core: samples().remove(0), details }));
    let line = entry.to_line().unwrap();
    let sorted = line.parse::<Value>().unwrap().to_string();
    assert_eq!(read_entries((line + &sorted).as_bytes()).unwrap().entries, [entry.clone(), entry]);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_number_edited_to_an_extreme_gives_a_report_or_names_its_line(
        place: prop::sample::Index,
        number in prop::sample::select(&["0", "-1", "4294967295", "18446744073709551615", "1e308"][..]),
        finished: bool,
    ) {
        let mut text = unfinished() + &if finished { stored(summary()) } else { String::new() };
        let starts = text.match_indices([':', '[', ',']).map(|(at, _)| at + 1);
        let starts: Vec<_> = starts.filter(|&at| text.as_bytes()[at].is_ascii_digit()).collect();
        let start = *place.get(&starts);
        let length = text[start..].find([',', ']', '}']).unwrap();
        text.replace_range(start..start + length, number);
        match open(text) {
            Ok(read) => prop_assert!(!render_rows(&read.rows, Format::Table).unwrap().contains("NaN")),
            Err(error) => prop_assert!(error.contains(": line ") || error.contains("no results"), "{}", error),
        }
    }
}
