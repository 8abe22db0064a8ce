//! The `schema-1` files stand for those that users already have. Never edit one to pass a test.

use pocketbench_report::Format;
use pocketbench_results::{Record, Summary, read};
use pocketbench_testkit::records::holds;
use serde_json::Value;

use crate::printing::render;

const FIXTURE: &str = include_str!("../schema-1.jsonl");
const LATER_FIELDS: &str = include_str!("../schema-1-details.jsonl");

fn summaries() -> Vec<Summary> {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/schema-1.jsonl");
    let results = read(&[path.into()]).unwrap();
    assert_eq!(results.warnings, [""; 0]);
    results.rows
}

#[test]
fn no_field_of_a_schema_1_record_is_lost() {
    for line in FIXTURE.lines().chain(LATER_FIELDS.lines()) {
        let written = Record::from_line(line).unwrap().to_line().unwrap();
        assert!(holds(&written.parse().unwrap(), &line.parse().unwrap()), "{line}");
    }
}

#[test]
fn json_is_an_array_of_summaries_as_they_are_stored() {
    let json: Value = render(&summaries(), Format::Json).unwrap().parse().unwrap();
    assert_eq!(json.as_array().unwrap().len(), 3);
    assert!(holds(&json[0], &FIXTURE.lines().nth(1).unwrap().parse().unwrap()));
}

#[test]
fn a_schema_1_file_gives_its_tables() {
    let table = render(&summaries(), crate::printing::TABLE).unwrap();
    assert_eq!(table, include_str!("../schema-1-table.txt"));
}

#[test]
fn json_has_whole_summary_lines() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/schema-1-details.jsonl");
    let json: Value =
        render(&read(&[path.into()]).unwrap().rows, Format::Json).unwrap().parse().unwrap();
    assert!(holds(&json[0], &LATER_FIELDS.lines().last().unwrap().parse().unwrap()));
}
