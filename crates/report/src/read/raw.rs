//! The records of a cell that no summary has yet made needless.

use std::collections::BTreeMap;

use pocketbench_protocol::{Cell, CellEntry, CellKey, Round, Row, SampleEntry};

use super::ledger::Unmeasured;
use crate::summarize::summarize_borrowed;

/// The kind of an earlier record that a different one with the same key has replaced.
pub(super) type Replaced = Option<&'static str>;

/// A round's samples by case and repeat. Boxed, as a map's nodes have room for many more.
type Samples = BTreeMap<(String, u32), Box<SampleEntry>>;

pub(super) struct Raw {
    key: CellKey,
    cell: Option<Box<CellEntry>>,
    rounds: BTreeMap<u32, Round>,
    samples: BTreeMap<u32, Samples>,
}

impl Raw {
    pub(super) fn new(key: &CellKey) -> Self {
        Self { key: key.clone(), cell: None, rounds: BTreeMap::new(), samples: BTreeMap::new() }
    }

    /// A run writes a cell again as it learns more of it, but never changes what is measured.
    pub(super) fn describe(&mut self, cell: Box<CellEntry>) -> Replaced {
        let differs = self.cell.as_ref().is_some_and(|earlier| !same_subject(earlier, &cell));
        // Plans only grow, so a smaller one is from an early copy of the file.
        let planned = self.cell.as_ref().map_or(0, |earlier| earlier.planned_rounds);
        if differs || cell.planned_rounds >= planned {
            self.cell = Some(cell);
        }
        differs.then_some("cell record")
    }

    pub(super) fn start(&mut self, round: Round) -> Replaced {
        let differs = self.rounds.get(&round.round).is_some_and(|earlier| *earlier != round);
        // A round is one process: when it is run again, the first try's samples are no part of it.
        if differs {
            self.samples.remove(&round.round);
        }
        self.rounds.insert(round.round, round);
        differs.then_some("round")
    }

    pub(super) fn add(&mut self, mut sample: Box<SampleEntry>) -> Replaced {
        // With no summaries every sample is kept to the end, and these are most of each.
        sample.core.trace.token_ns.shrink_to_fit();
        let round = self.samples.entry(sample.round).or_default();
        let key = (sample.case.clone(), sample.details.repeat);
        let differs = round.get(&key).is_some_and(|earlier| *earlier != sample);
        round.insert(key, sample);
        differs.then_some("sample")
    }

    pub(super) fn summarise(&self, cell: &CellEntry) -> Row {
        let rounds: Vec<Round> = self.rounds.values().cloned().collect();
        let samples = self.samples.values().flat_map(Samples::values).map(Box::as_ref);
        summarize_borrowed(cell, &rounds, &samples.collect::<Vec<_>>(), None)
    }

    pub(super) fn salvage(&self, unmeasured: Unmeasured) -> Result<Row, String> {
        let name = format!("cell {} of run {}", self.key.cell, self.key.run);
        let cell = self
            .cell
            .as_ref()
            .ok_or_else(|| format!("{name}: left out, as it has no cell record"))?;
        let summary = self.summarise(cell);
        if summary.rounds == 0 && unmeasured == Unmeasured::LeftOut {
            let Cell { engine, model, quant, .. } = &cell.core;
            return Err(format!(
                "{name} ({engine}, {model}:{quant}): left out, as no round finished"
            ));
        }
        Ok(summary)
    }
}

pub(super) fn same_subject(a: &Cell, b: &Cell) -> bool {
    (&a.device.id, &a.engine, &a.backend, &a.model, &a.quant, a.threads)
        == (&b.device.id, &b.engine, &b.backend, &b.model, &b.quant, b.threads)
}
