//! Brings an engine's KV cache to the state that a request starts from.

use anyhow::Result;
use pocketbench_protocol::{Request, TokenId};

use crate::Inference;

/// The tokens that the engine's cache is known to begin with.
#[derive(Default)]
pub(crate) struct Held(Vec<TokenId>);

impl Held {
    /// From here on nothing is known, until the request is [`done`](Self::done).
    pub(crate) fn prepare(&mut self, engine: &mut impl Inference, request: &Request) -> Result<()> {
        let (held, wanted) = (std::mem::take(&mut self.0), request.cached_ids());
        let shared = held.iter().zip(wanted).take_while(|(held, wanted)| held == wanted).count();
        let mut kept = shared.min(wanted.len().saturating_sub(Request::REREAD_TOKENS as usize));
        if kept == 0 || !engine.rewind(kept.try_into()?)? {
            engine.reset()?;
            kept = 0;
        }
        if wanted.is_empty() { Ok(()) } else { engine.recall(request, kept) }
    }

    pub(crate) fn done(&mut self, request: &Request) {
        if request.media_at.is_none() {
            self.0.clone_from(&request.prompt_ids);
        }
    }
}
