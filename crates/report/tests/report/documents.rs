use pocketbench_report::Format;
use pocketbench_results::Summary;
use pocketbench_testkit::records::*;

use crate::printing::{render, update_document};

const OPEN: &str = "<!-- pocketbench:table -->";
const CLOSE: &str = "<!-- /pocketbench:table -->";

fn summaries() -> [Summary; 2] {
    let other = changed(|s| {
        (s.cell.engine, s.cell.model) = ("candle".parse().unwrap(), "My Model".into());
    });
    [summary(), other]
}

fn report(summaries: &[Summary]) -> String {
    render(summaries, Format::Markdown).unwrap()
}

/// Also checks that a second update changes nothing.
fn update(document: &str) -> String {
    let once = update_document(document, &summaries()).unwrap();
    assert_eq!(update_document(&once, &summaries()).unwrap(), once);
    once
}

fn block(options: &str) -> String {
    format!("<!-- pocketbench:table {options} -->\n{CLOSE}\n")
}

#[test]
fn only_what_lies_between_markers_changes() {
    let document =
        |inside: &str| format!("{OPEN}\n{inside}{CLOSE}\ntext  \n{OPEN}\n{inside}{CLOSE}");
    let (stale, fresh) = (document("old\n"), document(&format!("\n{}\n", report(&summaries()))));
    assert_eq!(update(&stale), fresh);
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(update(&windows(&stale)), windows(&fresh));
}

#[test]
fn filters_pick_rows_whatever_their_letter_case() {
    let [first, second] = summaries();
    assert_has(&update(&block("engine=LlamaCpp backend=cpu")), &report(&[first]));
    assert_has(&update(&block("model=\"my model\" quant=Q4_K_M")), &report(&[second]));
}

#[test]
fn show_picks_tables() {
    for (show, expected) in
        [("summary", (true, false)), ("cases", (false, true)), ("all", (true, true))]
    {
        let text = update(&block(&format!("show={show}")));
        assert_eq!((text.contains("| load ms |"), text.contains("| generated |")), expected);
    }
}

#[test]
fn markers_in_code_are_left_alone() {
    let examples = format!(
        "````md\n```\n{OPEN}\n```\n````\n~~~\n{CLOSE}\n~~~\n\n    {OPEN}\n\nUse `{OPEN}`.\n\n- ```\n  {OPEN}\n  ```\n\n"
    );
    let text = update(&(examples.clone() + &block("")));
    assert!(text.starts_with(&examples));
    assert_eq!(text.matches("### ").count(), 1);
}

#[test]
fn a_block_in_a_list_item_stays_in_it() {
    assert_has(&update(&format!("1.  Results\n\n    {OPEN}\n    {CLOSE}\n")), "\n    | engine |");
}

#[test]
fn prose_between_misplaced_markers_is_never_replaced() {
    for inside in [
        format!("old {CLOSE}\nprose\nSee: {OPEN}"),
        format!("> {CLOSE}\nprose"),
        format!("```\n{CLOSE}\n```\nprose"),
        "<!-- /Pocketbench:tables -->\nprose".into(),
        "<!- /pocketbench:table ->\nprose".into(),
    ] {
        let error = update_document(&format!("{OPEN}\n{inside}\n{CLOSE}\n"), &summaries());
        assert_has(&error.unwrap_err().to_string(), "like a marker, inside the block of line 1");
    }
}

#[test]
fn a_faulty_block_is_an_error_with_its_line() {
    let faults = [
        (format!("{OPEN}\ntext\n"), "never closed"),
        (format!("{OPEN}\n{}", block("")), "never closed"),
        (format!("{CLOSE}\n"), "closes no block"),
        (format!("{OPEN}{CLOSE}\n"), "must fill one line"),
        (block("colour=red"), "unknown key \"colour\""),
        (block("show=most"), "cannot show"),
        (block("engine"), "has no value"),
        (block("model=\"tiny"), "no closing quote"),
        (block("engine=a engine=b"), "twice"),
        (block("backend=vulkan"), "no result matches"),
    ];
    for (fault, cause) in faults {
        let error = update_document(&format!("# Title\n{fault}"), &summaries()).unwrap_err();
        assert_has(&format!("{error:#}"), "line 2: ");
        assert_has(&format!("{error:#}"), cause);
    }
    assert_has(&update_document("# Title\n", &summaries()).unwrap_err().to_string(), "no block");
}

#[test]
fn a_markers_filters_take_lists() {
    let body = |options| update(&block(options)).split_once('\n').unwrap().1.to_owned();
    assert_eq!(body("engine=candle,llamacpp"), body(""));
    assert_eq!(body("model=\"tiny, My Model\""), body(""));
    assert_ne!(body("engine=candle"), body(""));
}
