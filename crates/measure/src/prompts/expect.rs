//! What a prompt's answer must hold.

use anyhow::{Result, anyhow, ensure};
use regex::Regex;

/// Those of JavaScript's patterns. The last two change nothing here.
const FLAGS: &str = "imsgu";

#[derive(Clone, Debug)]
pub(crate) struct Expect(Regex);

impl Expect {
    /// `/pattern/`, with any flags after it. All else is text, to be found as it is.
    pub(super) fn parse(text: &str) -> Result<Self> {
        ensure!(!text.is_empty(), "every answer holds an empty `expect`: give it some text");
        let pattern = match text.strip_prefix('/').and_then(|rest| rest.rsplit_once('/')) {
            Some((own, flags)) if !own.is_empty() && flags.chars().all(|c| FLAGS.contains(c)) => {
                let flags = "ims".chars().filter(|&flag| flags.contains(flag));
                format!("(?u{}){own}", String::from_iter(flags))
            }
            _ => regex::escape(text),
        };
        Regex::new(&pattern).map(Self).map_err(|error| {
            let said = error.to_string();
            let cause = said.lines().last().unwrap_or_default().trim_start_matches("error: ");
            anyhow!(
                "`expect` is not a pattern ({cause}): mend it, or drop its slashes to make it text"
            )
        })
    }

    /// Tokenizers differ in the space that an answer starts with, which `^` must not see.
    pub(crate) fn is_met_by(&self, answer: &str) -> bool {
        self.0.is_match(answer) || self.0.is_match(answer.trim())
    }

    /// Equal for two that were written alike.
    pub(crate) fn key(&self) -> &str {
        self.0.as_str()
    }
}

impl PartialEq for Expect {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Expect {}

#[cfg(test)]
mod tests {
    use pocketbench_testkit::seeded;
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_slashes_make_a_pattern() {
        let cases = [
            ("C++", "In C.", false),
            ("3.14", "3514", false),
            ("Paris", "paris", false),
            ("/paris/i", "In Paris.", true),
            ("/^(yes|no)$/", " no\n", true),
            ("/^(yes|no)$/", "not so", false),
            ("/^paris/gim", "It is\nParis.", true),
            ("/usr/bin", "In /usr/lib.", false),
            ("/", "a/b", true),
        ];
        for (expect, answer, met) in cases {
            assert_eq!(Expect::parse(expect).unwrap().is_met_by(answer), met, "{expect}");
        }
        let error = Expect::parse("/(a/").unwrap_err().to_string();
        assert!(error.contains("(unclosed group)"), "{error}");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_text_is_found_in_an_answer_that_holds_it(text in "[^/](?s:.){0,20}") {
            let answer = format!("a{text}b");
            prop_assert!(Expect::parse(&text).unwrap().is_met_by(&answer));
        }
    }
}
