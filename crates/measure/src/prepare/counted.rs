//! The lengths of a cell's prompts, where they can be had with nothing downloaded, made or built.

use anyhow::Result;
use pocketbench_device::Stop;
use pocketbench_models::Forecast;
use pocketbench_results::Case;

use super::workload;
use crate::{CellSpec, Host, WorkloadSpec};

pub struct Counted {
    /// Without the tokens of any image or recording, and not at their depth.
    pub lengths: Vec<Case>,
    model: String,
    trained_context: Option<u32>,
}

impl Counted {
    /// The `forecast` is of the GGUF that the cell's model has to prepare. The inner error says why they
    /// can't be counted yet, and the outer is one that would stop the run.
    pub fn of(
        host: &Host,
        cell: &CellSpec,
        forecast: Option<&Forecast>,
    ) -> Result<Result<Self, String>> {
        let prepared = match cell.model.ours().map(|request| request.at_hand(host, forecast)) {
            Some(Ok(prepared)) => prepared,
            Some(Err(error)) => return Ok(Err(format!("{error:#}"))),
            None => return Ok(Err("only its server or tool has its tokenizer".into())),
        };
        let WorkloadSpec { prompts, media, .. } = &cell.workload;
        let tokens = Stop::apart(prompts.tokenize(&prepared, host, media.is_some()))?;
        Ok(tokens.map_err(|failure| failure.to_string()).map(|prompts| Self {
            lengths: prompts.iter().map(|prompt| workload::length(prompt, None)).collect(),
            model: prepared.model.name,
            trained_context: prepared.model.trained_context,
        }))
    }

    /// Refuses a prompt that doesn't fit, as the run would.
    pub fn context(&self, asked: &WorkloadSpec) -> Result<u32> {
        let cases = workload::cases(&self.lengths, asked);
        workload::context(&self.model, self.trained_context, &cases, asked)
    }

    pub fn most_cached(&self) -> u32 {
        self.lengths.iter().map(|case| case.cached_tokens).max().unwrap_or(0)
    }
}
