//! A byte-level BPE vocabulary, from transformers' `tokenizer.json` and `tokenizer_config.json`.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::files::{TOKENIZER, TOKENIZER_CONFIG};
use crate::vocabulary::{Algorithm, TokenKind, Vocabulary};

#[derive(Deserialize)]
struct Tokenizer {
    model: Bpe,
    added_tokens: Vec<AddedToken>,
    #[serde(default)]
    post_processor: Value,
}

#[derive(Deserialize)]
struct Bpe {
    vocab: HashMap<String, usize>,
    merges: Vec<Merge>,
    #[serde(default)]
    byte_fallback: bool,
}

/// Newer files hold pairs.
#[derive(Deserialize)]
#[serde(untagged)]
enum Merge {
    Joined(String),
    Pair(String, String),
}

#[derive(Deserialize)]
struct AddedToken {
    id: usize,
    content: String,
    special: bool,
}

#[derive(Deserialize)]
struct Config {
    bos_token: Option<Special>,
    eos_token: Option<Special>,
    unk_token: Option<Special>,
    pad_token: Option<Special>,
    add_bos_token: Option<bool>,
    add_prefix_space: Option<bool>,
    chat_template: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Special {
    Text(String),
    Described { content: String },
}

/// `size` is the number of rows in the embedding, which may be more than there are tokens.
pub(super) fn parse(
    tokenizer: &str,
    config: &str,
    size: u32,
    pre_tokenizer: &str,
) -> Result<Vocabulary> {
    let Tokenizer { model, added_tokens, post_processor } =
        serde_json::from_str(tokenizer).context(TOKENIZER)?;
    let config: Config = serde_json::from_str(config).context(TOKENIZER_CONFIG)?;
    ensure!(
        !model.byte_fallback,
        "only byte-level BPE tokenizers can be converted: use a published GGUF"
    );

    let mut tokens: Vec<_> =
        (0..size).map(|id| (format!("[PAD{id}]"), TokenKind::Unused)).collect();
    let normal = model.vocab.into_iter().map(|(text, id)| (id, (text, TokenKind::Normal)));
    let added = added_tokens.into_iter().map(|AddedToken { id, content, special }| {
        // Publishers often leave chat markers unmarked; llama.cpp's converter goes by their look too.
        let control = special || (content.starts_with("<|") && content.ends_with("|>"));
        (id, (content, if control { TokenKind::Control } else { TokenKind::UserDefined }))
    });
    for (id, token) in normal.chain(added) {
        *tokens
            .get_mut(id)
            .with_context(|| format!("token {id} is beyond the model's {size} tokens"))? = token;
    }

    let id = |special: Option<Special>| {
        let (Special::Text(wanted) | Special::Described { content: wanted }) = special?;
        (0..size).zip(&tokens).find(|(_, (text, _))| *text == wanted).map(|(id, _)| id)
    };
    let merges = model.merges.into_iter().map(|merge| match merge {
        Merge::Joined(joined) => joined,
        Merge::Pair(left, right) => format!("{left} {right}"),
    });
    Ok(Vocabulary {
        algorithm: Algorithm::Bpe {
            pre_tokenizer: pre_tokenizer.to_owned(),
            merges: merges.collect(),
        },
        bos: id(config.bos_token),
        eos: id(config.eos_token),
        unknown: id(config.unk_token),
        padding: id(config.pad_token),
        add_bos: prepends_a_token(&post_processor) || config.add_bos_token == Some(true),
        add_space_prefix: config.add_prefix_space,
        chat_template: config.chat_template,
        tokens,
    })
}

fn prepends_a_token(processor: &Value) -> bool {
    processor.pointer("/single/0/SpecialToken").is_some()
        || processor
            .get("processors")
            .and_then(Value::as_array)
            .is_some_and(|steps| steps.iter().any(prepends_a_token))
}
