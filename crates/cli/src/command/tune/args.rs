use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use itertools::Itertools;
use pocketbench_measure::numbers;
use pocketbench_models::DEFAULT_MODEL;
use pocketbench_protocol::Engine;
use pocketbench_tune::Goal;

use crate::options::{self, Target, Waits};
use crate::suites::Given;
use crate::{console, limits, weights, workload};

pub(super) const DEFAULT_BUDGET: Duration = Duration::from_secs(10 * 60);

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    pub(super) given: Given,

    /// A name from `pocketbench suites`, or a TOML file of these options; any given here replace its own
    #[arg(long, value_name = "NAME|FILE")]
    pub(super) suite: Option<PathBuf>,

    /// List each model's memory and download on each engine, and run nothing
    #[arg(long, conflicts_with = "resume")]
    pub(super) dry_run: bool,

    /// Catalog names, GGUF files, checkpoint folders or hf:owner/repo[/file] [default: smollm2-135m:q4_0]
    #[arg(long)]
    pub(super) model: Vec<String>,

    #[command(flatten)]
    pub(super) weights: weights::Options,

    #[command(flatten)]
    pub(super) target: Target,

    /// The time for checks, rounds and cooling, such as 90s or 1h; with --resume, from now [default: 10m]
    #[arg(long, value_name = "TIME", value_parser = options::budget)]
    pub(super) budget: Option<Duration>,

    /// decode, prefill, latency (of a whole answer) or energy (for each generated token)
    #[arg(long = "for", value_name = "GOAL", default_value = "decode", value_parser = goal)]
    pub(super) goal: Goal,

    /// The engines to try
    #[arg(long, value_delimiter = ',', default_value = "all", value_parser = Engine::as_spelt)]
    pub(super) engine: Vec<Engine>,

    #[command(flatten)]
    pub(super) workload: workload::Options,

    /// Tokens to generate for each prompt [default: 48, or for energy enough for the gauge]
    #[arg(long, value_name = "N", value_parser = gen_tokens)]
    pub(super) gen_tokens: Option<u32>,

    /// The file to append results to [default: a new one in results/]
    #[arg(long, value_name = "FILE.jsonl")]
    pub(super) out: Option<PathBuf>,

    /// Go on with the last tuning in --out, or in the newest such file in results/
    #[arg(long)]
    pub(super) resume: bool,

    /// First build the runners for the device, from this checkout of pocketbench
    #[arg(long, value_name = "CHECKOUT")]
    pub(super) build: Option<PathBuf>,

    /// Print one JSON object instead of text
    #[arg(long)]
    pub(super) json: bool,

    #[command(flatten)]
    pub(super) waits: Waits,

    /// Try a route even if the device seems to lack the memory for it
    #[arg(long)]
    pub(super) ignore_memory: bool,

    #[command(flatten)]
    pub(super) limits: limits::Options,
}

impl Args {
    /// With its suite's options, if it names one.
    pub(super) fn with_suite(self) -> Result<Self> {
        let Some(name) = &self.suite else { return Ok(self) };
        let suite = crate::command::suite(name)?;
        let unused = suite.keys_beyond::<Self>();
        ensure!(
            !unused.iter().any(|key| ["image", "audio"].contains(key)),
            "tune takes prompts of text alone: measure this suite with `pocketbench run`"
        );
        if !unused.is_empty() {
            console::warn(format_args!("tune leaves out the suite's {}", unused.join(", ")));
        }
        suite.parts(&self.given)?.into_iter().exactly_one().map_err(|_| {
            anyhow!(
                "this suite's parts differ in their work or models: give tune one set of options"
            )
        })
    }

    pub(super) fn model_names(&self) -> Vec<&str> {
        Some(weights::split_models(&self.model))
            .filter(|names| !names.is_empty())
            .unwrap_or(vec![DEFAULT_MODEL])
    }
}

fn goal(text: &str) -> Result<Goal, &'static str> {
    serde_json::from_value(text.trim().to_ascii_lowercase().into())
        .map_err(|_| "give decode, prefill, latency or energy")
}

fn gen_tokens(text: &str) -> Result<u32, String> {
    match numbers::tokens(text)? {
        1 => Err("give at least 2, as decoding is timed from the first token to the last".into()),
        tokens => Ok(tokens),
    }
}
