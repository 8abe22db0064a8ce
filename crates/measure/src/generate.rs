//! One prompt through a cell's runner, untimed, to see what it really says.

use anyhow::{Context, Result};
use log::{info, warn};
use pocketbench_protocol::TokenId;

use crate::cpus::crowding;
use crate::{CellSpec, ManagedDevice, Preparer, answers};

pub struct Answer {
    pub prompt_ids: Vec<TokenId>,
    pub output_ids: Vec<TokenId>,
    /// Up to the first end-of-sequence token.
    pub text: String,
}

/// Answers the first prompt of `spec`.
pub fn generate(
    preparer: &Preparer,
    spec: &CellSpec,
    device: &mut ManagedDevice,
) -> Result<Answer> {
    let request = spec.runners_model().context("only a runner gives its tokens")?;
    if let Some(warning) = spec.threads.and_then(|threads| crowding(threads, device.device.cores()))
    {
        warn!("{warning}");
    }
    let executor = preparer.runner(spec, request, device)?;
    let task = executor.tasks.first().context("the runner returned no tokens")?;

    let mut session = device.device.start(&executor.runner, device.limits.clone())?;
    if let Some(evidence) = executor.setup.load(&mut session)?.evidence {
        let share = evidence
            .share()
            .map_or("an unknown share".into(), |share| format!("{:.0}%", 100.0 * share));
        let emulated = if evidence.emulated { ", which is emulated on the CPU" } else { "" };
        info!("Running {share} of the work on {}{emulated}", evidence.device);
    }
    let output_ids = answers::generate(&mut session, task)?.output_ids;
    drop(session);
    let text = preparer.model(request)?.detokenize(&preparer.host, &output_ids)?;
    Ok(Answer { prompt_ids: task.request.prompt_ids.clone(), output_ids, text })
}
