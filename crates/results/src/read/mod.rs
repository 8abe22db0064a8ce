//! From files and folders to one summary for each cell.

pub(crate) mod lines;
mod plausible;

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use walkdir::WalkDir;

use crate::{CellKey, CellLog, Log, Record, Summary, backfill, visible};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Results {
    /// One for each cell: runs in the order that they were met, and cells in their run's order.
    pub rows: Vec<Summary>,
    /// The runs that stopped before they had recorded a cell.
    pub blank: Vec<String>,
    /// What was left out or replaced, a line each.
    pub warnings: Vec<String>,
}

/// Reads `paths` in the order given, and every `*.jsonl` under a folder in the order of their names.
pub fn read(paths: &[PathBuf]) -> Result<Results> {
    let results = Reader::of(paths)?.close(false);
    ensure!(!results.rows.is_empty(), no_results(paths, &results.warnings));
    Ok(results)
}

/// [`read`], with the cells that finished no round: a gate must see what a run left undone.
pub fn read_unfinished(paths: &[PathBuf]) -> Result<Results> {
    let results = Reader::of(paths)?.close(true);
    ensure!(
        !results.rows.is_empty() || !results.blank.is_empty(),
        no_results(paths, &results.warnings)
    );
    Ok(results)
}

#[derive(Default)]
struct Reader {
    log: Log,
    warnings: Vec<String>,
    /// One warning is enough for a cell, however many of its records clash.
    warned: HashSet<CellKey>,
}

impl Reader {
    fn of(paths: &[PathBuf]) -> Result<Self> {
        let (mut reader, mut seen) = (Self::default(), HashSet::new());
        for path in paths {
            for file in files(path, &mut reader.warnings)? {
                // A pipe has no canonical path.
                if seen.insert(fs::canonicalize(&file).unwrap_or_else(|_| file.clone())) {
                    reader.read_file(&file)?;
                }
            }
        }
        Ok(reader)
    }

    fn read_file(&mut self, path: &Path) -> Result<()> {
        let name = shown(path);
        let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
        let tears = lines::parse(file, |line, record| {
            plausible::check(&record).map_err(|cause| lines::bad_line(line, &cause))?;
            let Some(key) = record.key().cloned() else {
                self.log.apply(record);
                return Ok(());
            };
            if !matches!(record, Record::Summary(_)) && self.concluded(&key).is_some() {
                return Ok(());
            }
            let replaced = self.log.apply(record);
            if let Some(kind) = replaced.filter(|_| self.warned.insert(key.clone())) {
                self.warnings.push(format!(
                    "{name}: line {line}: cell {} of run {} has this {kind} twice, with different \
                     contents: the later counts",
                    key.cell,
                    visible(&key.run)
                ));
            }
            // Samples are most of a file.
            if let Some(log) = self.concluded(&key) {
                log.samples.clear();
            }
            Ok(())
        });
        for line in tears.context(name.clone())?.lines {
            self.warnings.push(format!(
                "{name}: line {line}: left out, as its run stopped while writing it"
            ));
        }
        Ok(())
    }

    /// The cell's log, if it has a whole summary. That stands alone.
    fn concluded(&mut self, key: &CellKey) -> Option<&mut CellLog> {
        let log = self.log.runs.get_mut(&key.run)?.cells.get_mut(&key.cell)?;
        (!backfill::is_needed(log.summary.as_ref()?)).then_some(log)
    }

    fn close(self, keeps_unmeasured: bool) -> Results {
        let mut results = Results { warnings: self.warnings, ..Results::default() };
        for (id, run) in self.log.into_runs() {
            let name = |number: &u32| visible(&format!("cell {number} of run {id}"));
            let strays = run
                .strays
                .keys()
                .map(|number| format!("{}: left out, as it has no cell record", name(number)));
            results.warnings.extend(strays);
            results.blank.extend((run.run.is_some() && run.cells.is_empty()).then(|| id.clone()));
            for (number, log) in run.cells {
                let is_stored = log.summary.is_some();
                match row(log) {
                    row if is_stored || row.rounds > 0 || keeps_unmeasured => {
                        results.rows.push(row)
                    }
                    Summary { cell, .. } => results.warnings.push(format!(
                        "{} ({}, {}): left out, as no round finished",
                        name(&number),
                        cell.engine,
                        visible(&cell.model_name())
                    )),
                }
            }
        }
        results
    }
}

fn row(mut log: CellLog) -> Summary {
    let Some(mut stored) = log.summary.take() else { return log.summarize(.., None) };
    if backfill::is_needed(&stored) {
        log.cell = stored.cell.clone();
        backfill::fill(&mut stored, log.summarize(.., None));
    }
    *stored
}

fn no_results(paths: &[PathBuf], warnings: &[String]) -> String {
    let names: Vec<String> = paths.iter().map(|path| shown(path)).collect();
    let place = if names.is_empty() { "any file".into() } else { names.join(", ") };
    let cause = warnings.first().map(|warning| format!(" ({warning})")).unwrap_or_default();
    format!("no results in {place}{cause}: name a .jsonl file written by `pocketbench run`")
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
