//! The HTML report, as text.

use pocketbench_report::{Format, Report};
use pocketbench_results::Summary;
use pocketbench_testkit::records::assert_has;

use crate::charts::{hostile, matrix, row, workloads};
use crate::terminals::{five_models, within};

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

pub fn decision() -> String {
    Report::new(&five_models()).recommend(within("2.2GB")).render(Format::Html).unwrap()
}

#[test]
fn a_page_opens_on_the_winner_its_margin_the_losers_and_the_trade_off() {
    let html = decision();
    let parts = [
        "23.5 GiB RAM · measured 2026-12-30",
        "<h2><span>Ship</span> smollm2-1.7b:q4_k_m on mistralrs</h2>",
        "<b>peak RSS 1.85 GB</b> <strong>16% to spare</strong>",
        "Limit: at most 2.20 GB",
        ">memory 86% over<",
        "<b>The trade-off",
        "id=\"charts\"",
    ];
    assert!(parts.map(|part| html.find(part).expect(part)).is_sorted());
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
    assert_has(
        &page(&rows),
        "<tr class=\"marked\" data-device=\"0\" data-model=\"0\" data-engine=\"1\">",
    );
}

#[test]
fn no_rows_give_a_page_with_no_charts() {
    let html = page(&[]);
    assert_has(&html, "0 results on 0 devices");
    assert!(!html.contains("<svg"));
}
