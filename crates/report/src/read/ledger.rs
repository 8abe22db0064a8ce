//! Records from any number of files, merged by run and cell.

use std::collections::{BTreeMap, HashMap};

use pocketbench_protocol::{Cell, CellEntry, CellKey, Entry, Round, Row, SampleEntry};

use super::backfill;
use crate::summarize_row;
use crate::visible::visible;

#[derive(Default)]
pub(super) struct Ledger {
    /// Each run's place in the order that runs were met.
    runs: HashMap<String, usize>,
    cells: BTreeMap<(usize, u32), State>,
}

#[derive(Default)]
struct State {
    row: Option<Box<Row>>,
    /// Dropped at the cell's summary, which stands alone.
    raw: Option<Raw>,
}

struct Raw {
    key: CellKey,
    cell: Option<Box<CellEntry>>,
    rounds: BTreeMap<u32, Round>,
    samples: BTreeMap<u32, Vec<SampleEntry>>,
}

impl Ledger {
    pub(super) fn add(&mut self, entry: Entry) {
        let key = match &entry {
            Entry::Cell(cell) => &cell.key,
            Entry::Round(round) => &round.key,
            Entry::Sample(sample) => &sample.key,
            Entry::Summary(summary) => &summary.cell.key,
            _ => return,
        };
        let next = self.runs.len();
        let run = *self.runs.entry(key.run.clone()).or_insert(next);
        let state = self.cells.entry((run, key.cell)).or_default();
        if let Entry::Summary(row) = entry {
            return state.summarise(row);
        }
        if state.row.as_deref().is_some_and(|row| !backfill::is_needed(row)) {
            return;
        }
        let raw = state.raw.get_or_insert_with(|| Raw::new(key));
        match entry {
            Entry::Cell(cell) => raw.cell = Some(cell),
            Entry::Round(round) => raw.start(round),
            Entry::Sample(sample) => raw.samples.entry(sample.round).or_default().push(*sample),
            _ => {}
        }
    }

    pub(super) fn close(self, warnings: &mut Vec<String>) -> Vec<Row> {
        let summaries = self.cells.into_values().filter_map(|State { row, raw }| match row {
            Some(row) => Some(*row),
            None => raw?.salvage().map_err(|why| warnings.push(visible(&why))).ok(),
        });
        summaries.collect()
    }
}

impl State {
    fn summarise(&mut self, mut row: Box<Row>) {
        if let Some(raw) = self.raw.take().filter(|_| backfill::is_needed(&row)) {
            let cell = CellEntry { core: row.cell.clone(), details: row.details.cell.clone() };
            let derived = raw.summarise(&cell);
            backfill::fill(&mut row, derived);
        }
        // A copy of a summary must not undo what the first gained from its samples.
        if let Some(earlier) = self.row.take().filter(|_| backfill::is_needed(&row)) {
            backfill::fill(&mut row, *earlier);
        }
        self.row = Some(row);
    }
}

impl Raw {
    fn new(key: &CellKey) -> Self {
        Self { key: key.clone(), cell: None, rounds: BTreeMap::new(), samples: BTreeMap::new() }
    }

    fn start(&mut self, round: Round) {
        // A round is one process: when it is run again, the first try's samples are no part of it.
        if self.rounds.get(&round.round).is_some_and(|earlier| *earlier != round) {
            self.samples.remove(&round.round);
        }
        self.rounds.insert(round.round, round);
    }

    fn summarise(self, cell: &CellEntry) -> Row {
        let rounds: Vec<Round> = self.rounds.into_values().collect();
        let samples: Vec<SampleEntry> = self.samples.into_values().flatten().collect();
        summarize_row(cell, &rounds, &samples, None)
    }

    fn salvage(mut self) -> Result<Row, String> {
        let name = format!("cell {} of run {}", self.key.cell, self.key.run);
        let cell = self
            .cell
            .take()
            .ok_or_else(|| format!("{name}: left out, as it has no cell record"))?;
        let summary = self.summarise(&cell);
        if summary.rounds == 0 {
            let Cell { engine, model, quant, .. } = cell.core;
            return Err(format!(
                "{name} ({engine}, {model}:{quant}): left out, as no round finished"
            ));
        }
        Ok(summary)
    }
}
