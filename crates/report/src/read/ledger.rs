//! Records from any number of files, merged by run and cell.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use pocketbench_protocol::{CellEntry, CellKey, Entry, Row, Status};

use super::backfill;
use super::raw::{Raw, Replaced, same_subject};
use crate::parallel;
use crate::visible::visible;

#[derive(Default)]
pub(super) struct Ledger {
    /// Each run's place in the order that runs were met.
    runs: HashMap<String, usize>,
    cells: BTreeMap<(usize, u32), State>,
    /// Unfinished cells that a resumed run measured afresh under other numbers.
    superseded: HashSet<(usize, u32)>,
    /// Every run that has its first record, whether or not a cell follows.
    pub begun: BTreeSet<String>,
}

/// What becomes of a cell whose run stopped before it had finished a round.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unmeasured {
    LeftOut,
    Kept,
}

#[derive(Default)]
struct State {
    row: Option<Box<Row>>,
    /// Dropped at the cell's summary, which stands alone.
    raw: Option<Raw>,
    /// One warning is enough for a cell, however many of its records clash.
    warned: bool,
}

impl Ledger {
    /// Gives a warning if the entry replaces one that says something else.
    pub(super) fn add(&mut self, entry: Entry) -> Option<String> {
        let key = match &entry {
            Entry::Cell(cell) => &cell.key,
            Entry::Round(round) => &round.key,
            Entry::Sample(sample) => &sample.key,
            Entry::Summary(summary) => &summary.cell.key,
            Entry::Run(run) => {
                self.begun.insert(run.run.clone());
                return None;
            }
            _ => return None,
        }
        .clone();
        let next = self.runs.len();
        let known = self.runs.get(&key.run).copied();
        let run = known.unwrap_or_else(|| *self.runs.entry(key.run.clone()).or_insert(next));
        let supersedes = match &entry {
            Entry::Cell(cell) => cell.details.supersedes,
            Entry::Summary(row) => row.details.cell.supersedes,
            _ => None,
        };
        self.superseded.extend(supersedes.map(|cell| (run, cell)));
        let state = self.cells.entry((run, key.cell)).or_default();
        let kind = state.add(&key, entry)?;
        (!std::mem::replace(&mut state.warned, true)).then(|| {
            format!(
                "cell {} of run {} has this {kind} twice, with different contents: the later counts",
                key.cell, key.run
            )
        })
    }

    pub(super) fn close(mut self, unmeasured: Unmeasured, warnings: &mut Vec<String>) -> Vec<Row> {
        /// Samples are dropped between one group of cells and the next, to make room for their rows.
        const GROUP: usize = 256;

        self.cells.retain(|key, state| state.row.is_some() || !self.superseded.contains(key));
        let mut rows = Vec::with_capacity(self.cells.len());
        let mut states = self.cells.into_values().peekable();
        while states.peek().is_some() {
            let group: Vec<State> = states.by_ref().take(GROUP).collect();
            let salvaged = parallel::map(&group, |State { row, raw, .. }| {
                raw.as_ref().filter(|_| row.is_none()).map(|raw| raw.salvage(unmeasured))
            });
            for (State { row, raw, .. }, salvaged) in group.into_iter().zip(salvaged) {
                match (row, salvaged) {
                    (Some(mut row), _) => {
                        fill_from_samples(&mut row, raw);
                        rows.push(*row);
                    }
                    (_, Some(Ok(row))) => rows.push(row),
                    (_, Some(Err(why))) => warnings.push(visible(&why)),
                    (None, None) => {}
                }
            }
        }
        rows
    }
}

impl State {
    fn add(&mut self, key: &CellKey, entry: Entry) -> Replaced {
        if let Entry::Summary(row) = entry {
            return self.summarise(row);
        }
        if self.row.as_deref().is_some_and(|row| !backfill::is_needed(row)) {
            return None;
        }
        let raw = self.raw.get_or_insert_with(|| Raw::new(key));
        match entry {
            Entry::Cell(cell) => raw.describe(cell),
            Entry::Round(round) => raw.start(round),
            Entry::Sample(sample) => raw.add(sample),
            _ => None,
        }
    }

    fn summarise(&mut self, mut row: Box<Row>) -> Replaced {
        let earlier = self.row.as_deref();
        let differs = match earlier.map(|earlier| (earlier, recency(&row, earlier))) {
            Some((_, Ordering::Less)) => return None,
            Some((earlier, Ordering::Equal)) => contradict(earlier, &row),
            _ => false,
        };
        fill_from_samples(&mut row, self.raw.take());
        // A copy of a summary must not undo what the first gained from its samples.
        if let Some(earlier) = self.row.take().filter(|_| backfill::is_needed(&row)) {
            backfill::fill(&mut row, *earlier);
        }
        // Every row is kept to the end, and parsing leaves these with room for half as much again.
        row.core.cases.shrink_to_fit();
        row.details.per_token.shrink_to_fit();
        row.details.by_round.iter_mut().for_each(|round| round.cases.shrink_to_fit());
        self.row = Some(row);
        differs.then_some("summary")
    }
}

/// `tune` summarises a cell again after further rounds, and if it then fails. So the last to be read
/// is not the newest when it comes from an early copy of the file.
fn recency(row: &Row, other: &Row) -> Ordering {
    let progress = |row: &Row| (row.rounds, row.status != Status::Ok);
    if same_subject(&row.cell, &other.cell) {
        progress(row).cmp(&progress(other))
    } else {
        Ordering::Equal
    }
}

/// Details that one of them only lacks are no contradiction.
fn contradict(a: &Row, b: &Row) -> bool {
    let detailed = !backfill::is_needed(a) && !backfill::is_needed(b);
    a.core != b.core || detailed && a.details != b.details
}

fn fill_from_samples(row: &mut Row, raw: Option<Raw>) {
    if let Some(raw) = raw.filter(|_| backfill::is_needed(row)) {
        let cell = CellEntry { core: row.cell.clone(), details: row.details.cell.clone() };
        backfill::fill(row, raw.summarise(&cell));
    }
}
