//! Prompts, and how they become the token ids that every engine is given.

mod chat;
mod expect;
mod file;
mod fit;
mod spelling;
mod turns;
mod with_media;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
pub use chat::Chat;
pub(crate) use chat::Tokenized;
use chat::{MOST_CASES, from_user, render};
pub(crate) use expect::Expect;
use itertools::{Itertools, izip};
use log::warn;
use pocketbench_models::Message;
use pocketbench_protocol::{MediaKind, TokenId};
use pocketbench_results::Case;

use crate::progress::warn_once;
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

/// The built-in conversation: a system prompt, the user's turns, and the answer that follows each.
const SYSTEM_TOKENS: u32 = 800;
const TURN_TOKENS: [u32; 4] = [32, 48, 24, 64];
const ANSWER_TOKENS: u32 = 64;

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
    /// So many tokens of running text come before it, and are cached.
    cached: u32,
}

impl Prompts {
    /// The built-in ones that suit a workload.
    pub(crate) fn usual(media: Option<MediaKind>, speculates: bool) -> Result<Self> {
        let sized = |(name, tokens, text)| SizedPrompt {
            name: String::from(name),
            tokens,
            text,
            cached: 0,
        };
        let about = |kind: MediaKind, text| Chat::new(kind.to_string(), from_user(text));
        Ok(match media {
            Some(kind @ MediaKind::Image) => Self::Chats(vec![about(kind, ABOUT_IMAGE)]),
            Some(kind) => Self::Chats(vec![about(kind, ABOUT_AUDIO)]),
            None if speculates => {
                let chats = (1..).zip(file::parse(NATURAL, "txt")?.chats);
                let rename = |(n, chat): (u32, _)| Chat {
                    name: format!("natural-{n}"),
                    place: None,
                    ..chat
                };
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
        let sized =
            |&tokens| SizedPrompt { name: format!("p{tokens}"), tokens, text: DOCUMENT, cached: 0 };
        Self::sized(lengths.iter().unique().map(sized).collect())
    }

    /// One of this length, whose text starts at another word for each `seed`.
    pub(crate) fn varied(seed: usize, tokens: u32) -> Self {
        let text = DOCUMENT.splitn(seed + 1, ' ').last().unwrap_or(DOCUMENT);
        Self::Sized(vec![SizedPrompt { name: String::new(), tokens, text, cached: 0 }])
    }

    /// The built-in conversation, with turns of these `lengths` if there are any.
    pub fn of_turns(lengths: &[u32]) -> Result<Self> {
        let mut next = SYSTEM_TOKENS;
        let turn = |(number, &tokens): (u32, &u32)| {
            let cached = next;
            next = next.saturating_add(tokens).saturating_add(ANSWER_TOKENS);
            SizedPrompt { name: format!("turn-{number}"), tokens, text: DOCUMENT, cached }
        };
        let lengths = if lengths.is_empty() { &TURN_TOKENS } else { lengths };
        Self::sized((1..).zip(lengths).map(turn).collect())
    }

    fn sized(prompts: Vec<SizedPrompt>) -> Result<Self> {
        let total: u64 =
            prompts.iter().map(|own| u64::from(own.tokens) + u64::from(own.cached)).sum();
        ensure!(
            prompts.len() <= MOST_CASES && total <= MOST_SIZED_TOKENS,
            "--prompt-tokens has over {MOST_CASES} lengths, or over {MOST_SIZED_TOKENS} tokens in \
             all: give fewer"
        );
        Ok(Self::Sized(prompts))
    }

    /// With `by_turns`, each of the user's messages ends a prompt.
    pub fn read(path: &Path, by_turns: bool) -> Result<Self> {
        let file = || format!("prompts {}", path.display());
        let file::Parsed { chats, warnings } = file::read(path).with_context(file)?;
        for warning in warnings.into_iter().chain(turns::unanswered(&chats, by_turns)) {
            // Each part of a suite reads the file.
            warn_once(format!("{}: {warning}", path.display()));
        }
        Self::of_chats(chats, by_turns).with_context(file)
    }

    /// One prompt of each file.
    pub fn read_whole(paths: &[PathBuf], by_turns: bool) -> Result<Self> {
        Self::of_chats(file::read_whole(paths)?, by_turns)
    }

    fn of_chats(chats: Vec<Chat>, by_turns: bool) -> Result<Self> {
        Ok(Self::Chats(if by_turns { turns::of(&chats)? } else { chats }))
    }

    /// With the answers that end their conversations, if any has one.
    pub(crate) fn with_answers(&self) -> Option<Self> {
        let Self::Chats(chats) = self else { return None };
        let whole = |chat: &Chat| Chat::new(chat.name.clone(), chat.whole());
        let any = chats.iter().any(|chat| !chat.later.is_empty());
        any.then(|| Self::Chats(chats.iter().map(whole).collect()))
    }

    pub fn single(text: &str) -> Self {
        Self::Chats(vec![Chat::new("the prompt".into(), from_user(text))])
    }

    /// For each that has no system prompt of its own.
    #[must_use]
    pub fn with_system(mut self, content: &str) -> Self {
        let chats = if let Self::Chats(chats) = &mut self { &mut chats[..] } else { &mut [] };
        for Chat { messages, .. } in chats {
            if messages.iter().all(|message| message.role != "system") {
                messages.insert(0, Message { role: "system".into(), content: content.into() });
            }
        }
        self
    }

    /// The user's own, with their names.
    pub fn chats(&self) -> Vec<(&str, &[Message])> {
        let Self::Chats(chats) = self else { return Vec::new() };
        chats.iter().map(|chat| (chat.name.as_str(), &chat.messages[..])).collect()
    }

    /// Those that the user wrote. The built-in ones are no secret.
    pub(crate) fn private_messages(&self) -> impl Iterator<Item = &Message> {
        let chats = if let Self::Chats(chats) = self { &chats[..] } else { &[] };
        let written = chats.iter().filter(|chat| chat.place.is_some());
        written.flat_map(|chat| chat.messages.iter().chain(&chat.later))
    }

    pub fn are_the_users(&self) -> bool {
        self.private_messages().next().is_some()
    }

    /// Where the user wrote the prompt of this name.
    pub fn place_of(&self, name: &str) -> Option<&str> {
        let Self::Chats(chats) = self else { return None };
        chats.iter().find(|chat| chat.name == name)?.place.as_deref()
    }

    /// The cases whose lengths are known without a tokenizer, with no output yet.
    pub fn known_lengths(&self) -> Vec<Case> {
        let case = |own: &SizedPrompt| Case {
            cached_tokens: own.cached,
            ..Case::new(&own.name, own.tokens, 0)
        };
        match self {
            Self::Sized(prompts) => prompts.iter().map(case).collect(),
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
    if tokens == 0 {
        return Ok(Vec::new());
    }
    let ids = prepared.tokenize(host, vec![fit::long_enough(DOCUMENT, tokens)])?;
    let ids = ids.first().and_then(|ids| ids.get(..tokens as usize));
    ids.map(<[_]>::to_vec).with_context(|| drops_text(prepared))
}

fn drops_text(prepared: &PreparedModel) -> String {
    format!("{}'s tokenizer drops the prompt's text: check the model file", prepared.model.name)
}

fn tokenize_chats(chats: &[Chat], prepared: &PreparedModel, host: &Host) -> Result<Vec<Tokenized>> {
    let ids = prepared.tokenize(host, render(chats, prepared)?)?;
    let mut others = vec![Vec::new(); chats.len()];
    if chats.iter().any(|chat| chat.is_turn) {
        let endings = chats.iter().map(turns::with_another_ending).collect_vec();
        others = prepared.tokenize(host, render(&endings, prepared)?)?;
    }
    let name = |(chat, ids, other): (&Chat, Vec<TokenId>, Vec<TokenId>)| {
        ensure!(!ids.is_empty(), "{} has no tokens: give it some text", chat.name);
        let (cached, expect) =
            (turns::cached_tokens(&ids, &other).try_into()?, chat.expect.clone());
        Ok(Tokenized { cached, expect, ..Tokenized::new(&chat.name, ids) })
    };
    izip!(chats, ids, others).map(name).collect()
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

    let deepest = prompts.iter().map(|prompt| prompt.cached).max().unwrap_or(0);
    let history = plain_text(prepared, host, deepest)?;
    let cut = |(prompt, [plain, templated]): (&SizedPrompt, &[Vec<TokenId>; 2])| {
        let ids = fit::exactly(prompt.tokens as usize, templated, plain, probe);
        let ids = ids.with_context(|| drops_text(prepared))?;
        Ok(Tokenized::new(&prompt.name, ids).after(&history[..prompt.cached as usize]))
    };
    prompts.iter().zip(pairs.as_chunks().0).map(cut).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_length_is_one_case_unless_there_are_too_many_to_make() {
        assert_eq!(Prompts::of_lengths(&[8, 4, 8]).unwrap().likely_lengths(), [8, 4]);
        assert!(Prompts::of_lengths(&Vec::from_iter((0..16).map(|less| (1 << 20) - less))).is_ok());
        assert!(
            Prompts::of_lengths(&Vec::from_iter((0..17).map(|less| (1 << 20) - less))).is_err()
        );
        assert!(Prompts::of_turns(&[1; 10_001]).is_err());
    }
}
