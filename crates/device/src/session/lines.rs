//! Lines from a process that may print anything.

use std::collections::VecDeque;
use std::io::{BufRead, Read};

/// An abort's message is usually followed by a few lines of advice or backtrace.
const TAIL_LINES: usize = 6;

/// Enough for an assertion with its file's path, while the failure stays readable as one line.
const TAIL_LINE_CHARS: usize = 300;

/// The next line, or its first `limit` bytes; `None` at the end.
pub(crate) fn read_line(reader: &mut impl BufRead, limit: u64) -> Option<Vec<u8>> {
    let mut line = Vec::new();
    reader.take(limit).read_until(b'\n', &mut line).ok()?;
    (!line.is_empty()).then_some(line)
}

/// At most `limit` characters, with none that would break a line or steer a terminal.
pub(crate) fn shorten(text: &str, limit: usize) -> String {
    let mut chars = text.trim().chars().map(|c| if c.is_control() { ' ' } else { c });
    let kept: String = chars.by_ref().take(limit).collect();
    if chars.next().is_some() { kept + "…" } else { kept }
}

/// The last lines of a runner's stderr.
#[derive(Default)]
pub(super) struct Tail(VecDeque<String>);

impl Tail {
    pub(super) fn push(&mut self, line: &[u8]) {
        let text = String::from_utf8_lossy(line);
        // A progress bar redraws itself after each CR: only its last state matters.
        let Some(last) = text.rsplit('\r').find(|part| !part.trim().is_empty()) else { return };
        if self.0.len() == TAIL_LINES {
            self.0.pop_front();
        }
        self.0.push_back(shorten(last, TAIL_LINE_CHARS));
    }

    pub(super) fn text(&self) -> String {
        self.0.iter().map(String::as_str).collect::<Vec<_>>().join(" | ")
    }
}

#[cfg(test)]
mod tests {
    use pocketbench_testkit::seeded;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_bytes_give_one_short_line(
            lines in prop::collection::vec(prop::collection::vec(any::<u8>(), 0..600), 0..12),
        ) {
            let mut tail = Tail::default();
            lines.iter().for_each(|line| tail.push(line));
            prop_assert!(!tail.text().contains(char::is_control));
            prop_assert!(tail.text().chars().count() <= TAIL_LINES * (TAIL_LINE_CHARS + 4));
        }
    }
}
