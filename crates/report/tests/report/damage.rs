//! Figures, documents and limits that nobody meant to write.

use pocketbench_report::{Report, parse_limit, parse_size};
use pocketbench_results::{Record, read};
use pocketbench_testkit::damaged;
use pocketbench_testkit::records::*;
use proptest::prelude::*;

use crate::printing::render;

const MEGABYTE: usize = 1 << 20;
const CLOSE: &str = "<!-- /pocketbench:table -->\n";
const KEYS: &str = "engine=llamacpp model=\"tiny\" show=summary max-rss=1.5GB min-decode=10";

fn block(keys: &str) -> String {
    format!("<!-- pocketbench:table {keys} -->\n{CLOSE}")
}

fn update(document: &str) -> Result<String, String> {
    pocketbench_report::update(document, &Report::new(&[summary()]))
        .map_err(|error| format!("{error:#}"))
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
fn an_outsize_marker_is_refused() {
    let error = update(&block(&"a".repeat(4097))).unwrap_err();
    assert_has(&error, "line 1: the marker has over 4096 bytes");
}

proptest! {
    #![proptest_config(pocketbench_testkit::seeded())]

    #[test]
    fn any_document_is_updated_once_and_for_all_or_refused(
        document in prop_oneof![
            any::<String>(),
            any::<String>().prop_map(|keys| block(&keys)),
            damaged(KEYS).prop_map(|keys| block(&keys)),
            damaged(&format!("# Title\n\n```\n{CLOSE}```\n\n{}\nText.\n", block(""))),
        ],
    ) {
        match update(&document) {
            Ok(once) => prop_assert_eq!(update(&once), Ok(once)),
            Err(error) => prop_assert!(error.starts_with("line ") || error.starts_with("no block")),
        }
    }

    #[test]
    fn any_text_is_a_positive_limit_or_an_error(
        text in prop_oneof![any::<String>(), "\\PC{0,6}[kKmMgG]?i?[bB]?", damaged("1.5e3"), damaged("1.5e3 GiB")],
    ) {
        prop_assert!(parse_limit(&text).ok().is_none_or(|limit| limit.is_finite() && limit > 0.0));
        prop_assert!(parse_size(&text).ok().is_none_or(|size| (1..u64::MAX).contains(&size.0.0)));
    }

    #[test]
    fn any_number_edited_to_an_extreme_gives_a_report_or_names_its_line(
        place: prop::sample::Index,
        number in prop::sample::select(&["0", "-1", "4294967295", "18446744073709551615", "1e308"][..]),
        finished: bool,
    ) {
        let mut records = vec![Record::Cell(cell().into())];
        records.extend(rounds().into_iter().map(Record::Round));
        records.extend(samples().into_iter().map(Box::new).map(Record::Sample));
        records.extend(finished.then(|| Record::Summary(summary().into())));
        let mut text: String = records.iter().map(|record| record.to_line().unwrap()).collect();
        let starts = text.match_indices([':', '[', ',']).map(|(at, _)| at + 1);
        let starts: Vec<_> = starts.filter(|&at| text.as_bytes()[at].is_ascii_digit()).collect();
        let start = *place.get(&starts);
        let length = text[start..].find([',', ']', '}']).unwrap();
        text.replace_range(start..start + length, number);
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        match read(&[file.path().into()]).map_err(|error| format!("{error:#}")) {
            Ok(read) => prop_assert!(!render(&read.rows, crate::printing::TABLE).unwrap().contains("NaN")),
            Err(error) => prop_assert!(error.contains(": line ") || error.contains("no results"), "{}", error),
        }
    }
}
