//! The memory that an engine needs: what the system can't take away, and the mapped pages that it
//! would have to read again for every token. RSS also counts pages that were mapped only to be copied.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use pocketbench_protocol::{Bytes, Footprint, Request, TokenId};

use crate::driver::Chooser;
use crate::inference::drive;
use crate::{Inference, Probes, platform};

/// The system keeps no peak of anonymous memory. A process gains only a few megabytes in this time.
const LOOK_EVERY: Duration = Duration::from_millis(1);
/// Enough to reach an engine's single-token code path, and its second use of it.
const DECODE_STEPS: usize = 3;

/// The peak of the memory that can't be evicted, for as long as this lives.
pub(crate) struct Watch {
    gauge: Arc<Gauge>,
    /// The peak before the gauge was last set back.
    earlier: u64,
}

struct Gauge {
    probes: Arc<dyn Probes>,
    peak: AtomicU64,
    /// The peak at the last step in the first half of a fill.
    halfway: AtomicU64,
}

impl Gauge {
    fn look(&self) {
        let memory = self.probes.memory();
        let held = memory.anon_bytes.into_iter().chain(memory.swap_bytes).map(|bytes| bytes.0);
        self.peak.fetch_max(held.sum(), Ordering::Relaxed);
    }

    fn note_step(&self, read: usize, whole: usize) {
        if read < whole / 2 {
            self.look();
            self.halfway.store(self.peak.load(Ordering::Relaxed), Ordering::Relaxed);
        }
    }
}

impl Watch {
    pub(crate) fn start(probes: Arc<dyn Probes>) -> Result<Self> {
        let gauge = Arc::new(Gauge { probes, peak: 0.into(), halfway: 0.into() });
        let shared = Arc::downgrade(&gauge);
        thread::Builder::new().name("memory".into()).spawn(move || {
            while shared.upgrade().inspect(|gauge| gauge.look()).is_some() {
                thread::sleep(LOOK_EVERY);
            }
        })?;
        Ok(Self { gauge, earlier: 0 })
    }

    /// The peak since the last call.
    fn lap(&mut self) -> Bytes {
        self.gauge.look();
        let peak = self.gauge.peak.swap(0, Ordering::Relaxed);
        self.earlier = self.earlier.max(peak);
        Bytes(peak)
    }

    /// Puts `tokens` in the engine's cache, and counts each in `progress`.
    pub(crate) fn fill(
        &mut self,
        engine: &mut impl Inference,
        tokens: &[TokenId],
        batch: usize,
        progress: Arc<AtomicU64>,
    ) -> Result<Footprint> {
        ensure!(tokens.len() > 1 && batch > 0, "a fill needs two tokens, and a batch one");
        engine.reset()?;
        self.lap();
        self.gauge.note_step(0, tokens.len());
        // As in a case, the last token is only chosen.
        let read = &tokens[..tokens.len() - 1];
        let (prefilled, decoded) = read.split_at(read.len().saturating_sub(DECODE_STEPS).max(1));
        let mut done = 0;
        // The short batch goes first, as a whole one at the end needs the most.
        for step in prefilled.rchunks(batch).rev().chain(decoded.chunks(1)) {
            if !engine.extend(step)? {
                let (prompt, rest) = tokens.split_at(batch.min(prefilled.len()));
                let request = Request {
                    prompt_ids: prompt.into(),
                    gen_tokens: rest.len().try_into()?,
                    media_at: None,
                };

                let dictation = Dictation {
                    tokens: tokens.into(),
                    prompt: prompt.len(),
                    gauge: self.gauge.clone(),
                };
                drive(engine, &request, progress, dictation, |_, _| ())?;
                break;
            }
            progress.fetch_add(step.len() as u64, Ordering::Relaxed);
            done += step.len();
            self.gauge.note_step(done, tokens.len());
        }
        Ok(Footprint {
            filling_held_bytes: self.lap(),
            peak_held_bytes: Bytes(self.earlier),
            halfway_held_bytes: Bytes(self.gauge.halfway.load(Ordering::Relaxed)),
            mapped_bytes: platform::pages_read()?,
        })
    }
}

/// Chooses the tokens that follow the prompt, whatever the logits.
struct Dictation {
    tokens: Vec<TokenId>,
    prompt: usize,
    gauge: Arc<Gauge>,
}

impl Chooser for Dictation {
    fn choose(&mut self, _: &[f32], step: usize, _: bool) -> Result<TokenId> {
        self.gauge.note_step(self.prompt + step, self.tokens.len());
        self.tokens.get(self.prompt + step).copied().context("the engine ran on past the context")
    }
}
