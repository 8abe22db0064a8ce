//! A model with its KV cache, ready for tokens.

use std::iter::repeat_n;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ort::session::Session;
use ort::value::TensorElementType as Element;
use pocketbench_protocol::{Failure, LoadSpec, Settings, TokenId};

use crate::config::Config;
use crate::library::Library;
use crate::provider::Provider;
use crate::session::{Growth, Opener, Step};
use crate::settings;
use crate::signature::{CACHE_BRANCH, CacheTensor, FixedShape, IDS, MASK, POSITIONS, Signature};
use crate::tensor::{Row, Tensor};

/// With fixed shapes a prompt is padded to whole batches. This is enough rows to keep an NPU's
/// matrix unit busy, and few enough that padding doesn't swamp a short prompt.
const FIXED_BATCH: u32 = 64;

pub(crate) struct Decoder {
    ids: Row,
    mask: Option<Row>,
    positions: Option<Row>,
    cache_branch: Option<Tensor>,
    cache: Vec<Tensor>,
    cache_layout: Vec<CacheTensor>,
    growth: Growth,
    /// The length of the cache and of the mask, if shapes are fixed.
    fixed_room: Option<u32>,
    /// The most tokens that a step reads.
    batch: usize,
    /// Tokens in the cache.
    length: u32,
    /// The last step's, and how many tokens that step read.
    logits: Option<(Tensor, usize)>,
    widened_logits: Vec<f32>,
    // Dropped last, after the tensors that they allocated.
    step: Step,
    /// With fixed shapes `step` reads one token, and this reads a batch.
    batch_step: Option<Step>,
}

impl Decoder {
    pub(crate) fn load(
        library: &Library,
        spec: &LoadSpec,
        settings: &Settings,
        provider: Option<&Provider>,
    ) -> Result<Self> {
        let config = Config::near(Path::new(&spec.model))?;
        let is_fixed = provider.is_some_and(|provider| provider.needs_fixed_shapes);
        let batch = settings.batch.or(is_fixed.then_some(FIXED_BATCH)).unwrap_or(u32::MAX);
        let batch = batch.min(spec.context);
        let fixed_room = is_fixed.then(|| spec.context.div_ceil(batch).saturating_mul(batch));
        let context = fixed_room.unwrap_or(spec.context);
        if let Some(most) = config.max_context.filter(|&most| most < context.into()) {
            let reason = format!("this export holds {most} positions, not {context}");
            return Err(Failure::unsupported(reason).into());
        }
        if is_fixed && !config.share_buffer {
            let reason = "this backend needs fixed shapes, and this export's cache grows: use a \
                          GGUF, or an onnxruntime-genai export with past_present_share_buffer";
            return Err(Failure::unsupported(reason).into());
        }

        let opener = Opener { library, spec, config: &config, provider };
        let open = |tokens| -> Result<_> {
            let fixed = fixed_room.map(|room| FixedShape { tokens, room });
            let session = opener.open(fixed)?;
            let signature = Signature::read(session.inputs(), session.outputs(), &config, fixed)?;
            Ok((new_step(session, &signature)?, signature))
        };
        let (step, signature) = open(1)?;
        settings::check_graph(settings, &signature)?;
        let batch_step = (is_fixed && batch > 1).then(|| open(batch)).transpose()?;

        let context = context as usize;
        let (growth, room) =
            if config.share_buffer { (Growth::InPlace, context) } else { (Growth::Replaced, 0) };
        let cache = empty_cache(&signature.cache, room)
            .with_context(|| format!("can't make a context of {context} tokens"))?;
        let row = |element| Row::new(element, context);
        let mut mask = signature.mask.map(row).transpose()?;
        if let Some(mask) = &mut mask {
            mask.set(repeat_n(1, context))?;
        }
        let flag = || Tensor::zeros(Element::Bool, &[1]);
        Ok(Self {
            step,
            batch_step: batch_step.map(|(step, _)| step),
            ids: row(signature.ids)?,
            mask,
            positions: signature.positions.map(row).transpose()?,
            cache_branch: signature.cache_branch.then(flag).transpose()?,
            cache,
            cache_layout: signature.cache,
            growth,
            fixed_room,
            batch: batch as usize,
            length: 0,
            logits: None,
            widened_logits: Vec::new(),
        })
    }

    pub(crate) fn sessions(&self) -> impl Iterator<Item = &Session> {
        [&self.step].into_iter().chain(&self.batch_step).map(Step::session)
    }

    /// Empties the KV cache.
    pub(crate) fn clear(&mut self) -> Result<()> {
        (self.length, self.logits) = (0, None);
        match self.growth {
            Growth::InPlace => self.cache.iter_mut().try_for_each(Tensor::zero)?,
            Growth::Replaced => self.cache = empty_cache(&self.cache_layout, 0)?,
        }
        Ok(())
    }

    /// Whether the cache now ends after `length` tokens. Later entries are written over.
    pub(crate) fn rewind(&mut self, length: u32) -> bool {
        let is_in_place = matches!(self.growth, Growth::InPlace);
        if is_in_place {
            self.length = length;
        }
        is_in_place
    }

    /// Appends `tokens` to the cache, and returns the last position's logits.
    pub(crate) fn evaluate(&mut self, tokens: &[TokenId]) -> Result<&[f32]> {
        ensure!(!tokens.is_empty(), "there are no tokens to evaluate");
        match tokens {
            [earlier @ .., last] if self.batch_step.is_some() => {
                // No token attends to a later one, so padding only leaves entries in the cache that
                // are written over. A batch's logits may be the padding's, so the last goes alone.
                let length = self.length.saturating_add(earlier.len().try_into()?);
                for batch in earlier.chunks(self.batch) {
                    self.run(batch, self.batch)?;
                }
                self.length = length;
                self.run(&[*last], 1)?;
            }
            _ => tokens.chunks(self.batch).try_for_each(|batch| self.run(batch, batch.len()))?,
        }
        let (logits, _) = self.logits.as_mut().context("ONNX Runtime gave no logits")?;
        logits.last_row(&mut self.widened_logits)
    }

    /// One step, over `tokens` padded to `count`.
    fn run(&mut self, tokens: &[TokenId], count: usize) -> Result<()> {
        let length = self.length.saturating_add(count.try_into()?);
        self.ids.set((0..count).map(|index| tokens.get(index).copied().unwrap_or(0)))?;
        match (&mut self.mask, self.fixed_room) {
            (Some(mask), Some(room)) => mask.set((0..room).map(|at| u32::from(at < length)))?,
            (Some(mask), None) => mask.set_length(length as usize)?,
            (None, _) => {}
        }
        if let Some(positions) = &mut self.positions {
            positions.set(self.length..length)?;
        }
        if let Some(flag) = &mut self.cache_branch {
            flag.values_mut()?.fill(u8::from(self.length > 0));
        }

        // In the order of the names in `new_step`.
        let rows = [Some(&self.ids), self.mask.as_ref(), self.positions.as_ref()];
        let inputs = rows.into_iter().flatten().map(Row::tensor).chain(&self.cache_branch);
        // Steps that read equally many tokens give logits of one shape.
        let room = self.logits.take().filter(|(_, read)| *read == count);
        let step = self.batch_step.as_mut().filter(|_| count > 1).unwrap_or(&mut self.step);
        let logits = (step.run(inputs, &mut self.cache, self.growth, room.map(|room| room.0)))
            .context("ONNX Runtime can't evaluate the tokens")?;
        (self.length, self.logits) = (length, Some((logits, count)));
        Ok(())
    }
}

fn new_step(session: Session, signature: &Signature) -> Result<Step> {
    let names = [
        Some(IDS),
        signature.mask.and(Some(MASK)),
        signature.positions.and(Some(POSITIONS)),
        signature.cache_branch.then_some(CACHE_BRANCH),
    ];
    Step::new(session, &names.into_iter().flatten().collect::<Vec<_>>(), &signature.cache)
}

fn empty_cache(layout: &[CacheTensor], room: usize) -> Result<Vec<Tensor>> {
    layout
        .iter()
        .map(|layer| Tensor::zeros(layer.element, &[1, layer.heads, room, layer.head_size]))
        .collect()
}
