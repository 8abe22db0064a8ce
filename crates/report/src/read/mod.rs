//! From files and folders to rows.

mod backfill;
mod batch;
mod ledger;
mod lines;
mod plausible;
mod raw;

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use pocketbench_protocol::{Entry, Row, Summary};
use walkdir::WalkDir;

use crate::visible::visible;
use ledger::{Ledger, Unmeasured};

/// Dozens of records for each system call.
const BUFFER_BYTES: usize = 1 << 16;

#[derive(Clone, Debug, PartialEq)]
pub struct Results {
    /// One for each cell: runs in the order that they were met, and cells in their run's order.
    pub summaries: Vec<Summary>,
    /// What was left out, a line each.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Rows {
    /// One for each cell: runs in the order that they were met, and cells in their run's order.
    pub rows: Vec<Row>,
    /// What was left out or replaced, a line each.
    pub warnings: Vec<String>,
}

/// Results with what their runs left undone, which a report leaves out and a gate must see.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Runs {
    /// As in [`Rows`], and also the cells that finished no round.
    pub rows: Vec<Row>,
    /// The runs that stopped before they had recorded a cell.
    pub blank: Vec<String>,
    pub warnings: Vec<String>,
}

/// One file, as it is.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Stored {
    /// In the file's order, with nothing merged.
    pub entries: Vec<Entry>,
    /// If the file is UTF-8 and its end is torn, the length to cut it to so that only the fragment
    /// goes. What is left lacks a final newline if the fragment shared a line with a record.
    pub whole_bytes: Option<usize>,
}

/// Every whole entry of one file, for a run that is to go on writing it.
pub fn read_entries(bytes: &[u8]) -> Result<Stored> {
    let mut entries = Vec::new();
    let tears = lines::parse(bytes, |_, entry| {
        entries.push(entry);
        Ok(())
    })?;
    Ok(Stored { entries, whole_bytes: tears.whole_bytes })
}

/// [`read_rows`] without the details.
pub fn read(paths: &[PathBuf]) -> Result<Results> {
    let Rows { rows, warnings } = read_rows(paths)?;
    Ok(Results { summaries: rows.into_iter().map(|row| row.core).collect(), warnings })
}

/// Reads `paths` in the order given, and every `*.jsonl` under a folder in the order of their names.
pub fn read_rows(paths: &[PathBuf]) -> Result<Rows> {
    let mut warnings = Vec::new();
    let rows = ledger(paths, &mut warnings)?.close(Unmeasured::LeftOut, &mut warnings);
    ensure!(!rows.is_empty(), no_results(paths, &warnings));
    Ok(Rows { rows, warnings })
}

/// [`read_rows`], for which a run that has no result yet is no error.
pub fn read_runs(paths: &[PathBuf]) -> Result<Runs> {
    let mut warnings = Vec::new();
    let mut ledger = ledger(paths, &mut warnings)?;
    let mut blank = std::mem::take(&mut ledger.begun);
    let rows = ledger.close(Unmeasured::Kept, &mut warnings);
    ensure!(!rows.is_empty() || !blank.is_empty(), no_results(paths, &warnings));
    for row in &rows {
        blank.remove(&row.cell.key.run);
    }
    Ok(Runs { rows, blank: blank.into_iter().collect(), warnings })
}

fn ledger(paths: &[PathBuf], warnings: &mut Vec<String>) -> Result<Ledger> {
    let mut ledger = Ledger::default();
    let mut seen = HashSet::new();
    for path in paths {
        for file in files(path, warnings)? {
            // A pipe has no canonical path.
            if !seen.insert(fs::canonicalize(&file).unwrap_or_else(|_| file.clone())) {
                continue;
            }
            read_file(&file, &mut ledger, warnings)?;
        }
    }
    Ok(ledger)
}

fn no_results(paths: &[PathBuf], warnings: &[String]) -> String {
    let names: Vec<String> = paths.iter().map(|path| shown(path)).collect();
    let place = if names.is_empty() { "any file".into() } else { names.join(", ") };
    let cause = warnings.first().map(|warning| format!(" ({warning})")).unwrap_or_default();
    format!("no results in {place}{cause}: name a .jsonl file written by `pocketbench run`")
}

fn read_file(path: &Path, ledger: &mut Ledger, warnings: &mut Vec<String>) -> Result<()> {
    let name = shown(path);
    let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
    let tears = lines::parse(BufReader::with_capacity(BUFFER_BYTES, file), |line, entry| {
        plausible::check(&entry).map_err(|cause| lines::bad_line(line, &cause))?;
        let clash = ledger.add(entry);
        warnings.extend(clash.map(|clash| format!("{name}: line {line}: {}", visible(&clash))));
        Ok(())
    });
    for line in tears.context(name.clone())?.lines {
        warnings
            .push(format!("{name}: line {line}: left out, as its run stopped while writing it"));
    }
    Ok(())
}

fn files(path: &Path, warnings: &mut Vec<String>) -> Result<Vec<PathBuf>> {
    if let Ok(false) = path.try_exists() {
        bail!("{} does not exist: name a results file, or a folder of them", shown(path));
    }
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = Vec::new();
    for entry in WalkDir::new(path).sort_by_file_name() {
        let file = match entry {
            Ok(entry) => entry.into_path(),
            Err(error) => bail!("cannot list {}: {}", shown(path), visible(&error.to_string())),
        };
        // macOS leaves a binary `._NAME` beside each file that it copies to another file system.
        let sidecar =
            file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"._"));
        let jsonl = file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("jsonl"));
        if !jsonl || sidecar || file.is_dir() {
            continue;
        }
        // Opening a pipe would wait for ever. One that is named itself is meant to be read.
        if fs::metadata(&file).is_ok_and(|metadata| !metadata.is_file()) {
            warnings.push(format!("{}: left out, as it is not a regular file", shown(&file)));
        } else {
            files.push(file);
        }
    }
    Ok(files)
}

fn shown(path: &Path) -> String {
    visible(&path.to_string_lossy())
}
