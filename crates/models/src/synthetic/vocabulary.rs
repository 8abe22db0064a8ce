//! Generated vocabularies that can spell any text, and shorten English a little.

use std::collections::VecDeque;

use crate::vocabulary::{Algorithm, TokenKind, Vocabulary};

/// Commonest in English first, so that the pairs that fit are ones that occur.
const LETTERS: &str = "etaoinshrdlucmfwypvbgkjqxz";

const CHATML_TEMPLATE: &str = "{% for message in messages %}<|im_start|>{{ message.role }}\n\
    {{ message.content }}<|im_end|>\n{% endfor %}\
    {% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";

const LABELLED_TEMPLATE: &str = "{{ bos_token }}{% for message in messages %}{{ message.role }}: \
    {{ message.content }}{{ eos_token }}{% endfor %}{% if add_generation_prompt %}assistant:{% endif %}";

/// Byte-level, with a ChatML template and no BOS token.
pub fn bpe(size: usize) -> Vocabulary {
    let mut tokens = Vec::from(
        ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
            .map(|text| (text.to_owned(), TokenKind::Control)),
    );
    tokens.extend(byte_characters().map(|character| (character.to_string(), TokenKind::Normal)));
    let mut merges = Vec::new();
    for (left, right) in pieces('Ġ', size.saturating_sub(tokens.len())) {
        merges.push(format!("{left} {right}"));
        tokens.push((format!("{left}{right}"), TokenKind::Normal));
    }
    Vocabulary {
        algorithm: Algorithm::Bpe { pre_tokenizer: "gpt-2".to_owned(), merges },
        tokens,
        bos: Some(0),
        eos: Some(2),
        unknown: None,
        padding: None,
        add_bos: false,
        add_space_prefix: None,
        chat_template: Some(CHATML_TEMPLATE.to_owned()),
    }
}

/// With byte fallback, and a BOS token that the template writes too, as Llama's and Mistral's do.
pub fn sentence_piece(size: usize) -> Vocabulary {
    let mut tokens = vec![
        ("<unk>".to_owned(), TokenKind::Unknown),
        ("<s>".to_owned(), TokenKind::Control),
        ("</s>".to_owned(), TokenKind::Control),
    ];
    tokens.extend((0..=u8::MAX).map(|byte| (format!("<0x{byte:02X}>"), TokenKind::Byte)));
    let singles = ('!'..='~').chain(['▁']).map(String::from);
    let pieces =
        singles.chain(pieces('▁', size).into_iter().map(|(left, right)| format!("{left}{right}")));
    tokens.extend(pieces.map(|piece| (piece, TokenKind::Normal)));
    tokens.truncate(size);
    Vocabulary {
        algorithm: Algorithm::SentencePiece {
            scores: (0..tokens.len()).map(|id| -(id as f32)).collect(),
        },
        tokens,
        bos: Some(1),
        eos: Some(2),
        unknown: Some(0),
        padding: None,
        add_bos: true,
        add_space_prefix: Some(true),
        chat_template: Some(LABELLED_TEMPLATE.to_owned()),
    }
}

/// `count` pieces, shortest first. Each is a space, a letter or an earlier piece, and then a letter.
fn pieces(space: char, count: usize) -> Vec<(String, char)> {
    let mut lefts: VecDeque<_> =
        [space].into_iter().chain(LETTERS.chars()).map(String::from).collect();
    let mut pieces = Vec::new();
    while pieces.len() < count
        && let Some(left) = lefts.pop_front()
    {
        lefts.extend(LETTERS.chars().map(|right| format!("{left}{right}")));
        pieces.extend(LETTERS.chars().map(|right| (left.clone(), right)));
    }
    pieces.truncate(count);
    pieces
}

/// GPT-2's spelling of each byte: a visible Latin-1 character is itself, and the rest count up from U+0100.
fn byte_characters() -> impl Iterator<Item = char> {
    let mut stand_ins = '\u{100}'..;
    (0..=u8::MAX).filter_map(move |byte| match byte {
        b'!'..=b'~' | 0xA1..=0xAC | 0xAE..=0xFF => Some(char::from(byte)),
        _ => stand_ins.next(),
    })
}
