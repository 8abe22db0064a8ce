use std::path::PathBuf;
use std::time::Duration;

use itertools::Itertools;
use pocketbench_measure::{Cpus, Rounds, numbers};
use pocketbench_models::DEFAULT_MODEL;
use pocketbench_protocol::{Backend, Drafting, Engine};

use super::axes::{AUTO, Axes};
use super::external;
use crate::options::{Target, Waits};
use crate::suites::Given;
use crate::weights::split_models;
use crate::{limits, media, options, weights, workload};

/// What llama.cpp drafts unless it is told otherwise.
const USUAL_DRAFT_TOKENS: u32 = 3;
const SPECULATION: &str = "Speculative decoding (llama.cpp)";

#[derive(clap::Args)]
#[command(after_help = "Lists are separated by commas, and every combination is measured.")]
pub(crate) struct Args {
    #[command(flatten)]
    pub(super) given: Given,

    /// A name from `pocketbench suites`, or a TOML file of these options; any given here replace its own
    #[arg(long, value_name = "NAME|FILE")]
    pub(super) suite: Option<PathBuf>,

    /// List the cells, the downloads and a rough duration, and run nothing
    #[arg(long, conflicts_with = "resume")]
    pub(super) dry_run: bool,

    /// Engines, or `all` [default: by the model's format, such as llamacpp for a GGUF]
    #[arg(long, value_delimiter = ',', value_parser = Engine::as_spelt)]
    pub(super) engine: Vec<Engine>,

    /// Backends, such as cpu, gpu, vulkan, opencl, hexagon, qnn or xnnpack
    #[arg(long, value_delimiter = ',', default_value = "cpu")]
    pub(super) backend: Vec<Backend>,

    /// Catalog names such as smollm2-135m:q8_0, GGUF, .litertlm or .pte files, checkpoint, ONNX, MNN or AI Hub folders, or hf:owner/repo[/file]; BUNDLE=MODEL says which model a bundle is [default: smollm2-135m:q4_0]
    #[arg(long)]
    pub(super) model: Vec<String>,

    #[command(flatten)]
    pub(super) weights: weights::Options,

    /// Skip the answer check; the rows are marked
    #[arg(long)]
    pub(super) no_check: bool,

    #[command(flatten)]
    pub(super) target: Target,

    /// Thread counts [default: 4, or the core count if that is lower]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = numbers::threads)]
    pub(super) threads: Vec<u32>,

    /// Hold the runner to these cores: numbers such as 4-7, `big`, or `any`; repeat it to compare
    #[arg(long, value_name = "CORES", default_value = "any")]
    pub(super) cpus: Vec<Cpus>,

    /// llama.cpp's CPU kernels on a phone, such as armv8.0, or `auto` for the best without SVE
    #[arg(long, value_name = "NAME", value_delimiter = ',', default_value = AUTO, value_parser = variant)]
    cpu_variant: Vec<String>,

    /// Fresh runner processes for each cell: `auto` is 3, and more for close rivals. An engine may have its own: 5,mistralrs=2
    #[arg(long, value_name = "N", default_value = AUTO)]
    pub(super) rounds: Rounds,

    /// Add rounds until the intervals of decode and prefill are this tight, such as 2%
    #[arg(long, value_name = "PERCENT", value_parser = precision)]
    pub(super) precision: Option<f64>,

    /// The time after which --precision adds no more rounds, such as 90s or 1h [default: 30m]
    #[arg(long, value_name = "TIME", value_parser = options::budget)]
    pub(super) budget: Option<Duration>,

    #[command(flatten)]
    pub(super) workload: workload::Options,

    /// Tokens to generate for each prompt
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = numbers::tokens)]
    #[arg(default_value = options::DEFAULT_GEN_TOKENS)]
    pub(super) gen_tokens: Vec<u32>,

    /// Also time each round's start with the model's files out of the page cache
    #[arg(long)]
    pub(super) cold: bool,

    #[command(flatten)]
    pub(super) limits: limits::Options,

    /// The file to append results to [default: a new one in results/]
    #[arg(long, value_name = "FILE.jsonl")]
    pub(super) out: Option<PathBuf>,

    /// Finish the interrupted run in --out, or in the newest results/run-*.jsonl; alone, with that run's options
    #[arg(long)]
    pub(super) resume: bool,

    #[command(flatten)]
    pub(super) waits: Waits,

    /// Run a model even if the device seems to lack the memory for it
    #[arg(long)]
    pub(super) ignore_memory: bool,

    /// Repeat an earlier run's order of rounds [default: random]
    #[arg(long, value_name = "N")]
    pub(super) seed: Option<u32>,

    /// First build the runners for the device, from this checkout of pocketbench
    #[arg(long, value_name = "CHECKOUT")]
    pub(super) build: Option<PathBuf>,

    /// Also measure with speculation by these draft models, or `mtp` for the model's own heads or assistant
    #[arg(long, value_name = "MODEL", help_heading = SPECULATION)]
    draft: Vec<String>,

    /// The most tokens to draft for a step [default: 3]
    #[arg(long, value_name = "N", value_delimiter = ',', help_heading = SPECULATION)]
    #[arg(value_parser = numbers::count::<{ Drafting::MOST_TOKENS }>)]
    pub(super) draft_tokens: Vec<u32>,

    #[command(flatten)]
    pub(super) media: media::Options,

    #[command(flatten)]
    pub(super) external: external::Options,

    #[command(flatten)]
    pub(super) axes: Axes,
}

fn usual_model(engine: &Engine) -> &'static str {
    let own = pocketbench_manifest::of(engine).and_then(|manifest| manifest.usual_model.as_deref());
    own.unwrap_or(DEFAULT_MODEL)
}

impl Args {
    pub(super) fn model_names(&self) -> Vec<&str> {
        match split_models(&self.model) {
            _ if self.external.serves_alone(&self.engine) => Vec::new(),
            names if names.is_empty() && self.engine.is_empty() => vec![DEFAULT_MODEL],
            names if names.is_empty() => self.engine.iter().map(usual_model).unique().collect(),
            names => names,
        }
    }

    /// Those of `--model` that are a server's.
    pub(super) fn served_names(&self) -> Vec<&str> {
        let names = self.model.iter().flat_map(|list| list.split(',')).map(str::trim);
        names.filter(|_| self.external.serves_alone(&self.engine)).collect()
    }

    pub(super) fn draft_names(&self) -> Vec<&str> {
        split_models(&self.draft)
    }

    pub(super) fn draft_lengths(&self) -> Vec<u32> {
        if self.draft_tokens.is_empty() {
            vec![USUAL_DRAFT_TOKENS]
        } else {
            self.draft_tokens.iter().copied().unique().collect()
        }
    }

    /// `None` lets the runner choose.
    pub(super) fn cpu_variants(&self) -> Vec<Option<String>> {
        self.cpu_variant.iter().unique().map(|name| (name != AUTO).then(|| name.clone())).collect()
    }
}

/// Without its sign, 0.02 could mean either.
fn precision(text: &str) -> Result<f64, &'static str> {
    let (number, least) =
        text.trim().strip_suffix('%').map_or((text, 1.0), |number| (number, 0.01));
    let percent = number.trim().parse().ok().filter(|percent| (least..=100.0).contains(percent));
    percent
        .map(|percent: f64| percent / 100.0)
        .ok_or("give a percentage from 0.01% to 100%, such as 2%")
}

fn variant(text: &str) -> Result<String, &'static str> {
    let name = text.trim().to_ascii_lowercase();
    let allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    let valid = !name.is_empty() && name.chars().all(allowed);
    valid.then_some(name).ok_or("give a variant's name, such as armv8.2, or `auto`")
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use pocketbench_testkit::{seeded, text_like};
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;
    use crate::{Command, exit};

    const VALID: [(&str, &str); 19] = [
        ("depth", "0,512"),
        ("quant", "q4_0,q4_k_m"),
        ("max-kl", "0.1"),
        ("engine", "llama.cpp,ort"),
        ("backend", "cpu,vulkan"),
        ("device", "127.0.0.1:5555"),
        ("timeout", "600"),
        ("threads", "2,4"),
        ("cpus", "0,4-7"),
        ("cpu-variant", "armv8.2"),
        ("rounds", "5,ort=2"),
        ("precision", "2.5%"),
        ("budget", "1h30m"),
        ("prompt-tokens", "64,128"),
        ("gen-tokens", "96"),
        ("draft-tokens", "3"),
        ("gpu-layers", "all,8"),
        ("kv-type", "q8_0,auto"),
        ("mmap", "on,0"),
    ];

    fn parse<'a>(words: impl IntoIterator<Item = &'a str>) -> Result<Args, String> {
        match Command::try_parse_from(["pocketbench", "run"].into_iter().chain(words)) {
            Ok(Command::Run(args)) => Ok(*args),
            Ok(_) => panic!("another command"),
            Err(error) => Err(exit::explain(&error)),
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_value_is_within_its_range_or_is_refused_in_one_line_by_name(
            (option, value) in select(&VALID[..]).prop_flat_map(|(option, valid)| (Just(option), text_like(&[valid]))),
        ) {
            match parse([format!("--{option}={value}").as_str()]) {
                Err(said) => prop_assert!(said.contains(option) && !said.contains('\n'), "{}", said),
                Ok(args) => {
                    prop_assert!(args.threads.iter().all(|count| (1..=512).contains(count)));
                    let mut tokens = args.workload.prompt_tokens.iter().chain(&args.gen_tokens);
                    prop_assert!(tokens.all(|count| (1..=1 << 20).contains(count)));
                    prop_assert!((1..=10_000).contains(&args.rounds.of(&"ort".parse().unwrap(), None).planned));
                    prop_assert!(args.precision.is_none_or(|share| share > 0.0 && share <= 1.0));
                    prop_assert!(args.budget.is_none_or(|budget| (1..=360_000).contains(&budget.as_secs())));
                    prop_assert!(!args.axes.combinations().is_empty());
                }
            }
        }
    }
}
