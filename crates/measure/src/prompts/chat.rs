//! A conversation, as messages and as tokens.

use anyhow::{Result, anyhow};
use pocketbench_models::Message;
use pocketbench_protocol::{Request, TokenId};
use pocketbench_results::stats;

use super::expect::Expect;
use crate::PreparedModel;
use crate::answers::Task;
use crate::media::Attachment;

/// At a few seconds each, one cell's three rounds of so many take a day.
pub(super) const MOST_CASES: usize = 10_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chat {
    pub(super) name: String,
    /// Where the user wrote it, such as `line 3`.
    pub(super) place: Option<String>,
    pub(super) messages: Vec<Message>,
    /// What the user's file has after the prompt: its answer, or turns that wait for one.
    pub(super) later: Vec<Message>,
    pub(super) expect: Option<Expect>,
    /// All before its last message is cached.
    pub(super) is_turn: bool,
}

impl Chat {
    pub(super) fn new(name: String, messages: Vec<Message>) -> Self {
        Self { name, place: None, messages, later: Vec::new(), expect: None, is_turn: false }
    }

    pub(super) fn whole(&self) -> Vec<Message> {
        [&self.messages[..], &self.later].concat()
    }
}

#[derive(Clone)]
pub(crate) struct Tokenized {
    pub(crate) name: String,
    pub(crate) ids: Vec<TokenId>,
    /// How many of the ids come before the image or the recording.
    pub(crate) media_at: Option<u32>,
    /// How many of them are in the cache before the clock starts.
    pub(crate) cached: u32,
    pub(crate) expect: Option<Expect>,
}

impl Tokenized {
    pub(crate) fn new(name: &str, ids: Vec<TokenId>) -> Self {
        Self { name: name.into(), ids, media_at: None, cached: 0, expect: None }
    }

    /// With `earlier` in the cache before it.
    pub(crate) fn after(&self, earlier: &[TokenId]) -> Self {
        let cached = self.cached.saturating_add(stats::count(earlier));
        Self { ids: [earlier, &self.ids].concat(), cached, ..self.clone() }
    }

    pub(crate) fn task(&self, attachment: Option<&Attachment>, gen_tokens: u32) -> Task {
        let (media_at, attachment) = self.media_at.zip(attachment).unzip();
        let plain = Request::new(self.ids.clone(), gen_tokens);
        Task {
            request: Request { media_at, cached_tokens: self.cached, ..plain },
            media_tokens: attachment.map_or(0, |attachment| attachment.facts.tokens),
        }
    }
}

pub(super) fn from_user(text: &str) -> Vec<Message> {
    vec![Message { role: "user".into(), content: text.into() }]
}

/// Each in the model's chat template.
pub(super) fn render(chats: &[Chat], prepared: &PreparedModel) -> Result<Vec<String>> {
    let conversations = Vec::from_iter(chats.iter().map(|chat| &chat.messages[..]));
    prepared.model.chat.render(&conversations).map_err(|refusal| {
        let chat = refusal.conversation.and_then(|index| chats.get(index));
        anyhow!(
            "{} can't format {}: {refusal}: change the messages, or use a model file with a working \
             template",
            prepared.model.name,
            chat.map_or("the prompts", |chat| &chat.name)
        )
    })
}
