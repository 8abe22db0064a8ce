//! One cell's records, folded into its state. Runs, `--resume`, `tune` and reports all go by this.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use crate::facet::SAME_CELL;
use crate::{Cell, Record, Round, Sample, Summary, backfill};

/// The kind of an earlier record that one with the same key and other contents has replaced.
pub(crate) type Replaced = Option<&'static str>;

/// One round's samples by case, each in the order of its tries.
pub(crate) type Tries = BTreeMap<String, Vec<Sample>>;

#[derive(Clone, Debug)]
pub struct CellLog {
    /// It has a `check` once it is stored.
    pub cell: Cell,
    /// The rounds that it was first planned with.
    pub first_planned_rounds: u32,
    /// The latest that was stored.
    pub summary: Option<Box<Summary>>,
    pub(crate) rounds: BTreeMap<u32, Round>,
    pub(crate) samples: BTreeMap<u32, Tries>,
    /// The rounds and cases whose latest try is to stand, though it was spoilt.
    kept: BTreeSet<(u32, usize)>,
}

impl CellLog {
    pub fn new(cell: Cell) -> Self {
        Self {
            first_planned_rounds: cell.planned_rounds,
            cell,
            summary: None,
            rounds: BTreeMap::new(),
            samples: BTreeMap::new(),
            kept: BTreeSet::new(),
        }
    }

    /// Takes in a record of this cell. A copy of an earlier one changes nothing.
    pub fn apply(&mut self, record: Record) -> Replaced {
        match record {
            Record::Run(_) => None,
            Record::Cell(cell) => self.describe(*cell).then_some("cell record"),
            Record::Round(round) => self.begin(round).then_some("round"),
            Record::Sample(sample) => self.add(*sample).then_some("sample"),
            Record::Summary(summary) => self.conclude(summary).then_some("summary"),
        }
    }

    /// A run writes a cell again as it learns more of it, but never changes what is measured.
    fn describe(&mut self, cell: Cell) -> bool {
        let differs = !self.cell.is_like(&cell, SAME_CELL);
        // Plans only grow, so a smaller one is from an early copy of the file.
        self.first_planned_rounds = self.first_planned_rounds.min(cell.planned_rounds);
        if differs || cell.planned_rounds >= self.cell.planned_rounds {
            self.cell = cell;
        }
        differs
    }

    fn begin(&mut self, round: Round) -> bool {
        let differs = self.rounds.get(&round.round).is_some_and(|earlier| *earlier != round);
        // A round is one process: when it is run again, the first try's samples are no part of it.
        if differs {
            self.samples.remove(&round.round);
        }
        self.rounds.insert(round.round, round);
        differs
    }

    fn add(&mut self, sample: Sample) -> bool {
        let round = self.samples.entry(sample.round).or_default();
        let tries = round.entry(sample.case.clone()).or_insert_with(|| Vec::with_capacity(1));
        match tries.binary_search_by_key(&sample.repeat, |other| other.repeat) {
            Ok(place) => std::mem::replace(&mut tries[place], sample) != tries[place],
            Err(place) => {
                tries.insert(place, sample);
                false
            }
        }
    }

    /// `tune` summarises a cell again after further rounds, and if it then fails. So the last to be
    /// read is not the newest when it comes from an early copy of the file.
    fn conclude(&mut self, mut summary: Box<Summary>) -> bool {
        let progress = |summary: &Summary| (summary.rounds, !summary.is_ok());
        let recency = self.summary.as_deref().map(|earlier| {
            match earlier.cell.is_like(&summary.cell, SAME_CELL) {
                true => progress(&summary).cmp(&progress(earlier)),
                false => Ordering::Equal,
            }
        });
        if recency == Some(Ordering::Less) {
            return false;
        }
        let earlier = self.summary.take();
        let differs = recency == Some(Ordering::Equal)
            && earlier.as_ref().is_some_and(|earlier| backfill::contradict(earlier, &summary));
        // A copy of a summary must not undo what the first gained from its samples.
        if let Some(earlier) = earlier.filter(|_| backfill::is_needed(&summary)) {
            backfill::fill(&mut summary, *earlier);
        }
        self.summary = Some(summary);
        differs
    }

    /// Every try, round by round.
    pub fn samples(&self) -> impl Iterator<Item = &Sample> {
        self.samples.values().flat_map(BTreeMap::values).flatten()
    }

    pub fn has_record_of(&self, round: u32) -> bool {
        self.rounds.contains_key(&round)
    }

    /// The latest that has begun. A tool's or a server's has only its samples to show it.
    pub fn last_round(&self) -> Option<u32> {
        self.rounds.keys().next_back().max(self.samples.keys().next_back()).copied()
    }

    /// The place in the workload of the round's next case, and how many samples of it came before.
    pub fn next_case(&self, round: u32, most_repeats: u32) -> Option<(usize, u32)> {
        (0..self.cell.workload.len()).find_map(|index| match self.tries(round, index).last() {
            None => Some((index, 0)),
            Some(_) if self.kept.contains(&(round, index)) => None,
            Some(last) => (last.spoilage().is_some() && last.repeat < most_repeats)
                .then(|| (index, last.repeat + 1)),
        })
    }

    /// Of the case at this place in the workload, in their order.
    pub fn tries(&self, round: u32, index: usize) -> &[Sample] {
        let find = || self.samples.get(&round)?.get(&self.cell.workload.get(index)?.name);
        find().map_or(&[], Vec::as_slice)
    }

    /// No repeat of this case could be better now. That isn't stored, as a resumed run may do better.
    pub fn keep(&mut self, round: u32, index: usize) {
        self.kept.insert((round, index));
    }

    /// The first planned round that isn't finished. Rounds are done in order, so none before the last is.
    pub fn next_round(&self, most_repeats: u32) -> Option<u32> {
        let last = self.samples.keys().next_back().map_or(1, |round| *round);
        (last..=self.cell.planned_rounds)
            .find(|&round| self.next_case(round, most_repeats).is_some())
    }
}
