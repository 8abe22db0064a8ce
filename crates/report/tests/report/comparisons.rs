//! The tables of models, sizes, CPU use, energy and bandwidth, and which a whole report has.

use pocketbench_protocol::*;
use pocketbench_report::Format;
use pocketbench_results::*;
use pocketbench_testkit::records::*;

use crate::printing::{render, update_document};
use crate::rankings::{failed, shown, timed, with};

fn sized(row: Summary, model: &str, parameters: u64) -> Summary {
    with(row, |cell| (cell.model, cell.weights.parameters) = (model.into(), Some(parameters)))
}

fn grid() -> Vec<Summary> {
    vec![
        sized(timed("a", &[80]), "big", 1_540_000_000),
        sized(failed("b"), "big", 1_540_000_000),
        sized(timed("a", &[10]), "small", 135_000_000),
        with(sized(timed("b", &[16]), "small", 135_000_000), |cell| {
            cell.weights.approximation = Some("requantised".into());
        }),
    ]
}

/// It decodes 100 tok/s, at mean depths of 101.5 and 201.5 tokens.
pub fn reading(read_bytes_per_s: f64) -> Summary {
    let mut row = timed("a", &[10, 10]);
    row.cell.bandwidth = Some(Bandwidth {
        read_bytes_per_s,
        weights_bytes: Bytes(69_700_000),
        kv_bytes_per_token: Bytes(200_000),
    });
    row
}

#[test]
fn sizes_go_up_the_lines_and_engines_across() {
    assert_has(
        &shown(&grid(), "sizes"),
        "| model | parameters | a | b | marks |\n| :-- | --: | --: | --: | :-- |\n\
         | small | 135M | 100 | 62.5 | other weights (b) |\n\
         | big | 1.54B | 12.5 | failed (1) |  |\n",
    );
}

#[test]
fn each_engine_has_a_table_of_its_models() {
    let text = shown(&grid(), "models");
    assert_has(&text, "Models (engine a; rounds 1):");
    assert_has(&text, "| small | 135M | 100 | 1000 | 151 | 100 | 10.0 | 50/25 |\n| big | 1.54B |");
    assert_has(&text, "| 1.54B | failed (1) |");
}

#[test]
fn a_whole_report_prints_no_speed_three_times() {
    let text = shown(&grid(), "report");
    let (comparisons, _) = text.split_once("Medians by case").unwrap();
    assert_has(comparisons, "Decode tok/s by model size");
    assert_has(comparisons, "Decode by engine");
    assert_eq!(comparisons.matches("62.5").count(), 2, "{text}");
}

#[test]
fn a_lone_cell_has_nothing_to_be_compared_with() {
    let rows = [timed("a", &[10, 11]), failed("b")];
    assert_eq!(shown(&rows, "report"), render(&rows, Format::Markdown).unwrap());
}

#[test]
fn a_marker_gains_comparisons_only_by_asking() {
    let rows = [reading(2e10), timed("b", &[20, 20])];
    for (show, expected) in [("", false), ("show=all", false), ("show=report", true)] {
        let document = format!("<!-- pocketbench:table {show} -->\n<!-- /pocketbench:table -->\n");
        let text = update_document(&document, &rows).unwrap();
        assert_eq!([text.contains("by engine"), text.contains("bandwidth")], [expected; 2]);
    }
}

#[test]
fn cpu_use_is_also_given_in_cores() {
    assert_has(&shown(&[timed("a", &[10])], "cpu"), "| 50 | 2.00 | 25 | 1.00 |");
}

#[test]
fn energy_can_be_shown_alone() {
    let mut rows = [timed("a", &[10]), failed("b")];
    assert_has(&shown(&rows, "energy"), "No row has figures for this table.");
    rows[0].energy = Some(Energy { decode_joules_per_token: Some(0.25), ..Default::default() });
    let text = shown(&rows, "energy");
    assert_has(&text, "| 0.250 |");
    assert_has(&text, "b failed: out of memory");
    assert!(!text.contains("tok/s"), "{text}");
}

#[test]
fn decode_is_a_share_of_bandwidth_at_the_cases_mean_depth() {
    assert_has(&shown(&[reading(2e10)], "report"), "| 20.0 | 100 | 50% (50-50) | ██████ |");
    let over = shown(&[reading(8e9)], "bandwidth");
    assert_has(&over, "| 125% (125-125) (1) |");
    assert_has(&over, "(1) over 100%: caches");
}

#[test]
fn speculation_or_a_zero_bandwidth_gives_no_share() {
    let mut speculating = reading(2e10);
    speculating.cell.speculation = Some(Speculation::default());
    assert_has(&shown(&[speculating, reading(0.0)], "bandwidth"), "No row has figures");
}
