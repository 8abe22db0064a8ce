//! Runs a plan, on all its devices at once. On each: every cell's answer check, then a round of each
//! cell in turn.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use pocketbench_protocol::{CellDetails, Entry, Failure, Row};

use super::plan::{PlannedCell, Work};
use super::progress::Progress;
use super::rounds::MOST_ROUNDS;
use super::run_off::RunOff;
use super::steps::Steps;
use super::tally::Tally;
use super::{Plan, ResultsFile, Scrubber, order, precision};
use crate::interrupt;
use crate::station::Station;

pub(crate) struct Measured {
    /// In the plan's order. An unfinished cell has no stored summary, and is here only if it
    /// finished a round.
    pub(crate) rows: Vec<Row>,
    pub(crate) finished: bool,
    /// What stopped a device: it never came back, or its results could not be stored.
    pub(crate) errors: Vec<anyhow::Error>,
}

struct Scheduler<'a, 'd> {
    steps: Steps<'a, 'd>,
    seed: u32,
    started: Instant,
    budget: Duration,
}

/// `stations` are those that the plan was made for. No round is added for precision that would
/// end after `budget`.
pub(crate) fn measure(
    mut plan: Plan,
    stations: &mut [Station],
    file: &ResultsFile,
    scrubber: &Scrubber,
    budget: Duration,
) -> Measured {
    interrupt::defer();
    let present = plan.cells.iter().take(stations.len()).flatten();
    let progress = &Progress::new(present.map(|cell| &cell.tally));
    let (seed, started) = (plan.run.seed, Instant::now());
    let errors = thread::scope(|scope| {
        let threads: Vec<_> = (stations.iter_mut().zip(&mut plan.cells))
            .map(|(station, cells)| {
                let steps = Steps { station, file, scrubber, progress };
                scope.spawn(move || Scheduler { steps, seed, started, budget }.run(cells))
            })
            .collect();
        let ends = threads.into_iter().map(|thread| thread.join());
        ends.filter_map(|end| {
            end.unwrap_or_else(|_| Err(anyhow!("a device's thread panicked"))).err()
        })
        .collect()
    });

    let tallies: Vec<_> = plan.cells.into_iter().flatten().map(|cell| cell.tally).collect();
    let finished = tallies.iter().all(|tally| tally.row.is_some());
    Measured { rows: tallies.into_iter().filter_map(Tally::into_row).collect(), finished, errors }
}

impl<'a, 'd> Scheduler<'a, 'd> {
    fn run(mut self, cells: &mut [PlannedCell]) -> Result<()> {
        cells
            .iter()
            .flat_map(|cell| cell.tally.idle_states())
            .for_each(|it| self.steps.station.recall(it));
        // A resumed run may have added rounds already.
        let begun = open(cells, may_get_more).filter_map(|it| it.last_round()).max();
        self.plan_up_to(open(cells, may_get_more), begun.unwrap_or(0).min(MOST_ROUNDS))?;
        // All the checks go first, so that no cell's first round follows its own check's heat.
        for cell in cells.iter_mut() {
            self.turn(cell, Steps::check)?;
        }

        let mut run_off = RunOff::default();
        let repeats = self.steps.station.patience.throttle_repeats;
        for (round, order) in (1..=MOST_ROUNDS).zip(order::rounds(cells.len(), self.seed)) {
            if interrupt::requested() || cells.iter().all(|cell| cell.tally.row.is_some()) {
                break;
            }
            let started = Instant::now();
            for index in order {
                // A resumed run has done its first turns already.
                if cells[index].tally.next_round(repeats) == Some(round) {
                    let began = Instant::now();
                    self.turn(&mut cells[index], |steps, tally, work| {
                        steps.round(tally, work, round)
                    })?;
                    run_off.count(cells[index].tally.cell.key.cell, began.elapsed());
                }
            }
            self.seek_precision(cells, round, started.elapsed())?;
            self.settle(cells, round, &mut run_off)?;
        }
        Ok(())
    }

    /// After a round that `took` so long. The cells go on together or stop together, so that each of
    /// their rounds has a partner in every other cell.
    fn seek_precision(
        &mut self,
        cells: &mut [PlannedCell],
        round: u32,
        took: Duration,
    ) -> Result<()> {
        let planned = open(cells, seeks_precision).map(|tally| tally.cell.planned_rounds).max();
        if planned < Some(round) || interrupt::requested() {
            return Ok(());
        }
        // A suite's parts may start with different rounds.
        if planned > Some(round) {
            return self.plan_up_to(open(cells, seeks_precision), round + 1);
        }
        let is_rough = |it: &mut Tally| {
            it.cell.details.precision.is_some_and(|aim| !precision::is_reached(it, aim))
        };
        if open(cells, seeks_precision).any(is_rough) {
            if round < MOST_ROUNDS && self.started.elapsed().saturating_add(took) <= self.budget {
                return self.plan_up_to(open(cells, seeks_precision), round + 1);
            }
            self.steps.progress.warn(format_args!(
                "stopping after {round} rounds, as another would overrun the time for --precision: \
                 for a tighter interval, start a new run with a larger --budget or a quieter device"
            ));
        }
        open(cells, seeks_precision).try_for_each(|tally| self.conclude(tally, None))
    }

    /// After a round of a run whose rounds were not given: ends each cell, or gives it another.
    fn settle(&self, cells: &mut [PlannedCell], round: u32, run_off: &mut RunOff) -> Result<()> {
        let planned = open(cells, in_run_off).map(|tally| tally.cell.planned_rounds).max();
        if planned != Some(round) || interrupt::requested() {
            return Ok(());
        }
        let rows: Vec<_> = open(cells, in_run_off).map(|tally| tally.summarize(None)).collect();
        let going_on = if round < MOST_ROUNDS { run_off.next(round, &rows) } else { Vec::new() };
        let (rivals, rest): (Vec<_>, Vec<_>) =
            open(cells, in_run_off).partition(|tally| going_on.contains(&tally.cell.key.cell));
        rest.into_iter().try_for_each(|tally| self.conclude(tally, None))?;
        if !rivals.is_empty() {
            let count = rivals.len();
            self.steps
                .progress
                .note(format_args!("{count} routes are too close to call, and get another round"));
        }
        self.plan_up_to(rivals.into_iter(), round + 1)
    }

    fn plan_up_to<'c>(
        &self,
        tallies: impl Iterator<Item = &'c mut Tally>,
        rounds: u32,
    ) -> Result<()> {
        for Tally { cell, .. } in tallies.filter(|it| it.cell.planned_rounds < rounds) {
            (cell.planned_rounds..rounds).for_each(|_| self.steps.progress.extend(cell));
            cell.core.planned_rounds = rounds;
            // The latest record of a cell counts, so a report of an unfinished run stays true.
            self.steps.file.append(&Entry::Cell(Box::new(cell.clone())))?;
        }
        Ok(())
    }

    /// Lets an open cell take a step, and stores its summary if that was its last or it failed.
    fn turn(
        &mut self,
        PlannedCell { tally, work }: &mut PlannedCell,
        step: impl Fn(&mut Steps<'a, 'd>, &mut Tally, &Work) -> Result<()>,
    ) -> Result<()> {
        if tally.row.is_some() || interrupt::requested() {
            return Ok(());
        }
        let outcome = match work {
            Ok(work) => self.steps.persist(tally, |steps, tally| step(steps, tally, work))?,
            Err(failure) => Err(failure.clone()),
        };
        let repeats = self.steps.station.patience.throttle_repeats;
        let may_go_on = tally.next_round(repeats).is_some() || may_get_more(&tally.cell.details);
        match outcome {
            Ok(()) if may_go_on => Ok(()),
            Ok(()) => self.conclude(tally, None),
            Err(_) if interrupt::requested() => Ok(()),
            Err(failure) => {
                // The user sees the whole message; only the stored one is scrubbed.
                self.steps.progress.abandon(&tally.cell, &failure);
                let message = self.steps.scrubber.clean(&failure.message);
                self.conclude(tally, Some(&Failure { message, ..failure }))
            }
        }
    }

    fn conclude(&self, tally: &mut Tally, failure: Option<&Failure>) -> Result<()> {
        let row = tally.summarize(failure);
        self.steps.file.append(&Entry::Summary(Box::new(row.clone())))?;
        tally.row = Some(row);
        Ok(())
    }
}

/// The cells of a kind that have no summary yet.
fn open<'c>(
    cells: &'c mut [PlannedCell],
    kind: fn(&CellDetails) -> bool,
) -> impl Iterator<Item = &'c mut Tally> {
    let tallies = cells.iter_mut().map(|cell| &mut cell.tally);
    tallies.filter(move |tally| tally.row.is_none() && kind(&tally.cell.details))
}

fn seeks_precision(cell: &CellDetails) -> bool {
    cell.precision.is_some()
}

fn in_run_off(cell: &CellDetails) -> bool {
    cell.run_off
}

fn may_get_more(cell: &CellDetails) -> bool {
    seeks_precision(cell) || in_run_off(cell)
}
