//! Does what the search asks for, by the wall clock, and tells it what came of that.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use log::info;
use pocketbench_measure::{Cache, Measurement, ReadyCell, Step, StoredRun, differences, interrupt};
use pocketbench_protocol::{Failure, FailureKind};
use pocketbench_results::facet::SAME_FAMILY;
use pocketbench_results::{Cell, CellKey, CellLog, Record, Restart, Run, Summary, trust};

use crate::fitness::{outcome_of, unfit};
use crate::{Fate, Finding, Journal, Next, Search, SearchEvent, Space, Stage, StepResult};

pub struct Tuner<'a, 'd> {
    pub search: Search,
    pub journal: Journal,
    /// The one that `run` would take.
    pub default: usize,
    measurement: Measurement<'a, 'd>,
    cache: &'a Cache,
    /// None is ever measured itself: a route has a cell of its own in each run that it is in.
    routes: Vec<ReadyCell>,
    /// By their run, and then by their route.
    cells: BTreeMap<String, BTreeMap<usize, ReadyCell>>,
    /// When the journal's time was last brought up to date.
    counted: Instant,
}

impl<'a, 'd> Tuner<'a, 'd> {
    /// Goes on from the journal's events and its `stored` runs, unless their routes are not these.
    pub fn new(
        measurement: Measurement<'a, 'd>,
        cache: &'a Cache,
        space: &Space,
        routes: Vec<ReadyCell>,
        mut journal: Journal,
        stored: Vec<StoredRun>,
    ) -> Result<Self> {
        journal.check_same(&routes)?;
        journal.stage = Stage::Open;
        // The file has the record of the search's run already.
        let mut cells = BTreeMap::from([(journal.run(None).run, BTreeMap::new())]);
        for run in stored {
            let own = cells.entry(run.id().into()).or_default();
            for (number, log) in run.cells {
                let index = (number as usize).wrapping_sub(1);
                let route = routes.get(index).context("it had more routes")?;
                let (options, changes) = differences(&log.cell, &route.log.cell);
                ensure!(
                    options.is_empty() && changes.is_empty(),
                    "it differs in {}",
                    [options, changes].concat().join(" and ")
                );
                measurement.device.recall(&log);
                own.insert(index, route.with(log));
            }
        }
        let default =
            routes.iter().position(|route| route.log.cell.backend.is_cpu()).unwrap_or_default();
        let mut search = Search::new(
            routes.iter().map(|route| space.candidate(&route.log.cell)).collect(),
            default,
            journal.goal,
        );
        journal.events.iter().for_each(|event| search.record(event));
        Ok(Self {
            search,
            journal,
            default,
            measurement,
            cache,
            routes,
            cells,
            counted: Instant::now(),
        })
    }

    /// Until the search stops, or Ctrl-C. The journal is saved however it ends.
    pub fn drive(&mut self) -> Result<()> {
        interrupt::defer();

        let driven = self.take_steps();
        self.journal.stage =
            Stage::of(driven.is_ok() && !interrupt::requested(), self.search.finding().settled);
        self.save().and(driven)
    }

    pub fn record(&mut self, event: SearchEvent) -> Result<()> {
        self.search.record(&event);
        self.journal.events.push(event);
        self.save()
    }

    pub fn route(&self, route: usize) -> &Cell {
        &self.routes[route].log.cell
    }

    /// The rows of the confirmation that have figures.
    pub fn confirmation(&self) -> Vec<Summary> {
        let cells = self.search.confirming().and_then(|_| self.cells.get(&self.run().run));
        let logs = cells
            .into_iter()
            .flat_map(BTreeMap::values)
            .map(|cell| &cell.log)
            .filter(|log| !has_failed(log));
        logs.map(|log| log.summarize(.., None)).filter(|row| row.rounds > 0).collect()
    }

    /// The search's, which knows only figures, with each unfair loss put in doubt.
    pub fn finding(&self) -> Finding {
        let mut finding = self.search.finding();
        let winner = finding.winner.and_then(|winner| self.latest_row(winner));
        let cause = |route| {
            trust::handicap(self.route(route)).or_else(|| {
                let cause = trust::held_back(&self.latest_row(route)?, winner.as_ref()?).next()?;
                Some(format!("most samples were {}", cause.word()))
            })
        };
        for route in self.open_routes(|route| Some(route) != finding.winner) {
            if let Some(cause) = cause(route) {
                finding.doubt_loss_of(route, cause);
            }
        }
        finding
    }

    /// Of the present run, or else of the search.
    fn latest_row(&self, route: usize) -> Option<Summary> {
        let cells = [self.run(), self.journal.run(None)]
            .into_iter()
            .filter_map(|run| self.cells.get(&run.run)?.get(&route));
        cells.map(|cell| cell.log.summarize(.., None)).find(|row| row.rounds > 0)
    }

    fn take_steps(&mut self) -> Result<()> {
        self.enter()?;
        if self.search.confirming().is_none() {
            // That takes no time.
            for route in self.open_routes(|route| self.routes[route].is_known_to_fail()) {
                self.check(route, Duration::ZERO)?;
            }
        }
        while !interrupt::requested() {
            let left =
                self.journal.budget.saturating_sub(self.journal.spent + self.counted.elapsed());
            match self.search.next(left) {
                Next::Check { route, limit } => self.check(route, limit)?,
                Next::Round { route, limit } => self.round(route, limit)?,
                Next::Confirm(lineup) => {
                    let names =
                        lineup.routes().map(|route| self.route(route).route_name()).join("; ");
                    info!("Confirming in fresh rounds: {names}");
                    self.turn_to(SearchEvent::Confirming(lineup))?;
                }
                Next::Search => self.turn_to(SearchEvent::Searching)?,
                Next::Stop => return self.conclude(),
            }
        }
        Ok(())
    }

    fn save(&mut self) -> Result<()> {
        self.journal.spent += std::mem::replace(&mut self.counted, Instant::now()).elapsed();
        self.journal.save(self.cache)
    }

    /// The one that steps now belong to.
    fn run(&self) -> Run {
        self.journal.run(self.search.confirming().map(|(number, _)| number))
    }

    fn turn_to(&mut self, stage: SearchEvent) -> Result<()> {
        self.conclude()?;
        self.record(stage)?;
        self.enter()
    }

    fn enter(&mut self) -> Result<()> {
        let run = self.run();
        if !self.cells.contains_key(&run.run) {
            self.cells.insert(run.run.clone(), BTreeMap::new());
            self.measurement.file.append(&Record::Run(run))?;
        }
        Ok(())
    }

    /// Stores the summary of each cell that has finished a round since its last one.
    fn conclude(&mut self) -> Result<()> {
        for cell in self
            .cells
            .values_mut()
            .flat_map(BTreeMap::values_mut)
            .filter(|cell| !has_failed(&cell.log))
        {
            if cell.log.summarize(.., None).rounds
                > cell.log.summary.as_ref().map_or(0, |stored| stored.rounds)
            {
                self.measurement.conclude(cell)?;
            }
        }
        Ok(())
    }

    /// The route's cell in the present run.
    fn cell(&mut self, route: usize) -> (&mut Measurement<'a, 'd>, &mut ReadyCell) {
        let key = CellKey { run: self.run().run, cell: route as u32 + 1 };
        let planned_rounds =
            self.search.confirming().map_or(1, |(_, lineup)| lineup.rounds_of(route));
        let (cells, route, index) =
            (self.cells.entry(key.run.clone()).or_default(), &self.routes[route], route);
        let cell = cells.entry(index).or_insert_with(|| {
            route.with(CellLog::new(Cell { key, planned_rounds, ..route.log.cell.clone() }))
        });
        (&mut self.measurement, cell)
    }

    fn open_routes(&self, is_wanted: impl Fn(usize) -> bool) -> Vec<usize> {
        let fates = self.search.finding().fates;
        (0..fates.len())
            .filter(|&route| is_wanted(route) && !matches!(fates[route], Fate::Dropped(_)))
            .collect()
    }

    fn check(&mut self, route: usize, limit: Duration) -> Result<()> {
        let (start, has_own_weights) =
            (Instant::now(), self.routes.iter().any(|route| !route.log.cell.is_requantised()));
        let (measurement, cell) = self.cell(route);
        let (mut step, mut software) = (measurement.check(cell, Some(limit))?, None);
        if let (Step::Done, Some(reason)) = (&step, unfit(&cell.log.cell, has_own_weights)) {
            let reason = format!("it can't win, as {reason}");
            software = cell
                .log
                .cell
                .evidence
                .as_ref()
                .filter(|evidence| evidence.emulated)
                .map(|_| reason.clone());
            step = measurement.fail(cell, Failure::unsupported(reason))?;
        }
        self.finish(route, start, step, StepResult::Passed)?;
        // A software driver is one at any offload.
        let Some(reason) = software else { return Ok(()) };
        self.drop_all(
            self.open_routes(|other| self.route(other).is_like(self.route(route), SAME_FAMILY)),
            &reason,
        )
    }

    /// Finishes a round that was cut short, or else runs a new one.
    fn round(&mut self, route: usize, limit: Duration) -> Result<()> {
        let (start, goal) = (Instant::now(), self.journal.goal);
        let (measurement, cell) = self.cell(route);
        let last = cell.log.last_round();
        let unfinished = last.filter(|&last| cell.log.next_case(last, 0).is_some());
        let number = unfinished.unwrap_or(last.unwrap_or(0).saturating_add(1));
        cell.restart = unfinished.map(|_| Restart::Resumed);
        let step = measurement.round(cell, number, Some(limit))?;
        let done = match step {
            Step::Done => outcome_of(&cell.log.summarize(number..=number, None), goal)?,
            _ => StepResult::Cut,
        };
        self.finish(route, start, step, done)
    }

    /// `done` is the outcome if the step was done.
    fn finish(&mut self, route: usize, start: Instant, step: Step, done: StepResult) -> Result<()> {
        let mut unsupported = None;
        let outcome = match step {
            Step::Done => done,
            Step::OverTime => {
                info!("Cut short, to keep to the budget: {}", self.route(route).route_name());
                StepResult::Cut
            }
            Step::Interrupted => return Ok(()),
            Step::Failed(Failure { kind, message }) => StepResult::Dropped(match kind {
                FailureKind::WrongOutput => format!("wrong output: {message}"),
                FailureKind::Failed => format!("failed: {message}"),
                FailureKind::Unsupported => unsupported.insert(message).clone(),
            }),
        };
        self.record(SearchEvent::Step { route, cost: start.elapsed(), outcome })?;
        unsupported.map_or(Ok(()), |reason| self.drop_all(self.siblings(route), &reason))
    }

    fn drop_all(&mut self, routes: Vec<usize>, reason: &str) -> Result<()> {
        routes.into_iter().try_for_each(|route| {
            self.record(SearchEvent::Step {
                route,
                cost: Duration::ZERO,
                outcome: StepResult::Dropped(reason.into()),
            })
        })
    }

    /// What a backend can't do by design, other threads and cores won't change. A partial offload
    /// says nothing of a whole one, and a route that has passed its own check speaks for itself.
    fn siblings(&self, route: usize) -> Vec<usize> {
        let is_split = |route| self.route(route).settings.gpu_layers.is_some();
        let is_judged = |other| {
            self.journal
                .events
                .iter()
                .any(|event| matches!(event, SearchEvent::Step { route, .. } if *route == other))
        };
        let is_sibling = |&other: &usize| {
            self.route(other).is_like(self.route(route), SAME_FAMILY)
                && (is_split(other) || !is_split(route))
                && !is_judged(other)
        };
        (0..self.routes.len()).filter(is_sibling).collect()
    }
}

fn has_failed(log: &CellLog) -> bool {
    log.summary.as_ref().is_some_and(|summary| !summary.is_ok())
}
