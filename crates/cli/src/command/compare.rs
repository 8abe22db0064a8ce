use std::path::PathBuf;

use anyhow::Result;
use pocketbench_report::{CompareOptions, Format, Limits, Rename, compare};
use pocketbench_results::Results;

use crate::console;
use crate::exit::Exit;
use crate::filters::{self, Filters};
use crate::limits;
use crate::suites::Given;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    given: Given,

    /// The results to compare with: a file, or a folder of them
    old: PathBuf,

    /// The results to judge
    new: PathBuf,

    /// Fail if decode, prefill, TTFT or load takes this much more time than in OLD, or a cell this
    /// much more memory; if answers got worse; if NEW lacks a cell or didn't finish; or if the rounds
    /// are too noisy to show twice this
    #[arg(long, value_name = "PERCENT", value_parser = percent, allow_negative_numbers = true)]
    fail_over: Option<f64>,

    /// What to print
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    format: FormatName,

    /// Compare unlike devices, and mark those rows
    #[arg(long)]
    allow_other_device: bool,

    /// Compare unlike prompts or lengths, and mark those rows
    #[arg(long)]
    allow_other_workload: bool,

    /// Pair a model of OLD with one that has another name in NEW; each is a name or name:quant
    #[arg(long, value_name = "OLD=NEW", value_delimiter = ',')]
    rename: Vec<Rename>,

    #[command(flatten, next_help_heading = filters::HEADING)]
    filters: Filters,

    #[command(flatten)]
    limits: limits::OrOfSuite,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FormatName {
    Table,
    #[value(alias = "markdown")]
    Md,
    Json,
}

pub(crate) fn run(args: Args) -> Result<Exit> {
    let limits = args.limits.limits(&args.given)?.filter(|limits| *limits != Limits::default());
    let needs_licences = limits.as_ref().is_some_and(|limits| limits.commercial);
    let options = CompareOptions {
        fail_over_percent: args.fail_over,
        allow_other_device: args.allow_other_device,
        allow_other_workload: args.allow_other_workload,
        limits,
        licences: if needs_licences { limits::licences()? } else { Vec::new() },
        filter: args.filters.filter(),
        renames: args.rename,
    };
    let comparison = compare(&read(args.old)?, &read(args.new)?, &options)?;
    let format = match args.format {
        FormatName::Table => console::format(),
        FormatName::Md => Format::Markdown,
        FormatName::Json => Format::Json,
    };
    console::print(&comparison.render(format)?)?;
    // Standard output often goes to a file, and a job's log must still say why it failed.
    let Some((first, others)) = comparison.failures.split_first() else {
        if !comparison.warnings.is_empty() {
            console::warn("the comparison could have missed a change: see its warnings");
        }
        return Ok(Exit::Done);
    };
    let more = (!others.is_empty()).then(|| format!(" (and {} more)", others.len()));
    console::error(format_args!("{first}{}", more.unwrap_or_default()));
    Ok(Exit::Failed)
}

fn read(path: PathBuf) -> Result<Results> {
    let results = pocketbench_results::read_unfinished(&[path])?;
    results.warnings.iter().for_each(console::warn);
    Ok(results)
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').trim_end().parse::<f64>().ok();
    number
        .filter(|percent| percent.is_finite() && *percent >= 0.0)
        .ok_or("give a percentage of 0 or more, such as 5")
}
