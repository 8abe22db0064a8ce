//! Prompts, and how they become the token ids that every engine is given.

mod chat;
mod file;
mod fit;
mod with_media;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
pub use chat::Chat;
pub(crate) use chat::Tokenized;
use chat::{MOST_CASES, from_user, render};
use itertools::Itertools;
use log::warn;
use pocketbench_models::Message;
use pocketbench_protocol::{MediaKind, TokenId};

use crate::{Host, PreparedModel};

/// Names, lengths and texts. The lengths are multiples of 4, as some Arm prefill kernels need, and
/// are the same for every tokenizer, so that wording can't decide a ranking.
const BUILT_IN: [(&str, u32, &str); 5] = [
    ("reminder", 64, include_str!("../../../../prompts/1-reminder.txt")),
    ("recipe", 96, include_str!("../../../../prompts/2-recipe.txt")),
    ("code", 128, include_str!("../../../../prompts/3-code.txt")),
    ("summary", 256, include_str!("../../../../prompts/4-summary.txt")),
    ("document", 512, DOCUMENT),
];
/// Also the text for any other length.
const DOCUMENT: &str = include_str!("../../../../prompts/5-document.txt");

/// Whole requests that have long answers. Repeated text, and text past the end of an answer, would
/// flatter a drafter.
const NATURAL: &str = include_str!("../../../../prompts/natural.txt");
const ABOUT_IMAGE: &str = "Describe this picture in detail.";
const ABOUT_AUDIO: &str = "Write down what is said in this recording, and then sum it up.";

/// Of all the exact lengths together, whose text is made and tokenized at once.
const MOST_SIZED_TOKENS: u64 = 1 << 24;

#[derive(Clone, PartialEq, Eq)]
pub enum Prompts {
    /// Built-in text, cut or repeated to exact lengths.
    Sized(Vec<SizedPrompt>),
    /// The user's own, as they are.
    Chats(Vec<Chat>),
}

#[derive(Clone, PartialEq, Eq)]
pub struct SizedPrompt {
    name: String,
    tokens: u32,
    text: &'static str,
}

impl Prompts {
    /// The built-in ones that suit a workload.
    pub(crate) fn usual(media: Option<MediaKind>, speculates: bool) -> Result<Self> {
        let sized = |(name, tokens, text)| SizedPrompt { name: String::from(name), tokens, text };
        let about = |kind: MediaKind, text| Chat {
            name: kind.to_string(),
            line: None,
            messages: from_user(text),
        };
        Ok(match media {
            Some(kind @ MediaKind::Image) => Self::Chats(vec![about(kind, ABOUT_IMAGE)]),
            Some(kind) => Self::Chats(vec![about(kind, ABOUT_AUDIO)]),
            None if speculates => {
                let chats = (1..).zip(file::parse(NATURAL, false)?);
                let rename =
                    |(n, chat): (u32, _)| Chat { name: format!("natural-{n}"), line: None, ..chat };
                Self::Chats(chats.map(rename).collect())
            }
            None => Self::Sized(BUILT_IN.map(sized).into()),
        })
    }

    /// The length of each, which for the user's own is a guess.
    pub fn likely_lengths(&self) -> Vec<u32> {
        // About what English takes in today's tokenizers, and what their chat templates add.
        const BYTES_PER_TOKEN: usize = 4;
        const TEMPLATE_TOKENS: u32 = 30;
        let guess = |chat: &Chat| {
            let bytes: usize = chat.messages.iter().map(|message| message.content.len()).sum();
            TEMPLATE_TOKENS + (bytes / BYTES_PER_TOKEN) as u32
        };
        match self {
            Self::Sized(prompts) => prompts.iter().map(|prompt| prompt.tokens).collect(),
            Self::Chats(chats) => chats.iter().map(guess).collect(),
        }
    }

    pub fn of_lengths(lengths: &[u32]) -> Result<Self> {
        let total: u64 = lengths.iter().copied().map(u64::from).sum();
        ensure!(
            lengths.len() <= MOST_CASES && total <= MOST_SIZED_TOKENS,
            "--prompt-tokens has over {MOST_CASES} lengths, or over {MOST_SIZED_TOKENS} tokens in \
             all: give fewer"
        );
        let sized = |&tokens| SizedPrompt { name: format!("p{tokens}"), tokens, text: DOCUMENT };
        Ok(Self::Sized(lengths.iter().unique().map(sized).collect()))
    }

    pub fn read(path: &Path) -> Result<Self> {
        file::read(path).map(Self::Chats).with_context(|| format!("prompts {}", path.display()))
    }

    pub fn single(text: &str) -> Self {
        Self::Chats(vec![Chat { name: "the prompt".into(), line: None, messages: from_user(text) }])
    }

    /// The user's own, with their names.
    pub(crate) fn chats(&self) -> Vec<(&str, &[Message])> {
        let Self::Chats(chats) = self else { return Vec::new() };
        chats.iter().map(|chat| (chat.name.as_str(), &chat.messages[..])).collect()
    }

    /// Those that the user wrote. The built-in ones are no secret.
    pub(crate) fn private_messages(&self) -> impl Iterator<Item = &Message> {
        let chats = if let Self::Chats(chats) = self { &chats[..] } else { &[] };
        chats.iter().filter(|chat| chat.line.is_some()).flat_map(|chat| &chat.messages)
    }

    /// Where the user wrote the prompt of this name.
    pub(crate) fn line_of(&self, name: &str) -> Option<usize> {
        let Self::Chats(chats) = self else { return None };
        chats.iter().find(|chat| chat.name == name)?.line
    }

    /// The names and lengths that are known without a tokenizer.
    pub fn known_lengths(&self) -> Vec<(String, u32)> {
        match self {
            Self::Sized(prompts) => prompts.iter().map(|p| (p.name.clone(), p.tokens)).collect(),
            Self::Chats(_) => Vec::new(),
        }
    }

    pub(crate) fn tokenize(
        &self,
        prepared: &PreparedModel,
        host: &Host,
        with_media: bool,
    ) -> Result<Vec<Tokenized>> {
        match self {
            Self::Sized(_) if with_media => bail!("a prompt with media has no exact length"),
            Self::Chats(chats) if with_media => with_media::tokenize(chats, prepared, host),
            Self::Sized(prompts) => tokenize_sized(prompts, prepared, host),
            Self::Chats(chats) => tokenize_chats(chats, prepared, host),
        }
    }
}

/// Exactly `tokens` of running text, with no chat template.
pub(crate) fn plain_text(
    prepared: &PreparedModel,
    host: &Host,
    tokens: u32,
) -> Result<Vec<TokenId>> {
    let ids = prepared.tokenize(host, vec![fit::long_enough(DOCUMENT, tokens)])?;
    let ids = ids.first().and_then(|ids| ids.get(..tokens as usize));
    ids.map(<[_]>::to_vec).with_context(|| drops_text(prepared))
}

fn drops_text(prepared: &PreparedModel) -> String {
    format!("{}'s tokenizer drops the prompt's text: check the model file", prepared.model.name)
}

fn tokenize_chats(chats: &[Chat], prepared: &PreparedModel, host: &Host) -> Result<Vec<Tokenized>> {
    let ids = prepared.tokenize(host, render(chats, prepared)?)?;
    let name = |(chat, ids): (&Chat, Vec<TokenId>)| {
        ensure!(!ids.is_empty(), "{} has no tokens: give it some text", chat.name);
        Ok(Tokenized { name: chat.name.clone(), ids, media_at: None })
    };
    chats.iter().zip(ids).map(name).collect()
}

fn tokenize_sized(
    prompts: &[SizedPrompt],
    prepared: &PreparedModel,
    host: &Host,
) -> Result<Vec<Tokenized>> {
    let model = &prepared.model;
    let plain = prompts.iter().map(|prompt| fit::long_enough(prompt.text, prompt.tokens));
    let plain = Vec::from_iter([fit::PROBE.into()].into_iter().chain(plain));
    let messages = Vec::from_iter(plain.iter().map(|text: &String| from_user(text)));
    let templated = model.chat.render(&Vec::from_iter(messages.iter().map(Vec::as_slice)));
    let templated = templated.unwrap_or_else(|refusal| {
        // Speed depends on the count of tokens, so a broken template needn't stop a benchmark.
        warn!("{}: {refusal}; its prompts are plain text", model.name);
        plain.clone()
    });

    // The probe in its template, and then each prompt without it and with it.
    let pairs = plain.into_iter().zip(templated).flat_map(<[String; 2]>::from);
    let texts = pairs.skip(1).collect();
    let ids = prepared.tokenize(host, texts)?;
    let (probe, pairs) = ids.split_first().context("the runner returned no tokens")?;

    let cut = |(prompt, [plain, templated]): (&SizedPrompt, &[Vec<TokenId>; 2])| {
        let ids = fit::exactly(prompt.tokens as usize, templated, plain, probe);
        let ids = ids.with_context(|| drops_text(prepared))?;
        Ok(Tokenized { name: prompt.name.clone(), ids, media_at: None })
    };
    prompts.iter().zip(pairs.as_chunks().0).map(cut).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_length_is_one_case_unless_there_are_too_many_to_make() {
        assert_eq!(Prompts::of_lengths(&[8, 4, 8]).unwrap().likely_lengths(), [8, 4]);
        assert!(Prompts::of_lengths(&[1 << 20; 16]).is_ok());
        assert!(Prompts::of_lengths(&[1 << 20; 17]).is_err());
        assert!(Prompts::of_lengths(&[1; 10_001]).is_err());
    }
}
