//! What a cell has produced so far, and so what it has left to do.

use std::collections::HashMap;

use pocketbench_protocol::{CellEntry, Conditions, Failure, Restart, Round, Row, SampleEntry};
use pocketbench_report::summarize_row;

pub(super) struct Tally {
    /// It has a `check` once it is stored.
    pub(super) cell: CellEntry,
    pub(super) rounds: Vec<Round>,
    pub(super) samples: Vec<SampleEntry>,
    /// Stored, and so final.
    pub(super) row: Option<Row>,
    /// Why the next sample comes from another process than was planned.
    pub(super) restart: Option<Restart>,
}

impl Tally {
    pub(super) fn new(cell: CellEntry) -> Self {
        Self { cell, rounds: Vec::new(), samples: Vec::new(), row: None, restart: None }
    }

    /// The place in the workload of the round's next case, and how many samples of it came before.
    pub(super) fn next_case(&self, round: u32, most_repeats: u32) -> Option<(usize, u32)> {
        let of_round = self.samples.iter().filter(|sample| sample.round == round);
        let latest: HashMap<_, _> = of_round.map(|sample| (&sample.case, sample)).collect();
        self.cell.workload.iter().enumerate().find_map(|(index, case)| {
            let Some(last) = latest.get(&case.name) else { return Some((index, 0)) };
            let throttled = last.details.conditions.as_ref().is_some_and(|it| it.throttled);
            ((throttled || last.details.disturbed.is_some()) && last.details.repeat < most_repeats)
                .then(|| (index, last.details.repeat + 1))
        })
    }

    /// The first round that isn't finished. Rounds are done in order, so none before the last is.
    pub(super) fn next_round(&self, most_repeats: u32) -> Option<u32> {
        let last = self.samples.last().map_or(1, |sample| sample.round);
        (last..=self.cell.planned_rounds)
            .find(|&round| self.next_case(round, most_repeats).is_some())
    }

    /// The latest that has begun. A tool's or a server's has only its samples to show it.
    pub(super) fn last_round(&self) -> Option<u32> {
        self.rounds.last().map(|it| it.round).max(self.samples.last().map(|it| it.round))
    }

    /// What the device had to come back to, before each sample.
    pub(super) fn idle_states(&self) -> impl Iterator<Item = &Conditions> {
        self.samples.iter().flat_map(|sample| &sample.details.conditions)
    }

    pub(super) fn summarize(&self, failure: Option<&Failure>) -> Row {
        summarize_row(&self.cell, &self.rounds, &self.samples, failure)
    }

    /// The stored row, or else one of the finished rounds, if there are any.
    pub(super) fn into_row(self) -> Option<Row> {
        let so_far = || Some(self.summarize(None)).filter(|row| row.rounds > 0);
        self.row.clone().or_else(so_far)
    }
}
