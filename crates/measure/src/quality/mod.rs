//! How good a cell's answers are: its distance from the full-precision model, a quick look for a
//! damaged file, and the user's own expectations.

mod divergence;
mod expectations;
mod holes;
mod predictions;
mod screening;
mod text;

use std::sync::Arc;

use anyhow::Result;
pub(crate) use expectations::Expectations;
use log::info;
use pocketbench_device::{Session, Stop};
use pocketbench_models::{Model, Source};
use pocketbench_protocol::{Failure, Prediction};
use pocketbench_results::{Quality, Reference};
use predictions::Asked;
pub(crate) use screening::screen;
use serde::Serialize;
pub use text::QualityText;
use text::Windows;

use crate::prompts::Tokenized;
use crate::{CacheKind, Host, PreparedModel};

const NO_REFERENCE: &str = "no full-precision model is known for it: name one with --reference";

#[derive(Clone, PartialEq)]
pub struct QualitySpec {
    /// With none, there is only a perplexity.
    pub reference: Option<Source>,
    /// `None` for the user's prompts, or else the built-in text.
    pub text: Option<QualityText>,
}

/// A text for one model, and what its reference makes of it.
#[derive(Serialize)]
pub(crate) struct QualityTest {
    windows: Windows,
    own_text: bool,
    reference: Result<Reference, String>,
    /// One for each token that is scored, if there is a reference.
    #[serde(skip)]
    expected: Vec<Prediction>,
}

impl QualityTest {
    /// `prompts` are the user's own, if there are any. The error of a model that can't be tested is a
    /// [`Failure`].
    pub(crate) fn new(
        host: &Host,
        prepared: &PreparedModel,
        reference: Option<&Model>,
        text: Option<&QualityText>,
        prompts: &[Tokenized],
    ) -> Result<Arc<Self>> {
        if prepared.model.info.synthetic {
            return Err(Failure::unsupported("random weights have no quality").into());
        }
        let windows = match text {
            None if !prompts.is_empty() => Windows::of_prompts(prompts)?,
            _ => Windows::of_text(text, prepared, host)?,
        };
        let found = reference.map_or(Ok(Err(Failure::unsupported(NO_REFERENCE))), |reference| {
            Stop::apart(expect(host, prepared, reference, &windows))
        })?;
        let (reference, expected) = match found {
            Ok((reference, steps)) => (Ok(reference), steps),
            Err(failure) => (Err(failure.message), Vec::new()),
        };
        let own_text = text.is_some() || !prompts.is_empty();
        Ok(Arc::new(Self { windows, own_text, reference, expected }))
    }

    /// The same on any host.
    pub(crate) fn identity(&self) -> impl Serialize {
        (&self.windows, self.reference.as_ref().ok().map(|reference| &reference.fingerprint))
    }

    pub(crate) fn context(&self) -> u32 {
        self.windows.context()
    }

    /// `session` has loaded a model with this test's [context](Self::context).
    pub(crate) fn run(&self, session: &mut Session) -> Result<Quality, Stop> {
        let steps = predictions::of(session, &self.windows, Asked::DrawnBy(&self.expected))?;
        let mut quality = divergence::measure(&self.expected, &steps);
        if let Err(reason) = &self.reference {
            quality.missing = Quality::lacking(reason).missing;
            quality.missing.remove(Quality::PERPLEXITY);
        }
        Ok(Quality { own_text: self.own_text, reference: self.reference.clone().ok(), ..quality })
    }

    /// What the weights themselves lose, whatever runs them: llama.cpp's figures on this machine.
    pub(crate) fn run_on_host(&self, host: &Host, model: &Model) -> Result<Quality> {
        let mut session = host.start()?;
        let key = ("quality", session.engine(), model.sha256(), self);
        let slot = host.cache.slot(CacheKind::Logits, &key)?;
        if let Some(quality) = slot.get() {
            return Ok(quality);
        }
        info!("Measuring the quality of {}", model.full_name());
        predictions::load_on_host(host, model, &self.windows, &mut session)?;
        Ok(self.run(&mut session).inspect(|quality| slot.put(quality))?)
    }
}

fn expect(
    host: &Host,
    prepared: &PreparedModel,
    reference: &Model,
    windows: &Windows,
) -> Result<(Reference, Vec<Prediction>)> {
    let sample = || vec![text::BUILT_IN.to_owned()];
    let unfit = |why| {
        Err(Failure::unsupported(format!("the reference, {}, {why}", reference.full_name())).into())
    };
    if prepared.tokenize(host, sample())? != host.tokenize(reference, sample())? {
        return unfit("has another tokenizer");
    }
    if holes::first(host, reference)?.is_some() {
        return unfit("is damaged: some of its weights are a run of zeros");
    }
    let announce = || info!("Computing the reference for quality, {}", reference.full_name());
    let steps = predictions::on_host(host, reference, windows, Asked::Draw, announce)?;
    let Model { name, quant, info, .. } = reference.clone();
    let fingerprint = info.fingerprint.unwrap_or_else(|| reference.sha256());
    let perplexity = divergence::measure(&[], &steps).perplexity.unwrap_or_default();
    Ok((Reference { model: name, quant, fingerprint, perplexity }, steps))
}
