//! Results that nobody meant to write.

use pocketbench_testkit::damaged_bytes;
use pocketbench_testkit::records::*;
use proptest::prelude::*;

use crate::files::*;

const MEGABYTE: usize = 1 << 20;

#[test]
fn a_megabyte_of_openings_is_no_record() {
    for start in ["", r#"{"schema":1,"type":"summary","a":"#, r#"{"schema":1,"type":"sample","a":"#]
    {
        for piece in ["[", "{", "{\"a\":"] {
            let text = [start, &piece.repeat(MEGABYTE / piece.len())].concat();
            let error = open(text).unwrap_err();
            assert!(error.contains("line 1: ") || error.contains("a JSON array"), "{error}");
        }
    }
}

#[test]
fn a_megabyte_of_records_on_one_line_is_read() {
    let joined = killed(6).replace('\n', "");
    assert_eq!(open(joined.repeat(MEGABYTE / joined.len())).unwrap().rows, [summary()]);
}

#[test]
fn blank_lines_are_counted() {
    let text = "\n".repeat(70_000) + "oops";
    for bytes in [utf16(&text, u16::to_le_bytes), text.into_bytes()] {
        assert_has(&open(bytes).unwrap_err(), "line 70001: ");
    }
}

proptest! {
    #![proptest_config(pocketbench_testkit::seeded())]

    #[test]
    fn any_bytes_give_rows_that_resuming_keeps_or_one_line_of_error(
        bytes in prop_oneof![
            damaged_bytes((killed(6) + &summary_line(summary())).into()),
            damaged_bytes(utf16(&killed(6), u16::to_le_bytes)),
        ],
    ) {
        match (open(&bytes), resumed(&bytes)) {
            (Ok(before), Ok(kept)) => prop_assert_eq!(open(kept).unwrap().rows, before.rows),
            (Err(error), _) | (_, Err(error)) => {
                prop_assert!(error.contains("r.jsonl") && !error.contains(char::is_control));
            }
        }
    }
}
