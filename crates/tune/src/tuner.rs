//! Does what the search asks for, by the wall clock, and tells it what came of that.

use std::time::{Duration, Instant};

use anyhow::Result;
use itertools::Itertools;
use log::info;
use pocketbench_measure::{Cache, Measurement, ReadyCell, Step, StoredRun, interrupt};
use pocketbench_protocol::{Failure, FailureKind};
use pocketbench_results::facet::SAME_FAMILY;
use pocketbench_results::{Cell, Record, Restart, Run, Summary, trust};

use crate::fitness::{outcome_of, shortfall, unfit};
use crate::ledger::Ledger;
use crate::routes::defaults;
use crate::{
    Brief, Demands, Fate, Figures, Finding, Journal, Next, Route, Search, SearchEvent, Stage,
    StepResult,
};

/// Threads and cores change a working set, or a divergence, by less than this factor.
const BEYOND_LAYOUT: f64 = 1.05;

pub struct Tuner<'a, 'd> {
    pub search: Search,
    pub journal: Journal,
    /// None is ever measured itself: a route has cells of its own in each run that it is in.
    pub routes: Vec<Route>,
    demands: &'a Demands,
    /// One for each device.
    measurements: Vec<Measurement<'a, 'd>>,
    cache: &'a Cache,
    ledger: Ledger,
    /// When the journal's time was last brought up to date.
    counted: Instant,
}

/// The routes that a check's finding holds for.
enum Reach {
    Itself,
    /// Those that differ only in threads and cores.
    Layouts,
    /// No setting gives a runner a real accelerator, its evidence or its logits.
    Family,
}

/// What a step came to on one device. The result counts only if the step was done.
type Taken = (Step, StepResult);

impl<'a, 'd> Tuner<'a, 'd> {
    /// Goes on from the journal's events and its `stored` runs, unless their routes are not these.
    pub fn new(
        measurements: Vec<Measurement<'a, 'd>>,
        cache: &'a Cache,
        (demands, quality_tokens): (&'a Demands, u32),
        mut routes: Vec<Route>,
        mut journal: Journal,
        stored: Vec<StoredRun>,
    ) -> Result<Self> {
        routes.retain(|route| journal.has_variations || route.is_plain());
        journal.check_same(&routes, &demands.limits.stored())?;
        journal.stage = Stage::Open;
        let mut measurements = measurements;
        let recall = |device: usize, log: &_| measurements[device].device.recall(log);
        let ledger = Ledger::new(journal.run(None), stored, &routes, recall)?;
        let quality_tokens = quality_tokens.saturating_mul(measurements.len() as u32);
        let brief =
            Brief { goal: journal.goal, has_limits: demands.bound_a_glance(), quality_tokens };
        let mut search =
            Search::new(routes.iter().map(Route::candidate).collect(), defaults(&routes), brief);
        journal.events.iter().for_each(|event| search.record(event));
        let counted = Instant::now();
        Ok(Self { search, journal, routes, demands, measurements, cache, ledger, counted })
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

    /// The rows of the confirmation that have figures.
    pub fn confirmation(&self) -> Vec<Summary> {
        let routes =
            self.search.confirming().into_iter().flat_map(|(_, lineup)| lineup.routes().sorted());
        routes.flat_map(|route| self.ledger.rows(&self.run(), route)).collect()
    }

    /// One for each device: of the present run, or else of the search.
    pub fn latest_rows(&self, route: usize) -> Vec<Summary> {
        let runs = [self.run(), self.journal.run(None)];
        let mut rows = runs.iter().map(|run| self.ledger.rows(run, route));
        rows.find(|rows| rows.len() == self.measurements.len()).unwrap_or_default()
    }

    /// The search's, which knows only figures, with each unfair loss put in doubt.
    pub fn finding(&self) -> Finding {
        let mut finding = self.search.finding();
        let winner = finding.winner.map(|winner| self.latest_rows(winner)).unwrap_or_default();
        let cause = |route: usize| {
            trust::handicap(self.routes[route].cell()).or_else(|| {
                let mut pairs = self.latest_rows(route).into_iter().zip(&winner);
                let cause =
                    pairs.find_map(|(own, winner)| trust::held_back(&own, winner).next())?;
                Some(format!("most samples were {}", cause.word()))
            })
        };
        for route in self.open_routes(|route| Some(route) != finding.winner) {
            let has_lost =
                !finding.fates[route].is_open() && finding.fates[route] != Fate::Outranked;
            if let Some(cause) = cause(route).filter(|_| has_lost) {
                finding.doubt_loss_of(route, cause);
            }
        }
        finding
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
                Next::Glance { route, limit } => self.glance(route, limit)?,
                Next::Check { route, limit } => self.check(route, limit)?,
                Next::Round { route, limit } => self.round(route, limit)?,
                Next::Confirm(lineup) => {
                    let names = lineup.routes().map(|route| &self.routes[route].name).join("; ");
                    info!("Confirming in fresh rounds: {names}");
                    self.turn_to(SearchEvent::Confirming(lineup))?;
                }
                Next::Search => self.turn_to(SearchEvent::Searching)?,
                Next::Stop if self.winner_holds()? => return self.conclude(),
                Next::Stop => {}
            }
        }
        Ok(())
    }

    /// A winner must meet the limits by its medians, as a report would judge it. If not, it is out, and
    /// so is any finalist that would otherwise win on its search's rounds.
    fn winner_holds(&mut self) -> Result<bool> {
        let Some(winner) = self.search.finding().winner else { return Ok(true) };
        let miss = |route| {
            let misses =
                self.latest_rows(route).into_iter().flat_map(|row| self.demands.fit(&row).misses);
            Some((route, shortfall(misses.filter(|miss| miss.is_timed).collect())?))
        };
        if miss(winner).is_none() {
            return Ok(true);
        }
        let finalists =
            self.search.confirming().into_iter().flat_map(|(_, lineup)| lineup.routes());
        for (route, shortfall) in finalists.chain([winner]).unique().filter_map(miss).collect_vec()
        {
            self.end_all(vec![route], &StepResult::Missed(shortfall))?;
        }
        Ok(false)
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
        if self.ledger.open(&run) {
            self.measurements[0].file.append(&Record::Run(run))
        } else {
            Ok(())
        }
    }

    fn conclude(&mut self) -> Result<()> {
        self.ledger.behind().try_for_each(|(device, cell)| self.measurements[device].conclude(cell))
    }

    fn open_routes(&self, is_wanted: impl Fn(usize) -> bool) -> Vec<usize> {
        let is_open = |&route: &usize| !self.search.standings[route].is_out() && is_wanted(route);
        (0..self.routes.len()).filter(is_open).collect()
    }

    fn glance(&mut self, route: usize, limit: Duration) -> Result<()> {
        let demands = self.demands;
        self.on_each_device(route, limit, |measurement, cell, limit| {
            let (step, row) = measurement.glance(cell, limit)?;
            let missed = row.and_then(|row| demands.missed_at_a_glance(&row));
            Ok((step, missed.map_or(StepResult::Promising, StepResult::Missed)))
        })
        .map(drop)
    }

    fn check(&mut self, route: usize, limit: Duration) -> Result<()> {
        let (demands, mut reach) = (self.demands, Reach::Itself);
        let outcome = self.on_each_device(route, limit, |measurement, ready, limit| {
            let step = measurement.check(ready, Some(limit))?;
            let (Step::Done, cell) = (&step, &ready.log.cell) else {
                return Ok((step, StepResult::Cut));
            };
            if let Some(reason) = unfit(cell) {
                let is_software = cell.evidence.as_ref().is_some_and(|evidence| evidence.emulated);
                reach =
                    if cell.deviates() && !is_software { Reach::Layouts } else { Reach::Family };
                let reason = format!("it can't win, as {reason}");
                measurement.fail(ready, Failure::unsupported(&reason))?;
                return Ok((step, StepResult::Dropped(reason)));
            }
            let miss = demands.missed_by_cell(cell);
            if miss.as_ref().is_some_and(|miss| (BEYOND_LAYOUT..f64::MAX).contains(&miss.factor)) {
                reach = Reach::Layouts;
            }
            Ok((step, miss.map_or(StepResult::Passed, StepResult::Missed)))
        })?;
        // Only a finalist's check measures its quality.
        let (own, is_final) = (self.routes[route].candidate(), self.search.confirming().is_some());
        let others = self.open_routes(|other| {
            let (is_judged, other) =
                (self.search.standings[other].passed, &self.search.routes[other]);
            let is_open = !is_judged || is_final && matches!(outcome, Some(StepResult::Missed(_)));
            other.is_family_of(&own)
                && match reach {
                    Reach::Itself => false,
                    Reach::Layouts => other.variation == own.variation && is_open,
                    Reach::Family => true,
                }
        });
        outcome.map_or(Ok(()), |outcome| self.end_all(others, &outcome))
    }

    /// Finishes a round that was cut short, or else runs a new one.
    fn round(&mut self, route: usize, limit: Duration) -> Result<()> {
        let (goal, demands) = (self.journal.goal, self.demands);
        self.on_each_device(route, limit, |measurement, cell, limit| {
            let last = cell.log.last_round();
            let unfinished = last.filter(|&last| cell.log.next_case(last, 0).is_some());
            let number = unfinished.unwrap_or(last.unwrap_or(0).saturating_add(1));
            cell.restart = unfinished.map(|_| Restart::Resumed);
            Ok(match measurement.round(cell, number, Some(limit))? {
                Step::Done => (
                    Step::Done,
                    outcome_of(&cell.log.summarize(number..=number, None), goal, demands)?,
                ),
                step => (step, StepResult::Cut),
            })
        })
        .map(drop)
    }

    /// Takes a step on one device after another, for as long as the route holds up, and records what
    /// came of it. `None` after Ctrl-C.
    fn on_each_device(
        &mut self,
        route: usize,
        limit: Duration,
        mut take: impl FnMut(&mut Measurement, &mut ReadyCell, Duration) -> Result<Taken>,
    ) -> Result<Option<StepResult>> {
        let (start, run, several) = (Instant::now(), self.run(), self.measurements.len() > 1);
        let (mut rounds, mut outcome, mut is_unsupported) = (Vec::new(), StepResult::Cut, false);
        let lineup = self.search.confirming().map(|(_, lineup)| lineup);
        // Where it is known to fail comes first.
        let cells = &self.routes[route].cells;
        for device in (0..cells.len()).sorted_by_key(|&device| !cells[device].is_known_to_fail()) {
            let cell = self.ledger.cell(&run, (route, device), &self.routes, lineup);
            let (step, done) =
                take(&mut self.measurements[device], cell, limit.saturating_sub(start.elapsed()))?;
            outcome = match step {
                Step::Done => done,
                Step::OverTime => {
                    info!("Cut short, to keep to the budget: {}", self.routes[route].name);
                    StepResult::Cut
                }
                Step::Interrupted => return Ok(None),
                Step::Failed(Failure { kind, message }) => {
                    is_unsupported = kind == FailureKind::Unsupported;
                    StepResult::Dropped(match kind {
                        FailureKind::WrongOutput => format!("wrong output: {message}"),
                        FailureKind::Failed => format!("failed: {message}"),
                        FailureKind::Unsupported => message,
                    })
                }
            };
            if several {
                outcome.say_where(&cell.log.cell.device);
            }
            match &outcome {
                StepResult::Measured(figures) => rounds.push(figures.clone()),
                StepResult::Promising | StepResult::Passed => {}
                _ => break,
            }
        }
        if let (StepResult::Measured(figures), true) = (&mut outcome, several) {
            *figures = Figures::mean(&rounds.iter().collect_vec()).unwrap_or_default();
        }
        self.record(SearchEvent::Step { route, cost: start.elapsed(), outcome: outcome.clone() })?;
        if is_unsupported {
            self.end_all(self.siblings(route), &outcome)?;
        }
        Ok(Some(outcome))
    }

    fn end_all(&mut self, routes: Vec<usize>, outcome: &StepResult) -> Result<()> {
        let event =
            |route| SearchEvent::Step { route, cost: Duration::ZERO, outcome: outcome.clone() };
        routes.into_iter().try_for_each(|route| self.record(event(route)))
    }

    /// What a backend can't do by design, other threads and cores won't change. A setting says nothing
    /// of the routes without it, and a route that has passed its own check speaks for itself.
    fn siblings(&self, route: usize) -> Vec<usize> {
        let own = self.routes[route].cell();
        let is_split = |cell: &Cell| cell.settings.gpu_layers.is_some();
        let has_its_choices = |other: &Cell| {
            let settings = own.settings.chosen().filter(|setting| setting.field != "gpu_layers");
            settings.into_iter().all(|setting| other.settings.all().contains(&setting))
                && own
                    .launch
                    .cpu_variant
                    .iter()
                    .all(|name| other.launch.cpu_variant.as_ref() == Some(name))
                && (is_split(other) || !is_split(own))
        };
        self.open_routes(|other| {
            let cell = self.routes[other].cell();
            cell.is_like(own, SAME_FAMILY)
                && has_its_choices(cell)
                && !self.search.standings[other].passed
        })
    }
}
