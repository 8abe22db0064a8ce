//! The handle through which an engine gives up its logits and learns the next token.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, ensure};
use pocketbench_protocol::{Drafts, TokenId};

use crate::drafts::DraftCount;

/// Takes each step's logits and answers with the next token. It is an owned handle so that an
/// engine with a loop of its own can call it from another thread.
#[derive(Clone)]
pub struct Driver(Arc<Mutex<Steps<dyn Chooser>>>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Choice {
    pub token: TokenId,
    /// The generation is over: don't evaluate this token.
    pub last: bool,
}

/// What an engine is doing with a prompt that holds media.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Preprocess,
    Encoder,
    /// A generation starts in this, and must be back in it by its first step.
    Decoder,
}

/// Timing and checking differ only in this, so the path that is checked is the path that is timed.
pub(crate) trait Chooser: Send + 'static {
    /// Called just before the prompt is submitted.
    fn begin(&mut self) {}
    fn enter(&mut self, _stage: Stage) {}
    fn choose(&mut self, logits: &[f32], step: usize, last: bool) -> Result<TokenId>;
}

struct Steps<C: ?Sized> {
    taken: usize,
    wanted: usize,
    tokens_since_start: Arc<AtomicU64>,
    stage: Stage,
    count: DraftCount,
    accepted: bool,
    chooser: C,
}

impl Driver {
    /// Chooses the token that follows from `logits`, which holds one value per vocabulary entry.
    pub fn step(&self, logits: &[f32]) -> Result<Choice> {
        let mut steps = lock(&self.0);
        let (step, wanted) = (steps.taken, steps.wanted);
        ensure!(step < wanted, "the engine ran on past the {wanted} tokens asked for");
        ensure!(steps.stage == Stage::Decoder, "the engine gave logits before its decoder began");
        let last = step + 1 == wanted;
        let token = steps.chooser.choose(logits, step, last)?;
        steps.accepted = steps.count.settle(token);
        steps.taken += 1;
        steps.tokens_since_start.fetch_add(1, Ordering::Relaxed);
        Ok(Choice { token, last })
    }

    /// The most tokens that are worth drafting now: the step that checks them gives one more.
    pub fn room_to_draft(&self) -> usize {
        let steps = lock(&self.0);
        (steps.wanted - steps.taken).saturating_sub(1)
    }

    /// Announces the tokens that are expected from the next steps. The engine then hands over their
    /// logits in turn, for as long as each choice is [`accepted`](Self::accepted), and one more.
    pub fn draft(&self, tokens: &[TokenId]) -> Result<()> {
        let room = self.room_to_draft();
        lock(&self.0).count.propose(tokens, room)
    }

    /// Whether the latest step chose the token that was drafted for it.
    pub fn accepted(&self) -> bool {
        lock(&self.0).accepted
    }

    /// From now on, time counts towards `stage`. The device must have finished the previous one.
    pub fn enter(&self, stage: Stage) -> Result<()> {
        let mut steps = lock(&self.0);
        ensure!(steps.taken == 0, "the engine went back to its prompt after the first token");
        steps.stage = stage;
        steps.chooser.enter(stage);
        Ok(())
    }
}

/// Has `generate` take its steps. Fails unless the engine took exactly the steps asked for.
pub(crate) fn take_steps<C: Chooser, T>(
    wanted: usize,
    generate: impl FnOnce(Driver) -> Result<()>,
    tokens_since_start: Arc<AtomicU64>,
    chooser: C,
    result: impl FnOnce(&mut C, Drafts) -> T,
) -> Result<T> {
    let steps = Arc::new(Mutex::new(Steps {
        taken: 0,
        wanted,
        tokens_since_start,
        stage: Stage::Decoder,
        count: DraftCount::new(),
        accepted: false,
        chooser,
    }));

    lock(&steps).chooser.begin();
    generate(Driver(steps.clone()))?;

    let mut steps = lock(&steps);
    ensure!(steps.taken == wanted, "the engine stopped after {} of {wanted} tokens", steps.taken);
    let drafts = steps.count.drafts;
    Ok(result(&mut steps.chooser, drafts))
}

fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
