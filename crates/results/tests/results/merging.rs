//! Copies of one run that were joined, cut or edited.

use pocketbench_protocol::*;
use pocketbench_results::*;
use pocketbench_testkit::records::*;
use serde_json::Value;

use crate::files::*;

#[test]
fn an_early_copy_of_an_unfinished_run_changes_nothing() {
    let longer = Cell { planned_rounds: 9, ..cell() };
    let text = killed(6) + &line(Record::Cell(longer.into()));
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
        let (old_line, new_line) = (summary_line(old), summary_line(new.clone()));
        for text in [old_line.clone() + &new_line, new_line + &old_line] {
            let read = open(text).unwrap();
            assert_eq!((read.rows, read.warnings), (vec![new.clone()], vec![]));
        }
    }
}

#[test]
fn what_a_whole_summary_makes_needless_is_no_clash() {
    let whole = changed(|s| s.cell.working_set_bytes = Some(Bytes(1 << 20)));
    let text = killed(6) + &summary_line(whole);
    let older = summary_line(changed(|s| s.by_round.clear()));
    for tail in [line(Record::Round(round(3, 1))), older] {
        assert_eq!(open(text.clone() + &tail).unwrap().warnings, [""; 0]);
    }
}

#[test]
fn a_record_that_contradicts_an_earlier_one_is_one_warning_with_its_line() {
    let slower = |round| line(Record::Sample(sample(round, "a", trace(100, 900, 90), 10).into()));
    let renamed = Cell { model: "other".into(), ..cell() };
    let tails = [
        (slower(1) + &slower(2), "line 12: cell 1 of run r1 has this sample twice"),
        (line(Record::Round(round(3, 1))), "line 12: cell 1 of run r1 has this round twice"),
        (line(Record::Cell(renamed.into())), "line 12: cell 1 of run r1 has this cell record"),
        (
            summary_line(summary()) + &summary_line(changed(|s| s.load_ms = Some(1.0))),
            "line 13: cell 1",
        ),
    ];
    for (tail, warning) in tails {
        let warnings = open(killed(6) + &tail).unwrap().warnings;
        assert_eq!(warnings.len(), 1, "{warnings:?}");
        assert_has(&warnings[0], warning);
    }
}

#[test]
fn a_file_torn_at_any_byte_can_be_joined_to_the_next_with_cat() {
    let (text, last) = (killed(6), summary_line(summary()));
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
fn the_order_of_lines_does_not_matter() {
    let text = killed(6) + &summary_line(summary());
    assert_eq!(open(text.split_inclusive('\n').rev().collect::<String>()), open(&text));
}

#[test]
fn json_in_another_layout_is_refused_with_the_way_to_convert_it() {
    let array = format!("[{}]", summary_line(summary()));
    assert_has(&open(format!("\u{feff}\r\n{array}")).unwrap_err(), "jq -c '.[]'");
    let indented = format!("{:#}", summary_line(summary()).parse::<Value>().unwrap());
    assert_has(&open(indented).unwrap_err(), "line 1: the record is cut off, or spread over");
}

#[test]
fn a_newer_schema_is_named_whatever_its_fields_are() {
    let sample =
        line(Record::Sample(samples().remove(0).into())).replace("\"schema\":1", "\"schema\":2");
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
        assert_has(&open(killed(6) + &summary_line(summary)).unwrap_err(), error);
    }
}

#[test]
fn a_sample_keeps_all_it_has_in_any_order_of_fields() {
    let heat = Heat {
        cpu_temp_c: Some(1.0),
        skin_temp_c: Some(2.0),
        battery_temp_c: Some(3.0),
        clock_cap: Some(0.5),
        thermal_status: Some(4),
        ..Heat::default()
    };
    let readings = vec![Timed { at_ns: ms(2), value: Draw { current: -5, voltage: 6 } }];
    let conditions = Conditions {
        heat: vec![Timed { at_ns: ms(1), value: heat }, Timed::default()],
        gauge: Some(Gauge { readings, ..Gauge::default() }),
        ..Conditions::default()
    };
    let sample = Sample {
        disturbed: Some(0.5),
        reported: Some(Default::default()),
        repeat: 1,
        restart: Some(Restart::Killed),
        available_bytes: Some(Bytes(2)),
        conditions: Some(conditions),
        drafts: Some(Drafts { drafted: 3, ..Drafts::default() }),
        stages: Some(Stages::default()),
        control: Some(trace(1, 2, 3)),
        ..samples().remove(0)
    };
    let entry = Record::Sample(Box::new(sample));
    let line = entry.to_line().unwrap();
    let sorted = line.parse::<Value>().unwrap().to_string();
    assert_eq!(
        [line, sorted].map(|line| Record::from_line(&line).unwrap()),
        [entry.clone(), entry]
    );
}
