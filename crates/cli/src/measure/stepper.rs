//! Takes one step of one cell at a time, each within a limit, for a caller that chooses the next
//! from what the last one gave. A cell can be in several runs, with its own records in each.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use pocketbench_protocol::{CellEntry, CellKey, Entry, Failure, Restart, Row, Run, Status};
use pocketbench_report::summarize_row;

use super::plan::Work;
use super::progress::Progress;
use super::resume::differences;
use super::steps::Steps;
use super::tally::Tally;
use super::{ResultsFile, Scrubber, StoredRun, Variants};
use crate::interrupt;
use crate::station::Station;

/// Reconnecting clears a station's flag, so an overdue step's is set again this often.
const INSIST: Duration = Duration::from_millis(50);

pub(crate) enum Stepped<T> {
    Done(T),
    /// Its summary is stored.
    Failed(Failure),
    /// By its limit. What it stored is kept, and the next step goes on from there.
    Cut,
    Interrupted,
}

/// A cell by its place among the variants, and the rounds that it is now meant to have.
#[derive(Clone, Copy)]
pub(crate) struct Turn {
    pub(crate) index: usize,
    pub(crate) planned_rounds: u32,
    pub(crate) limit: Duration,
}

pub(crate) struct Stepper<'a, 'd> {
    variants: &'a Variants<'a>,
    station: &'a mut Station<'d>,
    file: &'a ResultsFile,
    scrubber: &'a Scrubber,
    progress: Progress,
    /// The run that steps belong to.
    run: String,
    /// By run, and then by place among the variants.
    tallies: BTreeMap<String, BTreeMap<usize, Tally>>,
}

impl<'a, 'd> Stepper<'a, 'd> {
    /// The `file` has the record of `run` already. `deadline` is only shown.
    pub(crate) fn new(
        variants: &'a Variants<'a>,
        station: &'a mut Station<'d>,
        (file, run): (&'a ResultsFile, &Run),
        scrubber: &'a Scrubber,
        deadline: Instant,
    ) -> Self {
        let (progress, run) = (Progress::until(deadline), run.run.clone());
        let tallies = [(run.clone(), BTreeMap::new())].into();
        Self { variants, station, file, scrubber, progress, run, tallies }
    }

    /// Goes on from a stored run, unless its cells are not these.
    pub(crate) fn take_over(&mut self, stored: StoredRun) -> Result<()> {
        let tallies = self.tallies.entry(stored.id().into()).or_default();
        for mut tally in stored.into_tallies() {
            let index = (tally.cell.key.cell as usize).wrapping_sub(1);
            let mut planned =
                self.variants.cells().nth(index).context("it had more routes")?.clone();
            let begun = tally.rounds.iter().map(|round| round.round);
            planned.core.planned_rounds = begun.fold(tally.cell.planned_rounds, u32::max);
            tally.cell.core.planned_rounds = planned.planned_rounds;
            let differences = differences(&tally.cell, &planned);
            ensure!(differences.is_empty(), "it differs in {}", differences.join(" and "));
            tally.idle_states().for_each(|it| self.station.recall(it));
            tallies.insert(index, tally);
        }
        Ok(())
    }

    /// From now on, steps belong to `run`.
    pub(crate) fn enter(&mut self, run: &Run) -> Result<()> {
        if !self.tallies.contains_key(&run.run) {
            self.file.append(&Entry::Run(run.clone()))?;
            self.tallies.insert(run.run.clone(), BTreeMap::new());
        }
        self.run = run.run.clone();
        Ok(())
    }

    pub(crate) fn note(&self, message: &str) {
        self.progress.note(message);
    }

    /// Gives the cell, with its verdict and its evidence.
    pub(crate) fn check(&mut self, turn: Turn) -> Result<Stepped<CellEntry>> {
        self.step(turn, |steps, tally, work| {
            steps.check(tally, work)?;
            Ok(tally.cell.clone())
        })
    }

    /// Finishes a round that was cut short, or else runs a new one. Gives a row of that round alone.
    pub(crate) fn round(&mut self, turn: Turn) -> Result<Stepped<Row>> {
        let (file, repeats) = (self.file, self.station.patience.throttle_repeats);
        let tally = self.tally(turn);
        let last = tally.rounds.last().map_or(0, |round| round.round);
        let unfinished = last > 0 && tally.next_case(last, repeats).is_some();
        let number = if unfinished { last } else { last.saturating_add(1) };
        tally.restart = unfinished.then_some(Restart::Resumed);
        if number > tally.cell.planned_rounds {
            // The latest record of a cell counts, so a report of an unfinished run stays true.
            tally.cell.core.planned_rounds = number;
            file.append(&Entry::Cell(Box::new(tally.cell.clone())))?;
        }
        self.step(turn, |steps, tally, work| {
            steps.check(tally, work)?;
            steps.round(tally, work, number)?;
            let samples = tally.samples.iter().filter(|sample| sample.round == number);
            Ok(summarize_row(
                &tally.cell,
                &tally.rounds,
                &samples.cloned().collect::<Vec<_>>(),
                None,
            ))
        })
    }

    /// Ends a cell, and stores why.
    pub(crate) fn fail(&mut self, turn: Turn, failure: &Failure) -> Result<Failure> {
        let cell = self.tally(turn).cell.clone();
        self.progress.warn_of(&cell, failure);
        let failure = Failure { message: self.scrubber.clean(&failure.message), ..*failure };
        let row = self.tally(turn).summarize(Some(&failure));
        self.file.append(&Entry::Summary(Box::new(row.clone())))?;
        self.tally(turn).row = Some(row);
        Ok(failure)
    }

    /// Stores the summary of each cell that has finished a round since its last one.
    pub(crate) fn summarize(&mut self) -> Result<()> {
        for tally in self.tallies.values_mut().flat_map(BTreeMap::values_mut) {
            let row = current_row(tally);
            if row.rounds > tally.row.as_ref().map_or(0, |stored| stored.rounds) {
                self.file.append(&Entry::Summary(Box::new(row.clone())))?;
                tally.row = Some(row);
            }
        }
        Ok(())
    }

    /// Those of the present run that have figures.
    pub(crate) fn rows(&self) -> Vec<Row> {
        let rows = self.tallies.get(&self.run).into_iter().flat_map(BTreeMap::values);
        rows.map(current_row).filter(|row| row.status == Status::Ok && row.rounds > 0).collect()
    }

    fn tally(&mut self, Turn { index, planned_rounds, .. }: Turn) -> &mut Tally {
        self.tallies.entry(self.run.clone()).or_default().entry(index).or_insert_with(|| {
            let mut cell = self.variants.0[index].tally.cell.clone();
            cell.core.key = CellKey { run: self.run.clone(), cell: index as u32 + 1 };
            cell.core.planned_rounds = planned_rounds;
            Tally::new(cell)
        })
    }

    fn step<T>(
        &mut self,
        turn: Turn,
        step: impl Fn(&mut Steps, &mut Tally, &Work) -> Result<T>,
    ) -> Result<Stepped<T>> {
        let work = match &self.variants.0[turn.index].work {
            Ok(work) => work,
            Err(failure) => return self.fail(turn, failure).map(Stepped::Failed),
        };
        self.tally(turn);
        let Self { station, file, scrubber, progress, tallies, run, .. } = self;
        let tally = tallies.get_mut(run).and_then(|tallies| tallies.get_mut(&turn.index));
        let tally = tally.context("a cell has no tally")?;

        let stop = station.guard(|limits| limits.interrupted.clone());
        let mut steps = Steps { station, file, scrubber, progress };
        let (outcome, overran) = within(turn.limit, &stop, || {
            steps.persist(tally, |steps, tally| step(steps, tally, work))
        });
        Ok(match outcome? {
            Ok(done) => Stepped::Done(done),
            Err(_) if interrupt::requested() => Stepped::Interrupted,
            Err(_) if overran => Stepped::Cut,
            Err(failure) => Stepped::Failed(self.fail(turn, &failure)?),
        })
    }
}

fn current_row(tally: &Tally) -> Row {
    let failed = tally.row.clone().filter(|row| row.status != Status::Ok);
    failed.unwrap_or_else(|| tally.summarize(None))
}

/// Sets `stop` for as long as `work` runs past `limit`, and says whether it did.
fn within<T>(limit: Duration, stop: &AtomicBool, work: impl FnOnce() -> T) -> (T, bool) {
    let (working, finished) = mpsc::channel::<()>();
    let (result, overran) = thread::scope(|scope| {
        let timer = scope.spawn(move || {
            let mut overran = false;
            let wait = |overran| finished.recv_timeout(if overran { INSIST } else { limit });
            while wait(overran) == Err(RecvTimeoutError::Timeout) {
                stop.store(true, Ordering::SeqCst);
                overran = true;
            }
            overran
        });
        let result = work();
        drop(working);
        (result, timer.join().unwrap_or_default())
    });
    if overran {
        interrupt::rearm(stop);
    }
    (result, overran)
}
