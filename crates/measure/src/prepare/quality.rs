//! What is known of a model's quality before it is on any device.

use std::sync::Arc;

use anyhow::{Context, Result};
use pocketbench_device::{Device, Stop};
use pocketbench_protocol::{Bytes, Failure};
use pocketbench_results::{Cell, Quality, Screening};

use super::preparer::Preparer;
use super::runner::name_model;
use super::workload::{self, Reading};
use crate::quality::{Expectations, QualityTest, screen};
use crate::{CellSpec, ModelRequest};

impl Preparer {
    /// The record of `spec` as far as this machine alone can tell it: its cases, the quick look at
    /// its file, and a working set that no engine can stay under.
    pub fn outline(&self, spec: &CellSpec, device: &Device) -> Result<Cell> {
        let request = spec.runners_model().context("only a runner's model is known here")?;
        let (prepared, mut cell) = (self.model(request)?, spec.blank("", device));
        let (model, asked) = (&prepared.model, &spec.workload);
        cell.workload = workload::cases(&self.read(&prepared, asked)?.lengths, asked);
        let context = workload::context(&model.name, model.trained_context, &cell.workload, asked)?;
        let least = prepared.memory_need(context).zip(model.weights_per_token().ok());
        cell.context = Some(context);
        // A cache in Q8_0 takes over half of one in f16.
        cell.working_set_bytes =
            least.map(|(need, weights)| Bytes(weights.0.saturating_add(need.kv_cache_bytes.0 / 2)));
        cell.screening = self.screening(spec, request)?;
        name_model(&mut cell, model);
        Ok(cell)
    }

    /// Adds to an [`outline`](Self::outline) what llama.cpp finds of its quality on this machine.
    pub fn appraise(&self, spec: &CellSpec, cell: &mut Cell) -> Result<()> {
        let request = spec.runners_model().context("only a runner's model is known here")?;
        let (host, prepared) = (&self.host, self.model(request)?);
        let reading = self.read(&prepared, &spec.workload)?;
        if let Some(test) = self.quality_test(spec, request, &reading, false)? {
            let found =
                test.map_err(Into::into).and_then(|own| own.run_on_host(host, &prepared.model));
            cell.quality =
                Some(Stop::apart(found)?.unwrap_or_else(|why| Quality::lacking(&why.message)));
        }
        if let (Ok((prompts, _)), Some(context)) = (&reading.tokens, cell.context) {
            let tasks =
                Vec::from_iter(prompts.iter().map(|own| own.task(None, spec.workload.gen_tokens)));
            let all = Expectations::new(host, &prepared, prompts, &tasks);
            cell.expected =
                Stop::apart(all.map(|all| all.run_on_host(context)).transpose())?.ok().flatten();
        }
        Ok(())
    }

    /// A model for images or speech may know little of running text.
    pub(super) fn screening(
        &self,
        spec: &CellSpec,
        request: &ModelRequest,
    ) -> Result<Option<Screening>> {
        if !spec.checks_answers || spec.workload.media.is_some() {
            return Ok(None);
        }
        self.screenings.get(request.clone(), || screen(&self.host, &*self.model(request)?))
    }

    /// `None` if quality wasn't asked for. The inner error says why it can't be measured.
    pub(super) fn quality_test(
        &self,
        spec: &CellSpec,
        request: &ModelRequest,
        reading: &Reading,
        as_text: bool,
    ) -> Result<Option<Result<Arc<QualityTest>, Failure>>> {
        let Some(quality) = &spec.quality else { return Ok(None) };
        let prompts = &spec.workload.prompts;
        let own = match &reading.tokens {
            Ok((own, None)) if prompts.are_the_users() => &own[..],
            _ => &[],
        };
        let key = (request.clone(), quality.clone(), own.first().map(|_| prompts.clone()), as_text);
        let make = || {
            let (prepared, reference) = (self.model(request)?, self.companion(spec.reference())?);
            let text = quality.text.as_ref();
            // An answer is no part of the timed prompt, but it is the best text to score.
            let answered = prompts.with_answers().filter(|_| text.is_none() && !own.is_empty());
            let answered =
                answered.map(|all| all.tokenize(&prepared, &self.host, false)).transpose()?;
            Stop::apart(QualityTest::new(
                &self.host,
                &prepared,
                reference.as_ref(),
                text,
                answered.as_deref().unwrap_or(own),
                as_text,
            ))
        };
        self.quality_tests.get(key, make).map(Some)
    }
}
