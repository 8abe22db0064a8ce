use pocketbench_report::Format;
use pocketbench_results::{Status, Summary};
use pocketbench_testkit::records::*;
use proptest::prelude::*;
use pulldown_cmark::{Event, Options, Parser};

use crate::printing::{render, update_document};

/// The name in a heading, the shared line, a table and the notes.
fn named(name: &str) -> [Summary; 2] {
    let row = |status, model: String| {
        changed(|s| {
            (s.status, s.reason, s.cell.model) = (status, Some(format!("x{name}")), model);
            (s.cell.device.name, s.cell.quant) = (format!("{name}x"), Some(format!("{name}x")));
            s.cell.runner.as_mut().unwrap().version = name.into();
        })
    };
    [row(Status::Ok, format!("{name}x")), row(Status::Failed, "other".into())]
}

/// What a Markdown renderer sees: everything but text, and the text.
fn parsed(name: &str) -> (Vec<String>, String) {
    let markdown = render(&named(name), Format::Markdown).unwrap();
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH;
    let (mut structure, mut text) = (Vec::new(), String::new());
    for event in Parser::new_ext(&markdown, options) {
        match event {
            Event::Text(part) => text.push_str(&part),
            other => structure.push(format!("{other:?}")),
        }
    }
    (structure, text)
}

const SYNTAX: &str = r"([a_*`|~#$\\<>&!\[\]() -]|<b>|&amp;|\[a\]\(b\)|```){1,12}";
const HOSTILE: &str = "([a|\n\r\t\x1b\u{9b}\u{202e}\u{2066}]|```|<!-- /pocketbench:table -->){1,8}";

proptest! {
    #![proptest_config(pocketbench_testkit::seeded())]

    #[test]
    fn markdown_shows_a_name_as_the_text_that_it_is(name in SYNTAX) {
        let (structure, text) = parsed(&name);
        prop_assert_eq!(structure, parsed("plain").0);
        let expected = format!("quant {name}x;");
        prop_assert!(text.contains(&expected));
    }

    #[test]
    fn no_name_steers_the_terminal(name in HOSTILE) {
        let table = render(&named(&name), crate::printing::TABLE).unwrap();
        let steering = ['\r', '\t', '\x1b', '\u{9b}', '\u{202e}', '\u{2066}'];
        prop_assert!(!table.contains(steering));
        let plain = render(&named("plain"), crate::printing::TABLE).unwrap();
        prop_assert_eq!(table.lines().count(), plain.lines().count());
    }

    #[test]
    fn no_name_forges_a_marker(name in HOSTILE) {
        let empty = "<!-- pocketbench:table -->\n<!-- /pocketbench:table -->\n";
        let once = update_document(empty, &named(&name)).unwrap();
        prop_assert_eq!(once.matches("<!--").count(), 2);
        prop_assert_eq!(update_document(&once, &named(&name)).unwrap(), once);
    }
}

#[test]
fn bare_addresses_are_escaped_in_markdown() {
    let text = render(&named("https://www.example.com"), Format::Markdown).unwrap();
    assert_has(&text, r"https\://www\.example.com");
}
