//! Cuts a prompt to an exact number of tokens, keeping the chat template around it whole.

use pocketbench_protocol::TokenId;

/// A message that starts and ends unlike any built-in text: what its tokens share with a prompt's
/// is the template.
pub(super) const PROBE: &str = "7";

/// With less room than this for the message, the template is left out.
const LEAST_MESSAGE_TOKENS: usize = 4;

/// `text`, repeated until it has twice as many words as `tokens`: a few tokenizers join two words.
pub(super) fn long_enough(text: &str, tokens: u32) -> String {
    // A checkout with CRLF line endings must give the same tokens.
    let text = text.trim().replace('\r', "");
    let copies = (2 * tokens as usize).div_ceil(text.split_whitespace().count().max(1));
    vec![text; copies].join("\n\n")
}

/// `length` tokens of one over-long message, given with and without its template.
/// `None` if it isn't long enough.
pub(super) fn exactly(
    length: usize,
    templated: &[TokenId],
    plain: &[TokenId],
    probe: &[TokenId],
) -> Option<Vec<TokenId>> {
    let opening = templated.iter().zip(probe).take_while(|(a, b)| a == b).count();
    let ends = templated.iter().rev().zip(probe.iter().rev());
    let closing = ends.take_while(|(a, b)| a == b).count();

    if templated.len() < length || length < opening + LEAST_MESSAGE_TOKENS + closing {
        return plain.get(..length).map(<[_]>::to_vec);
    }
    Some([&templated[..length - closing], &templated[templated.len() - closing..]].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEMPLATED: [TokenId; 12] = [1, 2, 10, 11, 12, 13, 14, 15, 16, 17, 3, 4];
    const PLAIN: [TokenId; 8] = [10, 11, 12, 13, 14, 15, 16, 17];

    fn cut(length: usize) -> Option<Vec<TokenId>> {
        exactly(length, &TEMPLATED, &PLAIN, &[1, 2, 99, 3, 4])
    }

    #[test]
    fn the_message_is_cut_and_the_template_is_kept() {
        assert_eq!(cut(9), Some(vec![1, 2, 10, 11, 12, 13, 14, 3, 4]));
    }

    #[test]
    fn a_length_too_short_for_the_template_is_plain_text() {
        assert_eq!(cut(3), Some(vec![10, 11, 12]));
    }

    #[test]
    fn every_length_is_met_exactly_or_refused() {
        for length in 1..=TEMPLATED.len() {
            assert_eq!(cut(length).unwrap().len(), length);
        }
        assert_eq!(cut(TEMPLATED.len() + 1), None);
    }

    #[test]
    fn a_short_text_is_repeated_the_same_with_either_line_ending() {
        assert_eq!(long_enough("a\r\nb c\r\n", 3), "a\nb c\n\na\nb c");
    }
}
