//! Results, documents and limits that nobody meant to write.

use pocketbench_protocol::{Entry, Record};
use pocketbench_report::{decode_text, parse_limit, parse_size, read_entries, update_document};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::records::*;

const MEGABYTE: usize = 1 << 20;
const RESULTS: &str = include_str!("../schema-1-details.jsonl");
const CLOSE: &str = "<!-- /pocketbench:table -->\n";
const KEYS: &str = "engine=llamacpp model=\"tiny\" show=summary max-rss=1.5GB min-decode=10";

fn block(keys: &str) -> String {
    format!("<!-- pocketbench:table {keys} -->\n{CLOSE}")
}

fn update(document: &str) -> Result<String, String> {
    update_document(document, &[summary()]).map_err(|error| format!("{error:#}"))
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_megabyte_of_openings_is_no_record() {
    for start in ["", r#"{"schema":1,"type":"summary","a":"#, r#"{"schema":1,"type":"sample","a":"#]
    {
        for piece in ["[", "{", "{\"a\":"] {
            let text = [start, &piece.repeat(MEGABYTE / piece.len())].concat();
            let error = read_entries(text.as_bytes()).unwrap_err().to_string();
            assert!(error.starts_with("line 1: ") || error.contains("a JSON array"), "{error}");
        }
    }
}

#[test]
fn a_megabyte_of_samples_on_one_line_is_read() {
    let sample = samples().remove(0);
    let line = Record::Sample(sample.clone()).to_line().unwrap();
    let count = MEGABYTE / line.len();
    let entries = read_entries(line.trim_end().repeat(count).as_bytes()).unwrap().entries;
    assert!(entries == vec![Entry::Sample(Box::new(sample.into())); count]);
}

#[test]
fn lines_keep_their_numbers_after_more_blank_ones_than_a_batch_holds() {
    let text = "\n".repeat(70_000) + "oops";
    for bytes in [utf16(&text), text.into_bytes()] {
        assert_has(&read_entries(&bytes).unwrap_err().to_string(), "line 70001: ");
    }
}

#[test]
fn a_long_run_of_any_markdown_is_kept_as_it_is() {
    let fresh = update(&block("")).unwrap();
    for piece in ["[", "![", "[a](", "{", "<", "<!--a-->", ">", "- ", "*a ", "```\n```\n"] {
        let prose = piece.repeat(MEGABYTE / 4 / piece.len()) + "\n\n";
        assert!(update(&(prose.clone() + &block(""))).unwrap() == prose + &fresh, "{piece}");
    }
}

#[test]
fn an_outsize_document_or_marker_is_refused() {
    assert_has(&update(&" ".repeat(64 * MEGABYTE + 1)).unwrap_err(), "over 64 MiB");
    let error = update(&block(&"a".repeat(4097))).unwrap_err();
    assert_has(&error, "line 1: the marker has over 4096 bytes");
}

/// Up to three stretches, each replaced with a piece of syntax or with any bytes.
fn edited(valid: Vec<u8>) -> impl Strategy<Value = Vec<u8>> {
    let syntax = "[\\[\\]{}<>\"=,: \n\0é.0-9-]{0,4}".prop_map(String::into_bytes);
    let put = prop_oneof![3 => syntax, 1 => prop::collection::vec(any::<u8>(), 0..4)];
    prop::collection::vec((any::<Index>(), 0..12_usize, put), 1..4).prop_map(move |edits| {
        let mut bytes = valid.clone();
        for (at, cut, put) in edits {
            let at = at.index(bytes.len() + 1);
            bytes.splice(at..(at + cut).min(bytes.len()), put);
        }
        bytes
    })
}

fn edited_text(valid: &str) -> impl Strategy<Value = String> + use<> {
    edited(valid.into()).prop_map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

fn any_bytes() -> impl Strategy<Value = Vec<u8>> {
    let starts: &[&[u8]] = &[b"", b"{", b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"];
    (select(starts), any::<Vec<u8>>()).prop_map(|(start, rest)| [start, &rest].concat())
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_bytes_are_text_exactly_if_they_are_well_formed(bytes in any_bytes()) {
        let from_utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
            let (pairs, []) = rest.as_chunks() else { return None };
            String::from_utf16(&Vec::from_iter(pairs.iter().copied().map(unit))).ok()
        };
        let expected = match &bytes[..] {
            [0xff, 0xfe, rest @ ..] => from_utf16(rest, u16::from_le_bytes),
            [0xfe, 0xff, rest @ ..] => from_utf16(rest, u16::from_be_bytes),
            [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8(rest.into()).ok(),
        };
        prop_assert_eq!(decode_text(&bytes).ok(), expected);
    }

    #[test]
    fn any_bytes_give_entries_that_a_cut_keeps_or_one_line_of_error(
        bytes in prop_oneof![any_bytes(), edited(RESULTS.into()), edited(utf16(RESULTS))],
    ) {
        match read_entries(&bytes) {
            Ok(stored) => {
                let whole = &bytes[..stored.whole_bytes.unwrap_or(bytes.len())];
                prop_assert_eq!(read_entries(whole).unwrap().entries, stored.entries);
            }
            Err(error) => {
                let error = error.to_string();
                prop_assert!(error.starts_with("line ") || error.contains("a JSON array"));
                prop_assert!(!error.contains(char::is_control));
            }
        }
    }

    #[test]
    fn any_document_is_updated_once_and_for_all_or_refused(
        document in prop_oneof![
            any::<String>(),
            any::<String>().prop_map(|keys| block(&keys)),
            edited_text(KEYS).prop_map(|keys| block(&keys)),
            edited_text(&format!("# Title\n\n```\n{CLOSE}```\n\n{}\nText.\n", block(""))),
        ],
    ) {
        match update(&document) {
            Ok(once) => prop_assert_eq!(update(&once), Ok(once)),
            Err(error) => prop_assert!(error.starts_with("line ") || error.starts_with("no block")),
        }
    }

    #[test]
    fn any_text_is_a_positive_limit_or_an_error(
        text in prop_oneof![any::<String>(), "\\PC{0,6}[kKmMgG]?i?[bB]?", edited_text("1.5e3"), edited_text("1.5e3 GiB")],
    ) {
        prop_assert!(parse_limit(&text).ok().is_none_or(|limit| limit.is_finite() && limit > 0.0));
        prop_assert!(parse_size(&text).ok().is_none_or(|size| (1..u64::MAX).contains(&size.0)));
    }
}
