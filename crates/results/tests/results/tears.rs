//! A run may stop in the middle of a line. Only that fragment goes when it is resumed.

use pocketbench_results::Record;
use pocketbench_testkit::records::*;

use crate::files::*;

#[test]
fn a_whole_file_loses_nothing() {
    let text = killed(6) + &summary_line(summary());
    for text in [text.clone(), format!("{text} \r\n\n"), String::new()] {
        assert_eq!(resumed(&text).unwrap(), text.as_bytes());
    }
    assert_eq!(resumed(text.trim_end()).unwrap(), text.as_bytes());
}

#[test]
fn a_record_torn_at_any_byte_is_cut_off_with_whatever_pads_it() {
    let (torn, whole) = (line(Record::Cell(cell().into())), line(Record::Round(round(1, 1))));
    for cut in 1..torn.len() - 1 {
        for padding in ["", "\r\n \n", "\0\0\0", "\n\0\0\n\0"] {
            let bytes = [whole.as_bytes(), &torn.as_bytes()[..cut], padding.as_bytes()].concat();
            assert_eq!(resumed(bytes).unwrap(), whole.as_bytes(), "{cut}");
        }
    }
}

#[test]
fn only_the_fragment_goes_however_the_file_was_saved_or_joined() {
    let line = summary_line(summary());
    let marked = format!("\u{feff}{}\r\n\r\n", line.trim_end());
    let after_a_tear = format!("{{\"sch\n{}", killed(6));
    for fragment in ["{\"schema\":1,", "\0\0"] {
        for whole in [&line, &marked, &after_a_tear] {
            assert_eq!(resumed(format!("{whole}{fragment}")).unwrap(), whole.as_bytes());
        }
        assert_eq!(resumed(format!("{}{fragment}", line.trim_end())).unwrap(), line.as_bytes());
    }
    assert_eq!(resumed("{\"schema\":1,").unwrap(), b"");
}

#[test]
fn utf16_is_read_but_never_cut() {
    for zeros in 0..4 {
        let bytes =
            [utf16(&(summary_line(summary()) + "{\"sch"), u16::to_le_bytes), vec![0; zeros]]
                .concat();
        assert_eq!(open(&bytes).unwrap().rows, [summary()]);
        assert_has(&resumed(&bytes).unwrap_err(), "not pocketbench results in UTF-8");
    }
}

#[test]
fn nul_bytes_are_a_warning_at_the_end_and_an_error_among_records() {
    let line = summary_line(summary());
    let read = open(line.clone() + "\0\0\0").unwrap();
    assert_eq!((read.rows.len(), read.warnings.len()), (1, 1));
    assert_has(&open(format!("{line}\0\0\n{line}")).unwrap_err(), "line 2: ");
}
