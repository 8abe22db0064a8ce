//! `pocketbench import`: another tool's output, as summaries.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::builder::NonEmptyStringValueParser;
use pocketbench_peers::{Finding, Setup};
use pocketbench_protocol::{
    Backend, Bytes, Case, Cell, CellDetails, CellEntry, CellKey, DeviceProfile, Engine, EngineInfo,
    Entry, Memory, ModelFormat, ModelInfo, Outside, Row, Sample, SampleDetails, SampleEntry,
};
use pocketbench_report::{decode_text, summarize_row};
use sha2::{Digest, Sha256};

use crate::exit::Outcome;
use crate::measure::ResultsFile;
use crate::outside::unknown;
use crate::{bounded, console};

/// Some ten thousand tests, or a verbose log around fewer. Anything larger is another kind of file.
const MOST_MIB: u64 = 16;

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

pub(crate) fn run(args: Args) -> Result<Outcome> {
    args.out.as_deref().map_or(Ok(()), ResultsFile::check)?;
    let name = args.file.display();
    let imported = read(&args.file)
        .and_then(|text| pocketbench_peers::import(&text))
        .with_context(|| name.to_string())?;
    for warning in &imported.warnings {
        console::warn(format_args!("{name}: {warning}"));
    }
    let setups = || imported.findings.iter().map(|finding| &finding.setup);
    let overruled = [
        ("--model-name", args.model_name.is_some() && setups().any(|it| !it.model.is_empty())),
        ("--backend", args.backend.is_some() && setups().any(|it| !it.backend.is_empty())),
    ];
    for (option, _) in overruled.into_iter().filter(|(_, overruled)| *overruled) {
        console::warn(format_args!("{name}: {option} is not used where the file names its own"));
    }
    let rows = (1..).zip(&imported.findings).map(|(cell, finding)| row(cell, finding, &args));
    let mut rows = rows.collect::<Result<Vec<_>>>().with_context(|| name.to_string())?;

    // Of the records and not of the file, whose line endings and logs make no other results.
    let contents = hash(&lines(&rows)?);
    for Row { core, .. } in &mut rows {
        core.cell.key.run = format!("import-{contents}");
        // A file can't show that it is of the same machine as another, even by naming its CPU.
        let within = if args.device_name.is_some() { "" } else { &contents };
        core.cell.device.id = hash(&format!("{within}/{}", core.cell.device.name));
    }
    match &args.out {
        None => console::print(&lines(&rows)?)?,
        Some(out) => {
            ResultsFile::add(out, &lines(&rows)?)?;
            let noun = if rows.len() == 1 { "summary" } else { "summaries" };
            console::note(format_args!("Added {} {noun} to {}", rows.len(), out.display()));
        }
    }
    Ok(Outcome::Done)
}

fn read(path: &Path) -> Result<String> {
    ensure!(!path.is_dir(), "this is a folder: give one file that the tool wrote");
    let source: Box<dyn Read> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let bytes = bounded::read(source, MOST_MIB)?
        .with_context(|| format!("over {MOST_MIB} MiB: give only the tool's results"))?;
    let text = decode_text(&bytes)?;
    let is_ours = text.lines().next().is_some_and(|line| Entry::from_line(line).is_ok());
    ensure!(!is_ours, "these are pocketbench's own results: give them to `pocketbench report`");
    Ok(text)
}

/// Its run and its device have no ids yet.
fn row(cell: u32, finding: &Finding, args: &Args) -> Result<Row> {
    let Finding { setup, prompt_tokens, gen_tokens, figures, .. } = finding.clone();
    let engine: Engine = setup.engine.parse()?;
    let tool = pocketbench_peers::tool(&engine).context("the tool is unknown")?;
    let backend: Backend = told(&setup.backend)
        .or(args.backend.as_ref().map(Backend::as_str))
        .unwrap_or("unknown")
        .parse()?;
    let format = setup.format.unwrap_or(ModelFormat::Other);
    let key = CellKey { run: String::new(), cell };
    let name = match (prompt_tokens, gen_tokens) {
        (_, 0) => format!("pp{prompt_tokens}"),
        (0, _) => format!("tg{gen_tokens}"),
        _ => format!("pp{prompt_tokens}+tg{gen_tokens}"),
    };
    let core = Cell {
        key: key.clone(),
        runner: told(&setup.version).map(|version| EngineInfo {
            name: engine.clone(),
            version: version.into(),
            backends: vec![backend.clone()],
            formats: vec![format],
            kernels: Vec::new(),
            build: Vec::new(),
        }),
        engine,
        backend,
        model: told(&setup.model).or(args.model_name.as_deref()).unwrap_or("unknown model").into(),
        device: device(&setup, args),
        quant: setup.quant,
        threads: setup.threads,
        context: setup.context,
        planned_rounds: 1,
        workload: vec![Case { name: name.clone(), prompt_tokens, gen_tokens }],
        weights: ModelInfo {
            format,
            bytes: Bytes(setup.bytes),
            architecture: setup.architecture,
            parameters: setup.parameters,
            ..unknown::weights()
        },
        check: None,
    };
    let (clock, options) = (tool.clock().into(), setup.options);
    let outside = Some(Outside { clock, imported: true, options, ..Outside::default() });
    let details = CellDetails { settings: setup.settings, outside, ..CellDetails::default() };
    let trace = unknown::trace(prompt_tokens);
    let (memory, output_hash) = (Memory::default(), String::new());
    let sample = SampleEntry {
        core: Sample { key, round: 1, case: name, trace, memory, output_hash },
        details: SampleDetails { reported: Some(figures), ..SampleDetails::default() },
    };
    Ok(summarize_row(&CellEntry { core, details }, &[], &[sample], None))
}

fn device(setup: &Setup, args: &Args) -> DeviceProfile {
    let parts: Vec<_> = [&setup.cpu, &setup.gpu].into_iter().filter_map(|it| told(it)).collect();
    let parts = parts.join(" + ");
    let name = args.device_name.as_deref().or(told(&parts)).unwrap_or("unknown device");
    unknown::device(String::new(), name)
}

fn told(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

fn lines(rows: &[Row]) -> serde_json::Result<String> {
    rows.iter().map(|row| Entry::Summary(Box::new(row.clone())).to_line()).collect()
}

fn hash(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..8])
}
