//! Input for the parsers' property tests.

use proptest::prelude::*;
use proptest::sample::{Index, select};

/// At and around the edges of the types that numbers are read into.
const NUMBERS: [&str; 8] =
    ["0", "1", "-1", "4294967295", "4294967296", "18446744073709551615", "1e-320", "1e308"];

/// Any short text, or more often one of the `valid` ones with a few changes.
pub fn text_like(valid: &[&str]) -> impl Strategy<Value = String> + use<> {
    let valid = select(Vec::from_iter(valid.iter().copied().map(String::from)));
    let changes = prop::collection::vec(change(), 1..3);
    prop_oneof![
        1 => "(?s:.){0,40}",
        7 => (valid, changes).prop_map(|(text, changes)| changes.into_iter().fold(text, apply)),
    ]
}

#[derive(Clone, Debug)]
enum Change {
    /// So many characters become this text.
    Splice(usize, String),
    /// The next run of digits becomes this one.
    Number(&'static str),
    Cut,
}

fn change() -> impl Strategy<Value = (Index, Change)> {
    let text = r#"[\[\]{}",=:/.%\\\n -]{0,2}|(?s:.)"#;
    let change = prop_oneof![
        3 => (0..4_usize, text).prop_map(|(length, text)| Change::Splice(length, text)),
        4 => select(&NUMBERS[..]).prop_map(Change::Number),
        1 => Just(Change::Cut),
    ];
    (any::<Index>(), change)
}

fn apply(text: String, (place, change): (Index, Change)) -> String {
    let starts: Vec<_> = text.char_indices().map(|(at, _)| at).chain([text.len()]).collect();
    let (before, rest) = text.split_at(*place.get(&starts));
    match change {
        Change::Splice(length, new) => {
            before.chars().chain(new.chars()).chain(rest.chars().skip(length)).collect()
        }
        Change::Number(new) => {
            let is_digit = |c: char| c.is_ascii_digit();
            let (gap, number) = rest.split_at(rest.find(is_digit).unwrap_or(0));
            let before = format!("{before}{gap}");
            [before.trim_end_matches(is_digit), new, number.trim_start_matches(is_digit)].concat()
        }
        Change::Cut => before.into(),
    }
}
