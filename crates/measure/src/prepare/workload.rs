//! What one model is asked to do: the same for every engine and device.

use anyhow::Result;
use pocketbench_device::Stop;
use pocketbench_protocol::Failure;
use pocketbench_results::{Case, Media};

use super::preparer::Preparer;
use crate::media::Attachment;
use crate::prompts::Tokenized;
use crate::{PreparedModel, WorkloadSpec, context_for};

/// The cases, with no output yet and not at their depth.
pub(super) type Lengths = Vec<Case>;

/// A model's prompts, as tokens.
pub(super) struct Reading {
    /// As far as they are known.
    pub lengths: Lengths,
    pub media: Option<Media>,
    /// An error if the model's tokenizer can't be read, or it can't take the media. That makes rows,
    /// so that the other models still run.
    pub tokens: Result<(Vec<Tokenized>, Option<Attachment>), Failure>,
}

impl Preparer {
    pub(super) fn read(&self, model: &PreparedModel, workload: &WorkloadSpec) -> Result<Reading> {
        let file = self.media(workload)?;
        let tokens = Stop::apart((|| {
            let attachment =
                file.as_ref().map(|file| file.attach(model, &self.host)).transpose()?;
            anyhow::Ok((workload.prompts.tokenize(model, &self.host, file.is_some())?, attachment))
        })())?;
        let attachment = tokens.as_ref().ok().and_then(|(_, attachment)| attachment.as_ref());
        let lengths = match &tokens {
            Ok((prompts, _)) => prompts.iter().map(|prompt| length(prompt, attachment)).collect(),
            Err(_) => workload.prompts.known_lengths(),
        };
        Ok(Reading { lengths, media: file.map(|file| file.describe(attachment)), tokens })
    }
}

pub(super) fn length(prompt: &Tokenized, attachment: Option<&Attachment>) -> Case {
    Case {
        cached_tokens: prompt.cached,
        ..Case::new(&prompt.name, prompt.task(attachment, 1).prompt_tokens(), 0)
    }
}

pub(super) fn cases(lengths: &[Case], workload: &WorkloadSpec) -> Vec<Case> {
    let case = |case: Case| Case {
        gen_tokens: workload.gen_tokens,
        cached_tokens: case.cached_tokens.saturating_add(workload.depth),
        ..case
    };
    lengths.iter().cloned().map(case).collect()
}

/// The context for these cases of the model of this `name`.
pub(super) fn context(
    name: &str,
    trained: Option<u32>,
    cases: &[Case],
    workload: &WorkloadSpec,
) -> Result<u32> {
    let longest = cases.iter().max_by_key(|case| case.tokens_in());
    context_for(name, trained, longest.map_or(0, Case::tokens_in), workload).map_err(|error| {
        match longest.and_then(|case| workload.prompts.place_of(&case.name)) {
            Some(place) => error.context(format!("prompts, {place}")),
            None => error,
        }
    })
}
