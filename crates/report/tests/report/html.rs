//! The HTML report, as text.

use pocketbench_report::{Format, Report};
use pocketbench_results::Summary;
use pocketbench_testkit::records::assert_has;

use crate::charts::{hostile, matrix, row, workloads};

pub fn page(rows: &[Summary]) -> String {
    Report::new(rows).render(Format::Html).unwrap()
}

#[test]
fn a_page_has_its_charts_before_its_tables_and_refers_to_no_other_file() {
    let html = page(&workloads());
    assert!(html.starts_with("<!DOCTYPE html>"));
    assert!(html.rfind("<svg").unwrap() < html.find("id=\"tables\"").unwrap());
    assert_has(&html, "content=\"default-src 'none'; style-src 'sha256-");
    let ours = ["href=\"#", "href=\"data:,\"", "xmlns=\"http://www.w3.org/2000/svg\""];
    let rest = ours.iter().fold(html, |html, ours| html.replace(ours, ""));
    for reference in ["href=", "src=", "url(", "@import", "://"] {
        assert!(!rest.contains(reference), "{reference}");
    }
}

#[test]
fn the_same_rows_give_the_same_page() {
    assert!(page(&matrix()) == page(&matrix()));
}

#[test]
fn names_add_no_markup_and_no_hidden_character_to_a_page() {
    let html = page(&hostile());
    assert_has(&html, "&lt;i&gt;");
    assert_has(&html, "\\u{202e}");
    assert!(!html.contains("<i>") && !html.contains(['\u{202e}', '\u{1b}', '\0']));
}

#[test]
fn a_marked_row_is_flagged_where_its_last_column_is_out_of_sight() {
    let mut rows = [row("ort", 10.0), row("candle", 20.0)];
    assert!(!page(&rows).contains("<tr class="));
    rows[1].cell.weights.synthetic = true;
    assert_has(&page(&rows), "<tr class=\"marked\"><td class=\"name\">candle<");
}

#[test]
fn no_rows_give_a_page_with_no_charts() {
    let html = page(&[]);
    assert_has(&html, "0 cells on 0 devices");
    assert!(!html.contains("<svg"));
}
