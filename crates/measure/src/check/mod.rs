//! The answer check. A fixed text is forced through a cell's engine and through llama.cpp on this
//! machine's CPU, and their logits are compared. Generated text can't serve: after one near-tie, two
//! correct engines write different things.

mod agreement;
mod expected;
pub(crate) mod fidelity;
mod text;
mod verdict;

use std::sync::Arc;

pub(crate) use agreement::agreement;
use anyhow::Result;
use expected::Rope;
use pocketbench_device::{Session, Stop};
use pocketbench_models::Model;
use pocketbench_protocol::{Failure, FailureKind, KvType, Logits, Settings};
use pocketbench_results::Check;
use serde::Serialize;
pub(crate) use text::Text;
use verdict::judge;
pub(crate) use verdict::unchecked;

use crate::setup::Setup;
use crate::{CacheKind, Host, Slot};

/// A text for one model, and the reference's logits for it or the reason that there are none.
pub(crate) struct AnswerCheck {
    host: Arc<Host>,
    model: Model,
    context: u32,
    text: Text,
    cache: Option<KvType>,
    expected: Result<Vec<Logits>, Failure>,
}

impl AnswerCheck {
    /// It serves the cells that have this [quantised cache](quantised_cache).
    pub(crate) fn new(
        host: Arc<Host>,
        model: Model,
        context: u32,
        text: Text,
        cache: Option<KvType>,
    ) -> Result<Self> {
        let expected =
            Stop::apart(expected::logits(&host, &model, context, &text, Rope::Models, cache))?;
        Ok(Self { host, model, context, text, cache, expected })
    }

    /// Where `what` was found before the rounds is kept for a runner with this [fingerprint]. An
    /// accelerator's is never kept, as drivers can go wrong from one run to the next, and nor is a
    /// speculating cell's, whose check has more to it.
    ///
    /// [fingerprint]: pocketbench_device::Device::fingerprint
    pub(crate) fn slot(
        &self,
        what: impl Serialize,
        runner: Option<String>,
        setup: &Setup,
    ) -> Result<Option<Slot>> {
        let Some(runner) =
            runner.filter(|_| setup.spec.backend.is_cpu() && setup.spec.drafting.is_none())
        else {
            return Ok(None);
        };
        // On a device, the model's path is named after its contents.
        let key = (
            env!("CARGO_PKG_VERSION"),
            verdict::BOUNDS,
            what,
            runner,
            setup,
            &self.text,
            self.expected.as_ref().ok(),
        );
        self.host.cache.slot(CacheKind::Checks, &key).map(Some)
    }

    /// `session` has just loaded the model, and is `known` to ignore these parts of it.
    pub(crate) fn run(&self, mut session: Session, known: Vec<String>) -> Result<Check, Stop> {
        let answers = match self.text.answer(&mut session) {
            // An outside runner may have no logits to give.
            Err(Stop::Failed(failure)) if failure.kind == FailureKind::Unsupported => {
                return Ok(unchecked(failure.message));
            }
            answers => answers?,
        };
        drop(session);
        let Self { host, model, context, text, cache, expected } = self;
        let plain = || expected::logits(host, model, *context, text, Rope::Plain, *cache).ok();
        Ok(judge(&answers, expected.as_deref(), known, plain))
    }
}

/// Such a cache moves the logits by itself, so the reference must have it too.
pub(crate) fn quantised_cache(settings: &Settings) -> Option<KvType> {
    settings.kv_type.filter(|kind| matches!(kind, KvType::Q8_0 | KvType::Q4_0))
}
