//! Hides the text of prompts where a message quotes it: whole or in part, escaped or cut short.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

const PROMPT: &str = "<prompt>";

/// So many words in a row are an echo. Fewer are common to any two texts, and count only where they
/// open a prompt or are all of it.
const PHRASE_WORDS: usize = 3;

/// From Thai on, Unicode has the scripts that put no spaces between words.
const FIRST_UNSPACED: char = '\u{e00}';

/// The hashes of the prompts' phrases.
pub(super) struct Phrases(HashSet<u64>);

struct Word {
    place: Range<usize>,
    lower_case: String,
}

impl Phrases {
    pub(super) fn of(texts: &[String]) -> Self {
        let mut phrases = HashSet::new();
        for words in texts.iter().map(|text| words(text)) {
            phrases.insert(hash(&words[..words.len().min(PHRASE_WORDS - 1)]));
            phrases.extend(words.windows(PHRASE_WORDS).map(hash));
        }
        Self(phrases)
    }

    pub(super) fn hide(&self, text: &str) -> String {
        let words = words(text);
        let mut is_echo = vec![false; words.len()];
        for length in 1..=PHRASE_WORDS {
            for (first, phrase) in words.windows(length).enumerate() {
                if self.0.contains(&hash(phrase)) {
                    is_echo[first..first + length].fill(true);
                }
            }
        }

        let (mut hidden, mut at, mut follows_echo) = (String::new(), 0, false);
        for (Word { place, .. }, is_echo) in words.iter().zip(is_echo) {
            let is_cut = ["…", "..."].iter().any(|dots| text[place.end..].starts_with(dots));
            let is_echo = is_echo || (follows_echo && is_cut);
            if is_echo && !follows_echo {
                hidden.extend([&text[at..place.start], PROMPT]);
            }
            if is_echo {
                at = place.end;
            }
            follows_echo = is_echo;
        }
        hidden + &text[at..]
    }
}

fn hash(phrase: &[Word]) -> u64 {
    let mut hasher = DefaultHasher::new();
    phrase.iter().for_each(|word| word.lower_case.hash(&mut hasher));
    hasher.finish()
}

fn words(text: &str) -> Vec<Word> {
    let (mut words, mut at, mut goes_on) = (Vec::<Word>::new(), 0, false);
    while let Some((c, length)) = first_character(&text[at..]) {
        // A byte-level tokenizer prints a space as `Ġ`.
        let is_letter = c.is_alphanumeric() && c != 'Ġ';
        let is_spaced = is_letter && c < FIRST_UNSPACED;
        if is_letter && !(goes_on && is_spaced) {
            words.push(Word { place: at..at, lower_case: String::new() });
        }
        at += length;
        if let Some(word) = words.last_mut().filter(|_| is_letter) {
            word.place.end = at;
            word.lower_case.extend(c.to_lowercase());
        }
        goes_on = is_spaced;
    }
    words
}

/// With its length, which is that of its escape if JSON has escaped it once or more.
fn first_character(text: &str) -> Option<(char, usize)> {
    let (first, escape) = (text.chars().next()?, text.trim_start_matches('\\'));
    let slashes = text.len() - escape.len();
    let code = || u32::from_str_radix(escape.strip_prefix('u')?.get(..4)?, 16).ok();
    Some(if slashes == 0 {
        (first, first.len_utf8())
    } else if let Some(code) = code() {
        (char::from_u32(code).unwrap_or(' '), slashes + "u0000".len())
    } else {
        (' ', slashes + usize::from(escape.starts_with(['n', 'r', 't'])))
    })
}

#[cfg(test)]
mod tests {
    use pocketbench_testkit::seeded;
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_echo_goes_in_any_form_and_common_words_stay() {
        let prompts =
            ["Jane Roe has diabetes.\nTell the café's owner", "hunter2", "田中さんは病気です"];
        let phrases = Phrases::of(&prompts.map(String::from));
        for (text, expected) in [
            (
                r#"bad "x Jane Roe has diabetes.\nTell the caf\u00e9's owner"}"#,
                r#"bad "x <prompt>"}"#,
            ),
            ("near 'JANE ROE', or Roe has diabetes tel…", "near '<prompt>', or <prompt>…"),
            ("Jane ĠRoe Ġhas: no hunter2", "<prompt>: no <prompt>"),
            (r"\u7530\u4e2d\u3055\u3093 は病気 failed", "<prompt> failed"),
            ("tell the server it has no owner", "tell the server it has no owner"),
        ] {
            assert_eq!(phrases.hide(text), expected);
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_letter_of_a_prompt_is_left_in_its_json(prompt in "[A-Zé語 \n\t\"\\\\.]{0,40}") {
            let json = serde_json::json!([prompt]).to_string();
            let hidden = Phrases::of(&[prompt]).hide(&json);
            let is_left = |c: char| c.is_uppercase() || !c.is_ascii();
            prop_assert!(!hidden.contains(is_left), "{}", hidden);
        }
    }
}
