//! The tokens that are forced through an engine.

use anyhow::{Context, Result};
use pocketbench_device::{Session, Stop};
use pocketbench_protocol::{Logits, Request, TokenId, is_default};
use serde::Serialize;

use super::verdict::Answers;
use crate::answers::Task;
use crate::media::Attachment;
use crate::prompts::plain_text;
use crate::{Host, PreparedModel, answers};

/// One step from the prefill, and enough decode steps for an error in the cache to show.
const MOST_STEPS: u32 = 16;

/// So short that whatever is left in a cache outweighs it.
const SHORT_TEXT_TOKENS: usize = 4;

/// The tokens to force.
#[derive(Clone, Serialize)]
pub(crate) struct Text {
    prompt_ids: Vec<TokenId>,
    pub(super) forced_ids: Vec<TokenId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) media: Option<Placed>,
    /// A cell reads it twice if this isn't 0: from an empty cache, and with so many tokens cached.
    #[serde(skip_serializing_if = "is_default")]
    cached_tokens: u32,
}

/// A file, `at` so many of the prompt's ids.
#[derive(Clone, Serialize)]
pub(super) struct Placed {
    at: u32,
    /// Of the projector and the file.
    hashes: [String; 2],
    #[serde(skip)]
    pub(super) attachment: Attachment,
}

impl Text {
    /// As deep as the longest of `tasks`. With media it takes that one's prompt: only a question about
    /// the file makes the logits depend on the encoder.
    pub(crate) fn new(
        model: &PreparedModel,
        host: &Host,
        tasks: &[Task],
        attachment: Option<&Attachment>,
    ) -> Result<Self> {
        let longest = Task::longest(tasks).context("there is no prompt")?;
        let (depth, request) = (longest.tokens_in(), &longest.request);
        let mut prompt_ids = plain_text(model, host, depth + request.gen_tokens.min(MOST_STEPS))?;
        let forced_ids = prompt_ids.split_off(depth as usize);
        let media = request.media_at.zip(attachment).map(|(at, attachment)| {
            prompt_ids.clone_from(&request.prompt_ids);
            let hashes =
                [&attachment.projector.file, &attachment.file].map(|file| file.sha256.clone());
            Placed { at, hashes, attachment: attachment.clone() }
        });
        Ok(Self { prompt_ids, forced_ids, media, cached_tokens: request.cached_tokens })
    }

    pub(super) fn score(&self, session: &mut Session) -> Result<Vec<Logits>, Stop> {
        self.score_after(0, session)
    }

    fn score_after(&self, cached_tokens: u32, session: &mut Session) -> Result<Vec<Logits>, Stop> {
        let media_at = self.media.as_ref().map(|media| media.at);
        let prompt =
            Request { media_at, cached_tokens, ..Request::new(self.prompt_ids.clone(), 1) };
        Ok(answers::score(session, &prompt, &self.forced_ids)?.steps)
    }

    pub(super) fn answer(&self, session: &mut Session) -> Result<Answers, Stop> {
        let short = self.prompt_ids.iter().rev().take(SHORT_TEXT_TOKENS).copied();
        let (short, cached) = (Request::new(short.collect(), 1), self.cached_tokens);
        let short_steps = &self.forced_ids[..self.forced_ids.len().min(2)];
        Ok(Answers {
            before: answers::score(session, &short, short_steps)?.steps,
            text: self.score(session)?,
            cached: (cached > 0).then(|| self.score_after(cached, session)).transpose()?,
            after: answers::score(session, &short, short_steps)?.steps,
        })
    }
}
