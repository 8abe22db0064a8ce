use anyhow::{Result, ensure};
use pocketbench_protocol::{
    DraftMethod, EngineInfo, Event, Evidence, Failure, Job, LoadDetails, LoadSpec, MediaFacts,
    Placement, Request, Settings, TokenId,
};

use crate::Driver;

const NO_MEDIA: &str = "this runner takes no images or audio";

/// An inference engine with a model loaded.
///
/// An error that is, or wraps, [`Failure::unsupported`] makes an `unsupported` row; any other makes
/// a `failed` one.
pub trait Inference: Sized {
    /// Called once, first. Start the engine's library here: this is not part of the load time.
    fn describe() -> Result<EngineInfo>;

    /// Opens the model and makes it ready for a prompt. Timed.
    fn load(spec: &LoadSpec) -> Result<Self>;

    /// Like [`load`](Self::load), for an engine that has settings. It must obey or refuse each one.
    fn load_with(spec: &LoadSpec, settings: &Settings) -> Result<Self> {
        match settings.chosen().first() {
            None => Self::load(spec),
            Some((name, _)) => {
                Err(Failure::unsupported(format!("this engine has no {name} setting")).into())
            }
        }
    }

    /// Like [`load_with`](Self::load_with), for an engine that can speculate or take media.
    fn load_detailed(spec: &LoadSpec, details: &LoadDetails) -> Result<Self> {
        ensure!(details.drafting.is_none(), Failure::unsupported("this runner can't speculate"));
        ensure!(details.projector.is_none(), Failure::unsupported(NO_MEDIA));
        Self::load_with(spec, &details.settings)
    }

    /// How it speculates, if it was loaded to. It then tells the driver of each [`draft`].
    ///
    /// [`draft`]: Driver::draft
    fn draft_method(&self) -> Option<DraftMethod> {
        None
    }

    /// Whether the model ends its answers with `token`. `None` if the engine doesn't know.
    fn ends_sequence(&self, _token: TokenId) -> Option<bool> {
        None
    }

    /// Where the weights really went.
    fn placement(&self) -> Placement;

    /// For any backend but `cpu`: the proof that it is in use. Asked once after the load, and not
    /// timed, so it may run the model.
    fn evidence(&mut self) -> Result<Option<Evidence>> {
        Ok(None)
    }

    /// Forgets every token that it has seen. Not timed.
    fn reset(&mut self) -> Result<()>;

    /// Reads the prompt, then hands `driver` the logits of each step and feeds back its choice,
    /// until that is the last. Timed, so it must not print. The device must have finished its
    /// work when the logits are handed over.
    fn generate(&mut self, request: &Request, driver: Driver) -> Result<()>;

    /// Adds `tokens` to those in the cache, in one step, to show what a full context takes. Not
    /// timed. An engine that can't says `false`, and its context is filled by generating.
    fn extend(&mut self, _tokens: &[TokenId]) -> Result<bool> {
        Ok(false)
    }

    /// Decodes an image or audio file, and keeps it for later prompts. Not timed.
    fn open_media(&mut self, _path: &str) -> Result<MediaFacts> {
        Err(Failure::unsupported(NO_MEDIA).into())
    }

    /// Like [`generate`](Self::generate), with the open file after `at` of the prompt's ids. It is
    /// preprocessed and encoded anew, once, and the driver is told of each stage that is [`enter`]ed.
    ///
    /// [`enter`]: Driver::enter
    fn generate_with_media(&mut self, _: &Request, _at: usize, _: Driver) -> Result<()> {
        Err(Failure::unsupported(NO_MEDIA).into())
    }

    /// Answers the untimed jobs that only the reference runner is sent.
    fn assist(_job: &Job) -> Result<Event> {
        Err(Failure::unsupported("only the llama.cpp runner tokenizes and quantises").into())
    }
}
