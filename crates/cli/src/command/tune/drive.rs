//! Does what the search asks for, by the wall clock, and tells it what came of that.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use pocketbench_protocol::{Backend, CellEntry, Failure, FailureKind, Row, Verdict};
use pocketbench_tune::{Event, Fate, Figures, Goal, Next, Outcome, Search, Timing};

use super::journal::Journal;
use super::routes;
use crate::cache::Cache;
use crate::interrupt;
use crate::measure::{Stepped, Stepper, Turn, is_requantised};

pub(super) struct Driver<'r, 'a, 'd> {
    pub(super) stepper: Stepper<'a, 'd>,
    pub(super) search: Search,
    pub(super) journal: Journal,
    pub(super) cells: &'r [CellEntry],
    pub(super) cache: &'r Cache,
    pub(super) deadline: Instant,
    /// When the journal's time was last brought up to date.
    pub(super) counted: Instant,
}

impl Driver<'_, '_, '_> {
    /// Until the search stops, or Ctrl-C. `doomed` routes are known to fail, which takes no time.
    pub(super) fn drive(&mut self, doomed: &[usize]) -> Result<()> {
        self.enter()?;
        if self.search.confirming().is_none() {
            let fates = self.search.finding().fates;
            let open = |route: &&usize| !matches!(fates[**route], Fate::Dropped(_));
            for &route in doomed.iter().filter(open) {
                self.check(route, Duration::ZERO)?;
            }
        }
        while !interrupt::requested() {
            match self.search.next(self.deadline.saturating_duration_since(Instant::now())) {
                Next::Check { route, limit } => self.check(route, limit)?,
                Next::Round { route, limit } => self.round(route, limit)?,
                Next::Confirm(lineup) => {
                    let names = lineup.routes().map(|route| routes::name(&self.cells[route]));
                    let names = names.collect::<Vec<_>>().join("; ");
                    self.stepper.note(&format!("Confirming in fresh rounds: {names}"));
                    self.turn_to(Event::Confirming(lineup))?;
                }
                Next::Search => self.turn_to(Event::Searching)?,
                _ => return self.stepper.summarize(),
            }
        }
        Ok(())
    }

    pub(super) fn record(&mut self, event: Event) -> Result<()> {
        self.search.record(&event);
        self.journal.events.push(event);
        self.save()
    }

    pub(super) fn save(&mut self) -> Result<()> {
        self.journal.spent += std::mem::replace(&mut self.counted, Instant::now()).elapsed();
        self.journal.save(self.cache)
    }

    fn turn_to(&mut self, stage: Event) -> Result<()> {
        self.stepper.summarize()?;
        self.record(stage)?;
        self.enter()
    }

    fn enter(&mut self) -> Result<()> {
        self.stepper.enter(&self.journal.run(self.search.confirming().map(|(number, _)| number)))
    }

    fn turn(&self, index: usize, limit: Duration) -> Turn {
        let planned_rounds = self.search.confirming().map_or(1, |(_, it)| it.rounds_of(index));
        Turn { index, planned_rounds, limit }
    }

    fn check(&mut self, route: usize, limit: Duration) -> Result<()> {
        let (turn, start) = (self.turn(route, limit), Instant::now());
        let mut software = None;
        let stepped = match self.stepper.check(turn)? {
            Stepped::Done(cell) => match unfit(&cell, self.cells) {
                Some(reason) => {
                    let emulated = cell.details.evidence.as_ref().is_some_and(|it| it.emulated);
                    let failure = Failure::unsupported(format!("it can't win, as {reason}"));
                    software = emulated.then(|| failure.message.clone());
                    Stepped::Failed(self.stepper.fail(turn, &failure)?)
                }
                None => Stepped::Done(cell),
            },
            other => other,
        };
        self.finish(route, start, stepped, |_| Ok(Outcome::Passed))?;
        software.map_or(Ok(()), |reason| self.drop_backend(route, &reason))
    }

    /// A software driver is one at any offload.
    fn drop_backend(&mut self, route: usize, reason: &str) -> Result<()> {
        let (cells, fates) = (self.cells, self.search.finding().fates);
        let family = |route: usize| (&cells[route].engine, &cells[route].backend);
        let open =
            |&it: &usize| family(it) == family(route) && !matches!(fates[it], Fate::Dropped(_));
        (0..cells.len()).filter(open).try_for_each(|route| {
            self.record(Event::Step {
                route,
                cost: Duration::ZERO,
                outcome: Outcome::Dropped(reason.into()),
            })
        })
    }

    fn round(&mut self, route: usize, limit: Duration) -> Result<()> {
        let (start, goal) = (Instant::now(), self.journal.goal);
        let stepped = self.stepper.round(self.turn(route, limit))?;
        self.finish(route, start, stepped, |row| outcome_of(&row, goal))
    }

    fn finish<T>(
        &mut self,
        route: usize,
        start: Instant,
        stepped: Stepped<T>,
        judge: impl FnOnce(T) -> Result<Outcome>,
    ) -> Result<()> {
        let mut kin = Vec::new();
        let outcome = match stepped {
            Stepped::Done(done) => judge(done)?,
            Stepped::Cut => {
                let name = routes::name(&self.cells[route]);
                self.stepper.note(&format!("Cut short, to keep to the budget: {name}"));
                Outcome::Cut
            }
            Stepped::Interrupted => return Ok(()),
            Stepped::Failed(Failure { kind, message }) => Outcome::Dropped(match kind {
                FailureKind::WrongOutput => format!("wrong output: {message}"),
                FailureKind::Failed => format!("failed: {message}"),
                FailureKind::Unsupported => {
                    kin = self.kin(route);
                    message
                }
            }),
        };
        self.record(Event::Step { route, cost: start.elapsed(), outcome: outcome.clone() })?;
        kin.into_iter().try_for_each(|route| {
            self.record(Event::Step { route, cost: Duration::ZERO, outcome: outcome.clone() })
        })
    }

    /// What a backend can't do by design, other threads and cores won't change. A partial offload
    /// says nothing of a whole one, and a route that has passed its own check speaks for itself.
    fn kin(&self, route: usize) -> Vec<usize> {
        let is_split = |cell: &CellEntry| cell.details.settings.gpu_layers.is_some();
        let judged = |other: usize| {
            let is_of =
                |event: &Event| matches!(event, Event::Step { route, .. } if *route == other);
            self.journal.events.iter().any(is_of)
        };
        let cell = &self.cells[route];
        let kin = self.cells.iter().enumerate().filter(|&(index, other)| {
            (&other.engine, &other.backend) == (&cell.engine, &cell.backend)
                && (is_split(other) || !is_split(cell))
                && index != route
                && !judged(index)
        });
        kin.map(|(index, _)| index).collect()
    }
}

/// Why a cell whose check found no fault still can't be recommended.
fn unfit(cell: &CellEntry, all: &[CellEntry]) -> Option<String> {
    if is_requantised(cell) && !all.iter().all(is_requantised) {
        return Some(format!(
            "it runs another quantisation, {}: tune its engine alone for that",
            cell.quant
        ));
    }
    if cell.backend != Backend::cpu() {
        match cell.details.evidence.as_ref().filter(|evidence| evidence.share().is_some()) {
            None => return Some("the runner gave no evidence that it used this backend".into()),
            Some(it) if it.emulated => {
                return Some(format!("{} is emulated on the CPU", it.device));
            }
            Some(_) => {}
        }
    }
    let check = cell.check.as_ref();
    let reason = check.and_then(|it| it.reason.as_deref()).unwrap_or("no reason was given");
    match check.map(|it| it.verdict) {
        Some(Verdict::Agrees) => None,
        Some(Verdict::Deviation) => Some(format!("its answers deviate: {reason}")),
        _ => Some(format!("its answers could not be checked: {reason}")),
    }
}

/// `row` is of one round.
fn outcome_of(row: &Row, goal: Goal) -> Result<Outcome> {
    let cases = row.cases.iter().map(|it| {
        let (prompt_tokens, gen_tokens) = (it.case.prompt_tokens, it.case.gen_tokens);
        let (prefill_tps, decode_tps) = it.speed.prefill_tps.zip(it.speed.decode_tps)?;
        Some(Timing { prompt_tokens, gen_tokens, prefill_tps, decode_tps })
    });
    let Some(cases) = cases.collect() else {
        return Ok(Outcome::Dropped("no speed: the runner's clock stood still".into()));
    };
    let energy = row.details.energy.as_ref();
    let joules_per_token = energy.and_then(|energy| energy.decode_joules_per_token);
    if goal == Goal::Energy && joules_per_token.is_none() {
        let reason = energy.and_then(|energy| energy.missing.get("decode"));
        let reason = reason.map_or("no reason was given", String::as_str);
        // That is no fault of this route's, and every other one would meet it too.
        if row.details.conditions.as_ref().is_some_and(|it| it.plugged.is_some_and(|n| n > 0)) {
            bail!("can't go on tuning for energy: {reason}");
        }
        return Ok(Outcome::Dropped(format!("no energy figure: {reason}")));
    }
    Ok(Outcome::Measured(Figures { cases, joules_per_token }))
}
