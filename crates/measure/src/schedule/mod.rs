//! `run`'s order, on all its devices at once. On each: every cell's answer check, then a round of each
//! cell in turn.

mod order;
mod precision;
mod run_off;

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use itertools::Itertools;
use log::{info, warn};
use pocketbench_results::{Cell, CellLog, ResultsFile, Summary};
use run_off::RunOff;

use crate::rounds::MOST_ROUNDS;
use crate::{ManagedDevice, Measurement, Plan, Progress, ReadyCell, Scrubber, Step, interrupt};

pub struct RunEnd {
    /// In the plan's order. An unfinished cell has no stored summary, and is here only if it
    /// finished a round.
    pub rows: Vec<Summary>,
    pub finished: bool,
    /// What stopped a device: it never came back, or its results could not be stored.
    pub errors: Vec<anyhow::Error>,
}

struct Schedule<'a, 'd> {
    measurement: Measurement<'a, 'd>,
    started: Instant,
    budget: Duration,
    run_off: RunOff,
}

/// `devices` are those that the plan was made for. No round is added for precision that would end
/// after `budget`.
pub fn measure(
    mut plan: Plan,
    devices: &mut [ManagedDevice],
    file: &ResultsFile,
    scrubber: &Scrubber,
    progress: &dyn Progress,
    budget: Duration,
) -> RunEnd {
    interrupt::defer();
    plan.cells
        .iter()
        .take(devices.len())
        .flatten()
        .for_each(|cell| progress.recorded(&cell.log, false));
    let (seed, started) = (plan.run.seed, Instant::now());
    let errors: Vec<_> = thread::scope(|scope| {
        let threads = devices.iter_mut().zip(&mut plan.cells).map(|(device, cells)| {
            let measurement = Measurement { device, file, scrubber, progress };
            scope.spawn(move || {
                Schedule { measurement, started, budget, run_off: RunOff::default() }
                    .run(cells, seed)
            })
        });
        let ends = threads.collect_vec().into_iter().map(|thread| thread.join());
        ends.filter_map(|end| {
            end.unwrap_or_else(|_| Err(anyhow!("a device's thread panicked"))).err()
        })
        .collect()
    });
    let finished = plan.lost.is_empty() && !plan.cells.iter().flatten().any(ReadyCell::is_open);
    let rows = plan.cells.into_iter().flatten().filter_map(|cell| cell.log.into_summary());
    RunEnd { rows: rows.collect(), finished, errors: plan.lost.into_iter().chain(errors).collect() }
}

impl Schedule<'_, '_> {
    fn run(mut self, cells: &mut [ReadyCell], seed: u32) -> Result<()> {
        cells.iter().for_each(|cell| self.measurement.device.recall(&cell.log));
        // All the checks go first, so that no cell's first round follows its own check's heat.
        for cell in cells.iter_mut().filter(|cell| cell.is_open() && !interrupt::requested()) {
            let step = self.measurement.check(cell, None)?;
            self.conclude_if_last(cell, step)?;
        }
        for (round, order) in (1..=MOST_ROUNDS).zip(order::rounds(cells.len(), seed)) {
            if interrupt::requested() || !cells.iter().any(ReadyCell::is_open) {
                break;
            }
            let started = Instant::now();
            for index in order {
                let (cell, began) = (&mut cells[index], Instant::now());
                // A resumed run has done its first turns already.
                if cell.is_open() && self.next_round(cell) == Some(round) && !interrupt::requested()
                {
                    let step = self.measurement.round(cell, round, None)?;
                    self.conclude_if_last(cell, step)?;
                    self.run_off.count(cell.log.cell.key.cell, began.elapsed());
                }
            }
            let took = started.elapsed();
            self.extend(
                cells,
                round,
                |cell| cell.precision.is_some(),
                |this, logs| this.seek_precision(logs, round, took),
            )?;
            self.extend(cells, round, |cell| cell.run_off, |this, logs| this.settle(logs, round))?;
        }
        Ok(())
    }

    fn next_round(&self, cell: &ReadyCell) -> Option<u32> {
        cell.log.next_round(self.measurement.device.waits.throttle_repeats)
    }

    fn conclude_if_last(&self, ready: &mut ReadyCell, step: Step) -> Result<()> {
        let cell = &ready.log.cell;
        let may_go_on =
            cell.precision.is_some() || cell.run_off || self.next_round(ready).is_some();
        if matches!(step, Step::Done) && !may_go_on {
            self.measurement.conclude(ready)
        } else {
            Ok(())
        }
    }

    /// After a round: once the open cells of a `kind` have had all that was planned, gives another to
    /// those whose numbers `choose` gives, and ends the rest.
    fn extend(
        &mut self,
        cells: &mut [ReadyCell],
        round: u32,
        kind: fn(&Cell) -> bool,
        choose: impl FnOnce(&mut Self, &[&CellLog]) -> Vec<u32>,
    ) -> Result<()> {
        let open =
            cells.iter_mut().filter(|cell| cell.is_open() && kind(&cell.log.cell)).collect_vec();
        let planned = open.iter().map(|cell| cell.log.cell.planned_rounds).max();
        if planned < Some(round) || interrupt::requested() {
            return Ok(());
        }
        // A suite's parts may start with different rounds, and a resumed run may have added some.
        let chosen = (planned == Some(round))
            .then(|| choose(self, &open.iter().map(|cell| &cell.log).collect_vec()));
        let goes_on = |cell: &&mut ReadyCell| {
            round < MOST_ROUNDS
                && chosen.as_ref().is_none_or(|chosen| chosen.contains(&cell.log.cell.key.cell))
        };
        let (more, done): (Vec<_>, Vec<_>) = open.into_iter().partition(goes_on);
        done.into_iter().try_for_each(|cell| self.measurement.conclude(cell))?;
        more.into_iter().try_for_each(|cell| self.measurement.plan_rounds(cell, round + 1))
    }

    /// After a round that `took` so long. The cells go on together or stop together, so that each of
    /// their rounds has a partner in every other cell.
    fn seek_precision(&self, logs: &[&CellLog], round: u32, took: Duration) -> Vec<u32> {
        if logs.iter().all(|log| precision::is_reached(log)) {
            return Vec::new();
        }
        if round < MOST_ROUNDS && self.started.elapsed().saturating_add(took) <= self.budget {
            return logs.iter().map(|log| log.cell.key.cell).collect();
        }
        warn!(
            "stopping after {round} rounds, as another would overrun the time for --precision: for a \
             tighter interval, start a new run with a larger --budget or a quieter device"
        );
        Vec::new()
    }

    fn settle(&mut self, logs: &[&CellLog], round: u32) -> Vec<u32> {
        let is_news = !self.run_off.has_begun();
        let rivals =
            self.run_off.next(round, &logs.iter().map(|log| log.summarize(.., None)).collect_vec());
        if is_news && !rivals.is_empty() {
            info!("{} routes are too close to call, and get more rounds", rivals.len());
        }
        rivals
    }
}
