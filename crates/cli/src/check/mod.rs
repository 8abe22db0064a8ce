//! The answer check. A fixed text is forced through a cell's engine and through llama.cpp on this
//! machine's CPU, and their logits are compared. Generated text can't serve: after one near-tie, two
//! correct engines write different things.

mod agreement;
mod expected;
pub(crate) mod fidelity;
mod verdict;

use anyhow::Result;
use pocketbench_device::Session;
use pocketbench_models::Model;
use pocketbench_protocol::{Check, Failure, FailureKind, KvType, Logits, Settings, TokenId};
use serde::Serialize;

pub(crate) use agreement::agreement;
pub(crate) use verdict::unchecked;

use crate::answers::{self, Task};
use crate::cache::{Shelf, Slot};
use crate::media::Attachment;
use crate::options;
use crate::reference::Reference;
use crate::setup::Setup;
use expected::Rope;
use verdict::{Answers, judge};

/// One step from the prefill, and enough decode steps for an error in the cache to show.
const MOST_STEPS: u32 = 16;
/// So short that whatever is left in a cache outweighs it.
const SHORT_TEXT_TOKENS: usize = 4;

/// The tokens to force.
#[derive(Clone, Serialize)]
pub(crate) struct Text {
    prompt_ids: Vec<TokenId>,
    forced_ids: Vec<TokenId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    media: Option<Placed>,
}

/// A file, `at` so many of the prompt's ids.
#[derive(Clone, Serialize)]
struct Placed {
    at: u32,
    /// Of the projector and the file.
    hashes: [String; 2],
    #[serde(skip)]
    attachment: Attachment,
}

/// A text for one model, and llama.cpp's logits for it or the reason that there are none.
pub(crate) struct Exam<'a> {
    reference: &'a Reference<'a>,
    model: Model,
    context: u32,
    text: Text,
    expected: Expected,
    /// The same with each quantised KV cache that a cell has.
    with_caches: Vec<(KvType, Expected)>,
}

type Expected = Result<Vec<Logits>, Failure>;

impl Text {
    /// How many tokens it takes to check a workload at its own depth.
    pub(crate) fn length(prompt_tokens: u32, gen_tokens: u32) -> u32 {
        prompt_tokens + gen_tokens.min(MOST_STEPS)
    }

    pub(crate) fn new(mut ids: Vec<TokenId>, prompt_tokens: u32) -> Self {
        let forced_ids = ids.split_off(ids.len().min(prompt_tokens as usize));
        Self { prompt_ids: ids, forced_ids, media: None }
    }

    /// For a task with media, takes its prompt: only a question about the file makes the logits
    /// depend on the encoder.
    pub(crate) fn about(self, attachment: Option<&Attachment>, task: Option<&Task>) -> Self {
        let (Some(attachment), Some(Task { request, media: Some(media) })) = (attachment, task)
        else {
            return self;
        };
        let hashes = [&attachment.projector.file, &attachment.file].map(|it| it.sha256.clone());
        let media = Some(Placed { at: media.at, hashes, attachment: attachment.clone() });
        Self { prompt_ids: request.prompt_ids.clone(), media, ..self }
    }

    fn score(
        &self,
        session: &mut Session,
        waiting: &mut dyn FnMut(),
    ) -> Result<Vec<Logits>, Failure> {
        let at = self.media.as_ref().map(|media| media.at);
        Ok(answers::score(session, &self.prompt_ids, at, &self.forced_ids, waiting)?.steps)
    }

    fn answer(&self, session: &mut Session, waiting: &mut dyn FnMut()) -> Result<Answers, Failure> {
        let short: Vec<_> = self.prompt_ids.iter().rev().take(SHORT_TEXT_TOKENS).copied().collect();
        let short_steps = &self.forced_ids[..self.forced_ids.len().min(2)];
        Ok(Answers {
            before: answers::score(session, &short, None, short_steps, waiting)?.steps,
            text: self.score(session, waiting)?,
            after: answers::score(session, &short, None, short_steps, waiting)?.steps,
        })
    }
}

impl<'a> Exam<'a> {
    /// It serves cells that have any of `settings`.
    pub(crate) fn new(
        reference: &'a Reference<'a>,
        model: &Model,
        context: u32,
        text: Text,
        settings: &[Settings],
    ) -> Result<Self> {
        let logits = |kv_type| {
            answers::failure(expected::logits(
                reference,
                model,
                context,
                &text,
                Rope::Models,
                kv_type,
            ))
        };
        let expected = logits(None)?;
        let caches = options::distinct(settings.iter().filter_map(quantised_cache));
        let with_caches = caches.into_iter().map(|kind| Ok((kind, logits(Some(kind))?)));
        let with_caches = with_caches.collect::<Result<_>>()?;
        Ok(Self { reference, model: model.clone(), context, text, expected, with_caches })
    }

    /// The same text, for other weights that have the same tokenizer.
    pub(crate) fn for_model(&self, model: &Model, settings: &[Settings]) -> Result<Self> {
        Self::new(self.reference, model, self.context, self.text.clone(), settings)
    }

    fn expected_with(&self, cache: Option<KvType>) -> Result<&[Logits], &Failure> {
        let own = self.with_caches.iter().find(|(kind, _)| Some(*kind) == cache);
        own.map_or(&self.expected, |(_, expected)| expected).as_deref()
    }

    /// Where `what` was found before the rounds is kept for a runner with this [fingerprint]. An
    /// accelerator's is never kept, as drivers can go wrong from one run to the next, and nor is a
    /// speculating cell's, whose check has more to it.
    ///
    /// [fingerprint]: pocketbench_device::Device::fingerprint
    pub(crate) fn slot(
        &self,
        what: impl Serialize,
        runner: Option<String>,
        setup: &Setup,
    ) -> Result<Option<Slot>> {
        let Some(runner) = runner.filter(|_| setup.is_on_cpu() && setup.drafting.is_none()) else {
            return Ok(None);
        };
        // On a device, the model's path is named after its contents.
        let expected = self.expected_with(quantised_cache(&setup.settings)).ok();
        let key =
            (env!("CARGO_PKG_VERSION"), verdict::BOUNDS, what, runner, setup, &self.text, expected);
        self.reference.cache.slot(Shelf::Checks, &key).map(Some)
    }

    /// `session` has just loaded the model with `settings`, and is `known` to ignore these parts of it.
    pub(crate) fn sit(
        &self,
        mut session: Session,
        known: Vec<String>,
        settings: &Settings,
        waiting: &mut dyn FnMut(),
    ) -> Result<Check, Failure> {
        let answers = match self.text.answer(&mut session, waiting) {
            // An outside runner may have no logits to give.
            Err(failure) if failure.kind == FailureKind::Unsupported => {
                return Ok(unchecked(failure.message));
            }
            answers => answers?,
        };
        drop(session);
        let Self { reference, model, context, text, .. } = self;
        let cache = quantised_cache(settings);
        let plain = || expected::logits(reference, model, *context, text, Rope::Plain, cache).ok();
        Ok(judge(&answers, self.expected_with(cache), known, plain))
    }
}

/// Such a cache moves the logits by itself, so the reference must have it too.
fn quantised_cache(settings: &Settings) -> Option<KvType> {
    settings.kv_type.filter(|kind| matches!(kind, KvType::Q8_0 | KvType::Q4_0))
}
