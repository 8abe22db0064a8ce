//! `pocketbench import`: another tool's output, as summaries.

use std::fs::File;
use std::io;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use clap::builder::NonEmptyStringValueParser;
use pocketbench_external::Defaults;
use pocketbench_protocol::Backend;
use pocketbench_results::{Record, ResultsFile, Summary};

use crate::console;
use crate::exit::Exit;

/// Some ten thousand tests, or a verbose log around fewer. Anything larger is another kind of file.
const MOST_BYTES: u64 = 16 << 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What the tool printed or wrote, in any of its formats; - for standard input
    file: PathBuf,
    /// Append to this file [default: standard output]
    #[arg(long, value_name = "FILE.jsonl")]
    out: Option<PathBuf>,
    /// The device that it ran on. Imports that give the same name are of one device
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    device_name: Option<String>,
    /// The model, if the file names none
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    model_name: Option<String>,
    /// The backend, if the file names none
    #[arg(long)]
    backend: Option<Backend>,
}

pub(crate) fn run(args: Args) -> Result<Exit> {
    args.out.as_deref().map_or(Ok(()), ResultsFile::check)?;
    let name = args.file.display();
    let imported = read(&args.file)
        .and_then(|text| pocketbench_external::import(&text))
        .with_context(|| name.to_string())?;
    for warning in &imported.warnings {
        console::warn(format_args!("{name}: {warning}"));
    }
    let setups = || imported.tests.iter().map(|test| &test.setup);
    let overruled = [
        ("--model-name", args.model_name.is_some() && setups().any(|setup| setup.model.is_some())),
        ("--backend", args.backend.is_some() && setups().any(|setup| setup.backend.is_some())),
    ];
    for (option, _) in overruled.into_iter().filter(|(_, overruled)| *overruled) {
        console::warn(format_args!("{name}: {option} is not used where the file names its own"));
    }
    let defaults =
        Defaults { device: args.device_name, model: args.model_name, backend: args.backend };
    let rows = pocketbench_external::summaries(&imported.tests, &defaults)
        .with_context(|| name.to_string())?;
    match &args.out {
        None => console::print(&lines(&rows)?)?,
        Some(out) => {
            ResultsFile::add(out, &lines(&rows)?)?;
            let noun = if rows.len() == 1 { "summary" } else { "summaries" };
            console::note(format_args!("Added {} {noun} to {}", rows.len(), out.display()));
        }
    }
    Ok(Exit::Done)
}

fn read(path: &Path) -> Result<String> {
    ensure!(!path.is_dir(), "this is a folder: give one file that the tool wrote");
    let source: Box<dyn Read> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let bytes = pocketbench_files::read(source, MOST_BYTES)
        .map_err(|error| anyhow!("{error}: give only the tool's results"))?;
    let text = pocketbench_files::text(&bytes)?;
    let is_ours = text.lines().next().is_some_and(|line| Record::from_line(line).is_ok());
    ensure!(!is_ours, "these are pocketbench's own results: give them to `pocketbench report`");
    Ok(text)
}

fn lines(rows: &[Summary]) -> serde_json::Result<String> {
    rows.iter().map(|row| Record::Summary(Box::new(row.clone())).to_line()).collect()
}
