use std::path::PathBuf;
use std::time::Duration;

use pocketbench_measure::numbers;
use pocketbench_protocol::Engine;
use pocketbench_tune::Goal;

use crate::options::{self, Target, Waits};

pub(super) const DEFAULT_BUDGET: Duration = Duration::from_secs(10 * 60);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A catalog name, a GGUF file or hf:owner/repo[/file] [default: smollm2-135m:q4_0]
    #[arg(long)]
    pub(super) model: Option<String>,

    /// Use random weights in the catalog model's shapes, with no download
    #[arg(long)]
    pub(super) synthetic: bool,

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

    /// Exact prompt lengths, one case for each [default: 64,256, or 64 for energy]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = numbers::tokens)]
    pub(super) prompt_tokens: Vec<u32>,

    /// Tokens to generate for each prompt [default: 48, or for energy enough for the gauge]
    #[arg(long, value_name = "N", value_parser = gen_tokens)]
    pub(super) gen_tokens: Option<u32>,

    /// The file to append results to [default: a new one in results/]
    #[arg(long, value_name = "FILE.jsonl")]
    pub(super) out: Option<PathBuf>,

    /// Go on with the last tuning in --out, or in the newest such file in results/
    #[arg(long)]
    pub(super) resume: bool,

    /// Print one JSON object instead of text
    #[arg(long)]
    pub(super) json: bool,

    #[command(flatten)]
    pub(super) waits: Waits,

    /// Try a route even if the device seems to lack the memory for it
    #[arg(long)]
    pub(super) ignore_memory: bool,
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
