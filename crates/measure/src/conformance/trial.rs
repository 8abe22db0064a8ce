//! A runner with a model to load: what every check after the greeting starts from.

use std::cell::OnceCell;
use std::thread;
use std::time::Duration;

use pocketbench_protocol::{Bytes, Event, Generated, Job, LoadSpec, Request, TokenId};

use super::candidate::{Process, RunnerUnderTest};
use super::finding::Flaw;
use crate::answers;
use crate::answers::{Task, wrong_event};
use crate::setup::Setup;

pub(super) const PROMPT_TOKENS: u32 = 64;
pub(super) const GEN_TOKENS: u32 = 32;
/// Filled to the last token, as `run` does.
pub(super) const CONTEXT: u32 = PROMPT_TOKENS + GEN_TOKENS;
/// With one, CPU time shows whether the count was obeyed, and a busy machine disturbs the least.
pub(super) const THREADS: u32 = 1;

/// One of them is likely to be undisturbed.
const SAMPLES: u64 = 3;
/// Far more than a clock's slack, so that one that was started before the job shows.
const PAUSE: Duration = Duration::from_millis(200);

pub(super) struct Trial<'a> {
    pub(super) candidate: RunnerUnderTest<'a>,
    pub(super) spec: LoadSpec,
    pub(super) model_bytes: Bytes,
    /// The model is our own, so we know what it will say.
    pub(super) built_in: bool,
    samples: OnceCell<Result<Vec<Answered>, Flaw>>,
}

/// An answer that nothing has been checked of.
pub(super) struct Answered {
    pub(super) generated: Generated,
    pub(super) waited: Duration,
}

impl<'a> Trial<'a> {
    pub(super) fn new(
        candidate: RunnerUnderTest<'a>,
        spec: LoadSpec,
        model_bytes: Bytes,
        built_in: bool,
    ) -> Self {
        Self { candidate, spec, model_bytes, built_in, samples: OnceCell::new() }
    }

    pub(super) fn is_on_cpu(&self) -> bool {
        self.spec.backend.is_cpu()
    }

    /// A fresh process that has loaded the model.
    pub(super) fn loaded(&self) -> Result<Process<'_>, Flaw> {
        let mut process = self.candidate.start()?;
        let setup = Setup::plain(self.spec.clone());
        process.ask(|session| setup.load(session)).map_err(|stop| {
            Flaw::unanswered("`loaded`", &stop, "load the model in every fresh process")
        })?;
        Ok(process)
    }

    /// Whole cases, each with a prompt of its own. They are taken once, for several checks.
    pub(super) fn samples(&self) -> Result<&[Answered], Flaw> {
        let take = || -> Result<Vec<Answered>, Flaw> {
            let mut process = self.loaded()?;
            pause();
            (0..SAMPLES).map(|seed| sample(&mut process, seed)).collect()
        };
        self.samples.get_or_init(take).as_deref().map_err(Flaw::clone)
    }
}

fn sample(process: &mut Process, seed: u64) -> Result<Answered, Flaw> {
    let request = Request {
        prompt_ids: prompt(seed, PROMPT_TOKENS),
        gen_tokens: GEN_TOKENS,
        media_at: None,
        cached_tokens: 0,
    };
    let job = Job::Generate(request);
    let answer = process.ask(|session| match session.ask(&job)? {
        Event::Generated(generated) => Ok(generated),
        _ => Err(wrong_event("generate")),
    });
    let remedy = "answer each `generate` once and flush it, also when it fills the context";
    let generated = answer.map_err(|stop| Flaw::unanswered("`generated`", &stop, remedy))?;
    Ok(Answered { generated, waited: process.waited })
}

/// Accepts only what `run` would. `remedy` is for anything else.
pub(super) fn generate(
    process: &mut Process,
    prompt_ids: &[TokenId],
    gen_tokens: u32,
    remedy: &str,
) -> Result<Generated, Flaw> {
    let task = Task {
        request: Request {
            prompt_ids: prompt_ids.into(),
            gen_tokens,
            media_at: None,
            cached_tokens: 0,
        },
        media_tokens: 0,
    };
    let answer = process.ask(|session| answers::generate(session, &task));
    let expected = format!("`generated` for {} tokens in and {gen_tokens} out", prompt_ids.len());
    answer.map_err(|stop| Flaw::unanswered(expected, &stop, remedy))
}

/// Ids that every vocabulary has, so that nothing needs a tokenizer.
pub(super) fn prompt(seed: u64, tokens: u32) -> Vec<TokenId> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..tokens).map(|_| rng.u32(32..256)).collect()
}

pub(super) fn pause() {
    thread::sleep(PAUSE);
}
