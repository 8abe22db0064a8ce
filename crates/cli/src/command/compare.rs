use std::path::PathBuf;

use anyhow::Result;
use pocketbench_report::{CompareOptions, Format, compare};
use pocketbench_results::Results;

use crate::console;
use crate::exit::Exit;

#[derive(clap::Args)]
pub(crate) struct Args {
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
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FormatName {
    Table,
    #[value(alias = "markdown")]
    Md,
    Json,
}

pub(crate) fn run(args: Args) -> Result<Exit> {
    let Args { fail_over: fail_over_percent, allow_other_device, allow_other_workload, .. } = args;
    let options = CompareOptions { fail_over_percent, allow_other_device, allow_other_workload };
    let comparison = compare(&read(args.old)?, &read(args.new)?, &options)?;
    let format = match args.format {
        FormatName::Table => Format::Table,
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
