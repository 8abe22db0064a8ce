//! Hides token ids, which anyone with the model can turn back into text.

use std::ops::Range;

const IDS: &str = "<ids>";

/// A shorter list is taken for a tensor's shape, unless its label says otherwise.
const LEAST_UNLABELLED: usize = 5;
const LABELS: [&str; 3] = ["ids", "tokens", "prompt"];

/// What stands between the numbers of a list, which may have been printed one a line.
const GAPS: [char; 7] = [' ', ',', ';', '|', '\n', '\r', '\t'];

pub(super) fn hide(text: &str) -> String {
    let (mut hidden, mut rest) = (String::new(), text);
    while let Some(Range { start, end }) = next_list(rest) {
        let (before, list) = (&rest[..start], &rest[start..end]);
        let count = list.split(GAPS).filter(|number| !number.is_empty()).count();
        let label = before.trim_end_matches(|c: char| !c.is_alphanumeric());
        let is_list = count > 1 || before.ends_with('[');
        let is_labelled = is_list && LABELS.iter().any(|known| label.ends_with(known));
        hidden.extend([before, if is_labelled || count >= LEAST_UNLABELLED { IDS } else { list }]);
        rest = &rest[end..];
    }
    hidden + rest
}

/// From its first digit to its last. It may be one number.
fn next_list(text: &str) -> Option<Range<usize>> {
    let start = text.find(|c: char| c.is_ascii_digit())?;
    let list = text[start..].split(|c: char| !c.is_ascii_digit() && !GAPS.contains(&c)).next()?;
    Some(start..start + list.trim_end_matches(GAPS).len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_of_ids_go_and_other_numbers_stay() {
        for (text, expected) in [
            (r#"{"prompt_ids":[7],"gen_tokens":4}"#, r#"{"prompt_ids":[<ids>],"gen_tokens":4}"#),
            ("tokens: 1 22 failed", "tokens: <ids> failed"),
            ("got [1, 22, 333, 4, 55, 6…", "got [<ids>…"),
            ("1 | 22 | 333 | 4 | 55 | crash", "<ids> | crash"),
        ] {
            assert_eq!(hide(text), expected);
        }
        let kept = "2026-01-31 12:00:00.5 shape [1, 9, 128, 64] has 1,234,567 bytes; tokens: 16";
        assert_eq!(hide(kept), kept);
    }
}
