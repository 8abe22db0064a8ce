//! A model and workload on an engine and backend: cells that differ only in cores, threads and settings.

use std::sync::Arc;

use anyhow::Result;
use pocketbench_device::{Device, Runner};
use pocketbench_models::{Model, ModelFile};
use pocketbench_protocol::{
    Backend, Bandwidth, Bytes, Drafter, Drafting, Failure, KvType, MemoryNeed, Settings,
    Speculation,
};

use super::Matrix;
use super::bandwidth::LEAST_WEIGHTS;
use super::greeting::Greeted;
use super::workload::{Tokens, Workload};
use crate::runners::{self, Installed};
use crate::setup::Setup;
use crate::subject::Subject;
use crate::{answers, limits};

pub(super) struct Route<'r, 'a> {
    pub(super) subject: &'r Subject,
    pub(super) workload: &'r Workload<'a>,
    pub(super) greeted: &'r Greeted,
    draft: Option<Draft<'r>>,
    /// Nothing is converted for a cell that can't run.
    pub(super) supplied: Result<Supplied<'r, 'a>, Failure>,
}

#[derive(Clone, Copy)]
struct Draft<'r> {
    /// `None` for the model's own heads.
    model: Option<&'r Model>,
    tokens: u32,
}

#[derive(Clone)]
pub(super) struct Supplied<'r, 'a> {
    pub(super) runner: &'r Runner,
    /// In the engine's format.
    pub(super) model: Model,
    pub(super) tokens: Arc<Tokens<'a>>,
}

impl<'r, 'a> Route<'r, 'a> {
    /// The plain one, and then one for each way to speculate.
    pub(super) fn all(
        matrix: &Matrix,
        subject: &'r Subject,
        workload: &'r Workload<'a>,
        greeted: &'r Greeted,
    ) -> Result<Vec<Self>> {
        let supplied = answers::failure(supply(matrix, subject, workload, greeted))?;
        let mut drafts = vec![None];
        for model in &subject.drafters {
            let draft = |&tokens| Some(Draft { model: model.as_ref(), tokens });
            drafts.extend(matrix.draft_tokens.iter().map(draft));
        }
        let route = |draft| Self { subject, workload, greeted, draft, supplied: supplied.clone() };
        Ok(drafts.into_iter().map(route).collect())
    }

    /// What a device must hold for it, in the groups that are installed together.
    pub(super) fn files(&self) -> Vec<&[ModelFile]> {
        let Ok(Supplied { model, tokens, .. }) = &self.supplied else { return Vec::new() };
        let models = [model].into_iter().chain(self.drafter()).map(|model| &model.files[..]);
        models.chain(tokens.attachment.iter().flat_map(|it| it.files())).collect()
    }

    /// Installs its files. The setup has one thread, and the engine's own settings.
    pub(super) fn install(&self, device: &Device, supplied: &Supplied) -> Result<Setup> {
        let model = Installed::new(device, &supplied.model.files)?;
        let drafting = |Draft { model, tokens }| {
            let files = model.map(|model| Installed::new(device, &model.files)).transpose()?;
            let companions = files.iter().flat_map(Installed::companions).collect();
            anyhow::Ok(Drafting { model: files.map(|files| files.path()), companions, tokens })
        };
        Ok(Setup {
            drafting: self.draft.map(drafting).transpose()?,
            media: supplied.tokens.attachment.as_ref().map(|it| it.install(device)).transpose()?,
            ..Setup::plain(model.load_spec(&self.greeted.backend, 1, self.workload.context))
        })
    }

    pub(super) fn speculation(&self) -> Option<Speculation> {
        self.draft.map(|Draft { model, tokens }| Speculation {
            drafter: model.cloned().map(|Model { name, quant, info, .. }| Drafter {
                model: name,
                quant,
                weights: info,
            }),
            draft_tokens: tokens,
            sized_prompts: self.workload.sized_prompts,
            ..Speculation::default()
        })
    }

    pub(super) fn memory_need(&self, settings: &Settings) -> Option<MemoryNeed> {
        let context = self.workload.context;
        let own = self.workload.memory_need?;
        let drafter =
            self.drafter().and_then(|it| it.memory_need(context).ok()).unwrap_or_default();
        let projector = self.workload.media.iter().flat_map(|media| &media.projector);
        let projector: u64 = projector.map(|it| it.bytes.0).sum();
        let both = |part: fn(&MemoryNeed) -> Bytes| part(&own).0.saturating_add(part(&drafter).0);
        // A model's own estimate is for an f16 cache.
        let cache = both(|it| it.kv_cache_bytes);
        let blocks = cache / KvType::F16.block_bytes();
        let cache = settings.kv_type.map_or(cache, |it| blocks.saturating_mul(it.block_bytes()));
        Some(MemoryNeed {
            weights_bytes: Bytes(both(|it| it.weights_bytes).saturating_add(projector)),
            repack_bytes: Bytes(both(|it| it.repack_bytes)),
            kv_cache_bytes: Bytes(cache),
        })
    }

    /// `None` where memory's rate is not the limit, or not the one that the CPU's threads see.
    pub(super) fn traffic(&self, settings: &Settings) -> Option<Bandwidth> {
        let applies = self.greeted.backend == Backend::cpu() && self.draft.is_none();
        let weights_bytes =
            self.workload.weights_per_token.filter(|it| applies && *it >= LEAST_WEIGHTS)?;
        let cache = self.memory_need(settings)?.kv_cache_bytes.0;
        let kv_bytes_per_token = Bytes(cache.checked_div(self.workload.context.into())?);
        Some(Bandwidth { weights_bytes, kv_bytes_per_token, ..Bandwidth::default() })
    }

    fn drafter(&self) -> Option<&'r Model> {
        self.draft?.model
    }
}

/// The error of a cell that can't run is a [`Failure`].
fn supply<'r, 'a>(
    matrix: &Matrix,
    subject: &Subject,
    workload: &Workload<'a>,
    Greeted { engine, backend, runner, .. }: &'r Greeted,
) -> Result<Supplied<'r, 'a>> {
    limits::admit(engine, backend, &subject.model)?;
    let (runner, info) = runner.as_ref().map_err(Failure::clone)?;
    runners::offered(info, backend)?;
    let tokens = workload.tokens.clone()?;
    let model = subject.for_engine(matrix.store, info, workload.context)?;
    let is_derived = model.info.format != subject.model.info.format;
    let requantised = if is_derived { tokens.requantised(matrix, subject)? } else { None };
    Ok(Supplied { runner, model, tokens: requantised.map_or(tokens, Arc::new) })
}
