//! Records from any number of files, sorted into their runs and cells.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;

use crate::cell_log::Replaced;
use crate::{CellKey, CellLog, Record, Run};

#[derive(Debug, Default)]
pub struct Log {
    /// By their ids, in the order that they were met.
    pub runs: IndexMap<String, RunLog>,
}

#[derive(Debug, Default)]
pub struct RunLog {
    /// An import has none.
    pub run: Option<Run>,
    /// By their numbers.
    pub cells: BTreeMap<u32, CellLog>,
    /// The numbers of unfinished cells that were measured afresh under others.
    pub superseded: BTreeSet<u32>,
    /// Rounds and samples that no record of their cell has come before, as in files that were split.
    pub(crate) strays: BTreeMap<u32, Vec<Record>>,
}

impl Log {
    pub fn apply(&mut self, record: Record) -> Replaced {
        if let Record::Run(run) = &record {
            self.runs.entry(run.run.clone()).or_default().run = Some(run.clone());
        }
        let CellKey { run, cell: number } = record.key()?.clone();
        let run = self.runs.entry(run).or_default();
        let described = match &record {
            Record::Cell(cell) => Some(&**cell),
            Record::Summary(summary) => Some(&summary.cell),
            _ => None,
        };
        let mut replaced = None;
        if let Some(cell) = described {
            run.superseded.extend(cell.supersedes);
            let log = run.cells.entry(number).or_insert_with(|| CellLog::new(cell.clone()));
            for stray in run.strays.remove(&number).unwrap_or_default() {
                replaced = replaced.or(log.apply(stray));
            }
        }
        match run.cells.get_mut(&number) {
            Some(log) => replaced.or(log.apply(record)),
            None => {
                run.strays.entry(number).or_default().push(record);
                None
            }
        }
    }

    /// Each run, without the cells that were superseded.
    pub fn into_runs(self) -> impl DoubleEndedIterator<Item = (String, RunLog)> {
        self.runs.into_iter().map(|(id, mut run)| {
            run.cells
                .retain(|number, log| log.summary.is_some() || !run.superseded.contains(number));
            run.strays.retain(|number, _| !run.superseded.contains(number));
            (id, run)
        })
    }
}
