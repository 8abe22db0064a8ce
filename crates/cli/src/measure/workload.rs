//! What one model is asked to do: the same for every engine and device.

use std::sync::Arc;

use anyhow::{Result, ensure};
use pocketbench_models::Model;
use pocketbench_protocol::{Bytes, Case, Failure, Media, MemoryNeed};

use super::Matrix;
use crate::answers::Task;
use crate::check::{Exam, Text};
use crate::media::{Attachment, MediaFile};
use crate::options::product;
use crate::prompts::{Prompts, plain_text};
use crate::subject::Subject;
use crate::{answers, console};

/// Long enough to average out single slow tokens, and too short for a device to cool down in.
const CONTROL_TOKENS: u32 = 64;
/// In a shorter case, the first and last stretches of that length are too close to differ.
const LONG_CASE_TOKENS: u32 = 4 * CONTROL_TOKENS;

/// One model's cases at one output length and context size.
pub(super) struct Workload<'a> {
    pub(super) cases: Vec<Case>,
    pub(super) context: u32,
    pub(super) memory_need: Option<MemoryNeed>,
    pub(super) weights_per_token: Option<Bytes>,
    pub(super) media: Option<Media>,
    pub(super) sized_prompts: bool,
    /// An error if the model's tokenizer can't be read, or it can't take the media.
    pub(super) tokens: Result<Arc<Tokens<'a>>, Failure>,
}

pub(super) struct Tokens<'a> {
    /// One for each case.
    pub(super) tasks: Vec<Task>,
    pub(super) attachment: Option<Attachment>,
    /// `None` if the answer check is off.
    pub(super) exam: Option<Exam<'a>>,
}

impl Tokens<'_> {
    /// The same work for the ONNX model derived from `subject`, if that needs a check of its own. Rounding
    /// weights can cost as much as a fault does, so the reference must have the rounded ones too.
    pub(super) fn requantised(&self, matrix: &Matrix, subject: &Subject) -> Result<Option<Self>> {
        let Some(exam) = &self.exam else { return Ok(None) };
        let Some(model) = subject.requantised(matrix.store)? else { return Ok(None) };
        let exam = Some(exam.for_model(&model, &matrix.settings)?);
        Ok(Some(Self { tasks: self.tasks.clone(), attachment: self.attachment.clone(), exam }))
    }
}

impl<'a> Workload<'a> {
    pub(super) fn all(matrix: &Matrix<'a>, subject: &Subject) -> Result<Vec<Self>> {
        if matrix.media.is_empty() {
            return Self::with(None, matrix, subject);
        }
        let each = matrix.media.iter().map(|file| Self::with(Some(file), matrix, subject));
        Ok(each.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    fn with(file: Option<&MediaFile>, matrix: &Matrix<'a>, subject: &Subject) -> Result<Vec<Self>> {
        let usual = Prompts::usual(file.map(MediaFile::kind), !subject.drafters.is_empty())?;
        let prompts = matrix.prompts.as_ref().unwrap_or(&usual);
        // A model that can't take the prompts makes rows, so that the other models still run.
        let read = answers::failure((|| {
            let attachment = file.map(|file| file.attach(subject, matrix.reference)).transpose()?;
            Ok((prompts.tokenize(subject, matrix.reference, file.is_some())?, attachment))
        })())?;
        let attachment = read.as_ref().ok().and_then(|(_, attachment)| attachment.as_ref());
        let lengths = match &read {
            Ok((prompts, _)) => prompts
                .iter()
                .map(|it| (it.name.clone(), it.task(attachment, 1).prompt_tokens()))
                .collect(),
            Err(_) => prompts.known_lengths(),
        };
        let (name, longest) = lengths.iter().max_by_key(|it| it.1).cloned().unwrap_or_default();
        let located = |error: anyhow::Error| match prompts.line_of(&name) {
            Some(line) => error.context(format!("prompts, line {line}")),
            None => error,
        };
        let contexts = matrix.context_choices();

        let mut workloads = Vec::new();
        for (&gen_tokens, &context) in product(&matrix.gen_tokens, &contexts) {
            let context =
                context_for(&subject.model, longest, gen_tokens, context).map_err(located)?;
            let tokens = match &read {
                Ok((prompts, _)) => {
                    let tasks: Vec<_> =
                        prompts.iter().map(|it| it.task(attachment, gen_tokens)).collect();
                    let exam = || {
                        let length = Text::length(longest, gen_tokens);
                        let text =
                            Text::new(plain_text(subject, matrix.reference, length)?, longest);
                        let text = text.about(attachment, Task::longest(&tasks));
                        Exam::new(matrix.reference, &subject.model, context, text, &matrix.settings)
                    };
                    let exam = matrix.checks_answers.then(exam).transpose()?;
                    Ok(Arc::new(Tokens { tasks, attachment: attachment.cloned(), exam }))
                }
                Err(failure) => Err(failure.clone()),
            };
            let case = |(name, prompt_tokens)| Case { name, prompt_tokens, gen_tokens };
            workloads.push(Self {
                cases: lengths.iter().cloned().map(case).collect(),
                context,
                memory_need: subject.memory_need(context),
                weights_per_token: subject.model.weights_per_token().ok(),
                media: file.map(|file| file.describe(attachment)),
                sized_prompts: matches!(prompts, Prompts::Sized(_)),
                tokens,
            });
        }
        Ok(workloads)
    }
}

/// The length of the control that follows a case, if one does. Speculation's speed changes with the
/// text, so there a control would prove nothing.
pub(crate) fn control_for(gen_tokens: u32, speculates: bool) -> Option<u32> {
    (gen_tokens >= LONG_CASE_TOKENS && !speculates).then_some(CONTROL_TOKENS)
}

/// The context size to use: the one asked for, or else just enough.
pub(crate) fn context_for(
    model: &Model,
    prompt: u32,
    output: u32,
    asked: Option<u32>,
) -> Result<u32> {
    context_within((&model.name, model.trained_context), prompt, output, asked)
}

/// The same, for a model by its name and the context that it was trained for.
pub(crate) fn context_within(
    (name, trained): (&str, Option<u32>),
    prompt: u32,
    output: u32,
    asked: Option<u32>,
) -> Result<u32> {
    let (needed, trained) = (prompt.saturating_add(output), trained.unwrap_or(u32::MAX));
    let case = format!("a prompt of {prompt} tokens and {output} more to generate");
    let Some(context) = asked else {
        ensure!(
            needed <= trained,
            "{case} don't fit {name}'s context of {trained}: use a shorter prompt or fewer --gen-tokens"
        );
        return Ok(needed);
    };
    ensure!(
        needed <= context,
        "{case} don't fit a context of {context}: use --context {needed}, or leave it out"
    );
    if context > trained {
        console::warn(format_args!(
            "{name} was trained for {trained} tokens, so its answers may be poor in a context of {context}"
        ));
    }
    Ok(context)
}
