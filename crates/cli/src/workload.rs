//! The work that `run` and `tune` give each cell.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use itertools::Itertools;
use pocketbench_measure::{Prompts, numbers};

#[derive(clap::Args)]
#[group(id = "workload")]
pub(crate) struct Options {
    /// Your own prompts: text with one a line, JSON, JSON lines or CSV [default: built-in prompts]
    #[arg(long, value_name = "FILE", conflicts_with = "prompt_tokens")]
    prompts: Option<PathBuf>,

    /// Text files that are one prompt each
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["prompts", "prompt_tokens"])]
    prompt_file: Vec<PathBuf>,

    /// Exact prompt lengths, one case for each
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = numbers::tokens)]
    pub(crate) prompt_tokens: Vec<u32>,

    /// Make a case of each user turn, with all before it cached [default: a built-in conversation]
    #[arg(long, conflicts_with = "depth")]
    pub(crate) chat: bool,

    /// Tokens that are in the cache before each prompt [default: 0]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = numbers::tokens_or_none)]
    depth: Vec<u32>,

    /// Context size in tokens [default: just enough for the longest case]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = numbers::tokens)]
    context: Vec<u32>,
}

impl Options {
    /// `None` for the command's usual ones.
    pub(crate) fn prompts(&self) -> Result<Option<Prompts>> {
        match &self.prompts {
            Some(path) => Prompts::read(path, self.chat).map(Some),
            None if !self.prompt_file.is_empty() => {
                Prompts::read_whole(&self.prompt_file, self.chat).map(Some)
            }
            None if self.chat => Prompts::of_turns(&self.prompt_tokens).map(Some),
            None if self.prompt_tokens.is_empty() => Ok(None),
            None => Prompts::of_lengths(&self.prompt_tokens).map(Some),
        }
    }

    /// No option chooses the prompts.
    pub(crate) fn is_usual(&self) -> bool {
        self.prompts.is_none()
            && self.prompt_file.is_empty()
            && self.prompt_tokens.is_empty()
            && !self.chat
    }

    pub(crate) fn depths(&self) -> Vec<u32> {
        if self.depth.is_empty() { vec![0] } else { self.depth.iter().copied().unique().collect() }
    }

    /// Empty to fit the longest case.
    pub(crate) fn contexts(&self) -> Vec<u32> {
        self.context.iter().copied().unique().collect()
    }

    pub(crate) fn has_cached_tokens(&self) -> bool {
        self.chat || self.depths() != [0]
    }

    /// The depth and the context, for a command that takes one of each.
    pub(crate) fn only_setting(&self) -> Result<(u32, Option<u32>)> {
        let (depths, contexts) = (self.depths(), self.contexts());
        ensure!(
            depths.len() == 1 && contexts.len() < 2,
            "routes are ranked under one --depth and one --context: give your app's"
        );
        Ok((depths[0], contexts.first().copied()))
    }
}
