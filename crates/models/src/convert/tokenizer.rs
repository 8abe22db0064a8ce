//! A byte-level BPE vocabulary, from transformers' `tokenizer.json` and the files beside it.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::files::{CHAT_TEMPLATE, CONFIG, TOKENIZER, TOKENIZER_CONFIG};
use super::folder::read;
use super::splitting::{self, steps};
use super::upstream::unsupported;
use crate::gguf::Metadata;
use crate::vocabulary::{Algorithm, TokenKind, Vocabulary};

/// The special tokens that GGUF names, as transformers' keys start.
const ROLES: [&str; 4] = ["bos", "eos", "unk", "pad"];

#[derive(Deserialize)]
struct Bpe {
    vocab: HashMap<String, usize>,
    merges: Vec<Merge>,
    #[serde(default)]
    ignore_merges: bool,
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
    content: String,
    #[serde(default)]
    special: bool,
}

/// `size` is the number of rows in the embedding, which may be more than there are tokens. Without
/// `pre_tokenizer`, the name is found from the file's own rules.
pub(super) fn add_to(
    metadata: &mut Metadata,
    folder: &Path,
    size: u32,
    pre_tokenizer: Option<&str>,
) -> Result<()> {
    let json = |name| serde_json::from_str::<Value>(&read(folder, name)?).context(name);
    let (tokenizer, config, model_config) =
        (json(TOKENIZER)?, json(TOKENIZER_CONFIG)?, json(CONFIG)?);
    let model = &tokenizer["model"];
    ensure!(
        model["type"].as_str().is_none_or(|kind| kind == "BPE") && model["byte_fallback"] != true,
        unsupported("SentencePiece, or any tokenizer but byte-level BPE")
    );
    let Bpe { vocab, merges, ignore_merges } = Bpe::deserialize(model).context(TOKENIZER)?;
    let pre_tokenizer = pre_tokenizer
        .or_else(|| splitting::name(&tokenizer["pre_tokenizer"], ignore_merges))
        .ok_or_else(|| unsupported("this tokenizer's rules for splitting text"))?;
    for step in steps(&tokenizer["normalizer"], "normalizers") {
        ensure!(step["type"] == "NFC", unsupported(format!("the normalizer {}", step["type"])));
        metadata.set("tokenizer.ggml.normalizer.nfc", true);
    }
    if let Some(cleans) = config["clean_up_tokenization_spaces"].as_bool() {
        metadata.set("tokenizer.ggml.clean_spaces", cleans);
    }

    let mut tokens = tokens(vocab, added_tokens(&tokenizer, &config)?, size)?;
    let id_of = |wanted: &str| (0..size).zip(&tokens).find(|(_, (text, _))| text == wanted);
    let id_of = |wanted| id_of(wanted).map(|(id, _)| id);
    let [bos, eos, unknown, padding] = ROLES.map(|role| {
        let named = &config[format!("{role}_token")];
        named.as_str().or(named["content"].as_str()).and_then(id_of)
    });
    let leading = leading_token(&tokenizer["post_processor"])?.and_then(id_of);
    // transformers makes them special, even where tokenizer.json doesn't.
    for id in [bos, eos, unknown, padding].into_iter().flatten() {
        tokens[id as usize].1 = TokenKind::Control;
    }
    // Of a list of ends, llama.cpp knows the others by their text.
    let numbered = |role: &str| {
        let given = &model_config[format!("{role}_token_id")];
        u32::try_from(given.as_u64().or(given[0].as_u64())?).ok().filter(|&id| id < size)
    };
    let merges = merges.into_iter().map(|merge| match merge {
        Merge::Joined(joined) => joined,
        Merge::Pair(left, right) => format!("{left} {right}"),
    });
    let vocabulary = Vocabulary {
        algorithm: Algorithm::Bpe {
            pre_tokenizer: pre_tokenizer.to_owned(),
            merges: merges.collect(),
        },
        bos: leading.or(bos).or_else(|| numbered("bos")),
        eos: eos.or_else(|| numbered("eos")),
        unknown: unknown.or_else(|| numbered("unk")),
        padding: padding.or_else(|| numbered("pad")),
        add_bos: leading.is_some()
            || (tokenizer["post_processor"].is_null() && config["add_bos_token"] == true),
        add_space_prefix: config["add_prefix_space"].as_bool(),
        chat_template: chat_template(folder, &config)?,
        tokens,
    };
    vocabulary.add_to(metadata);
    Ok(())
}

/// By id. Either file can list some that the other lacks.
fn added_tokens(tokenizer: &Value, config: &Value) -> Result<BTreeMap<usize, AddedToken>> {
    let mut added = BTreeMap::new();
    for token in tokenizer["added_tokens"].as_array().into_iter().flatten() {
        let id = usize::deserialize(&token["id"]).context(TOKENIZER)?;
        added.insert(id, AddedToken::deserialize(token).context(TOKENIZER)?);
    }
    for (id, token) in config["added_tokens_decoder"].as_object().into_iter().flatten() {
        let id = id.parse().context(TOKENIZER_CONFIG)?;
        added.insert(id, AddedToken::deserialize(token).context(TOKENIZER_CONFIG)?);
    }
    Ok(added)
}

fn tokens(
    vocab: HashMap<String, usize>,
    added: BTreeMap<usize, AddedToken>,
    size: u32,
) -> Result<Vec<(String, TokenKind)>> {
    let mut tokens: Vec<_> =
        (0..size).map(|id| (format!("[PAD{id}]"), TokenKind::Unused)).collect();
    let normal = vocab.into_iter().map(|(text, id)| (id, (text, TokenKind::Normal)));
    let added = added.into_iter().map(|(id, AddedToken { content, special })| {
        // Publishers often leave chat markers unmarked; llama.cpp's converter goes by their look too.
        let is_marker = |(start, end)| content.starts_with(start) && content.ends_with(end);
        let control = special || [("<|", "|>"), ("<｜", "｜>")].into_iter().any(is_marker);
        (id, (content, if control { TokenKind::Control } else { TokenKind::UserDefined }))
    });
    for (id, token) in normal.chain(added) {
        *tokens.get_mut(id).with_context(|| {
            format!(
                "token {id} is beyond the model's {size} tokens: save the tokenizer that the model \
                 was trained with"
            )
        })? = token;
    }
    Ok(tokens)
}

/// The token that the tokenizer puts before every text.
fn leading_token(post_processor: &Value) -> Result<Option<&str>> {
    let mut leading = None;
    for step in steps(post_processor, "processors") {
        match step["single"].as_array().map(Vec::as_slice) {
            None if step["type"] == "ByteLevel" => {}
            Some([_]) => {}
            Some([first, text]) if text["Sequence"].is_object() => {
                leading = first["SpecialToken"]["id"].as_str();
            }
            _ => bail!(unsupported("a tokenizer that adds more to a text than a first token")),
        }
    }
    Ok(leading)
}

fn chat_template(folder: &Path, config: &Value) -> Result<Option<String>> {
    if folder.join(CHAT_TEMPLATE).is_file() {
        // As Python reads it, so that a prompt doesn't depend on the editor.
        return Ok(Some(read(folder, CHAT_TEMPLATE)?.replace("\r\n", "\n")));
    }
    let given = &config["chat_template"];
    let default = given.as_array().into_iter().flatten().find(|named| named["name"] == "default");
    Ok(default.map_or(given, |named| &named["template"]).as_str().map(str::to_owned))
}
