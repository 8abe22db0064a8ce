//! The state of a search, and the choice between searching, confirming and stopping.

use std::cell::LazyCell;
use std::time::Duration;

use crate::confirmation::Confirmation;
use crate::costs::Paid;
use crate::standing::Standing;
use crate::{Candidate, Figures, Goal, Lineup, Next, SearchEvent, StepResult};

/// What a search is for.
#[derive(Clone, Copy)]
pub struct Brief {
    pub goal: Goal,
    /// There are limits that a glance can show a route to miss.
    pub has_limits: bool,
    /// How many tokens each finalist scores for its quality, on all devices.
    pub quality_tokens: u32,
}

pub struct Search {
    pub(crate) routes: Vec<Candidate>,
    /// Each model has one: the route to beat.
    defaults: Vec<usize>,
    pub(crate) brief: Brief,
    pub(crate) standings: Vec<Standing>,
    pub(crate) paid: Vec<Paid>,
    pub(crate) spent: f64,
    pub(crate) confirmation: Option<Confirmation>,
    confirmations: u32,
    /// The budget has changed since the confirmation was planned.
    new_budget: bool,
    /// After a break the device may be in any state. This route is timed first, to tell by how much.
    anchor: Option<usize>,
    /// The logarithm of that.
    shift: f64,
}

impl Search {
    pub fn new(routes: Vec<Candidate>, defaults: Vec<usize>, brief: Brief) -> Self {
        Self {
            defaults,
            brief,
            standings: vec![Standing::default(); routes.len()],
            paid: vec![Paid::default(); routes.len()],
            spent: 0.0,
            confirmation: None,
            confirmations: 0,
            new_budget: false,
            anchor: None,
            shift: 0.0,
            routes,
        }
    }

    /// What to do with the time that is `left`.
    pub fn next(&self, left: Duration) -> Next {
        let seconds = left.as_secs_f64();
        let Some(confirmation) = &self.confirmation else {
            let lineup = LazyCell::new(|| self.plan_lineup(seconds));
            // Time that is too short for any confirmation is not worth keeping for one.
            let unreserved = || lineup.is_none().then(|| self.step_within(seconds, true))?;
            return match (self.explore(seconds).or_else(unreserved), self.anchor) {
                (Some(_), Some(route)) => Next::Round { route, limit: left },
                (Some(next), None) => next,
                (None, _) => lineup.clone().map_or(Next::Stop, Next::Confirm),
            };
        };
        let longer = |lineup: Lineup| {
            let before = &confirmation.lineup;
            lineup.rounds > before.rounds || lineup.others.len() > before.others.len()
        };
        let worth_more = || {
            !self.rivals().is_empty() && self.explore(seconds).is_some()
                || confirmation.lineup.hurried && self.plan_lineup(seconds).is_some_and(longer)
        };
        if confirmation.lineup.pair().any(|route| !self.is_contender(route))
            || self.new_budget && worth_more()
        {
            return Next::Search;
        }
        confirmation.next(self, left)
    }

    /// An event that names no route of this search is ignored.
    pub fn record(&mut self, event: &SearchEvent) {
        let count = self.routes.len();
        match event {
            SearchEvent::Step { route, cost, outcome } if *route < count => {
                self.step(*route, cost.as_secs_f64(), outcome);
            }
            SearchEvent::Confirming(lineup) if lineup.routes().all(|route| route < count) => {
                self.confirmation = Some(Confirmation::new(lineup.clone()));
                self.confirmations += 1;
                self.new_budget = false;
            }
            SearchEvent::Searching => self.confirmation = None,
            SearchEvent::Resumed { new_budget } => {
                self.new_budget |= new_budget;
                self.anchor = self.ranking(self.brief.goal).first().copied();
                if let Some(confirmation) = &mut self.confirmation {
                    confirmation.take_break(&self.standings);
                }
            }
            SearchEvent::Step { .. } | SearchEvent::Confirming(_) => {}
        }
    }

    /// The confirmation that steps now belong to, counted from 1. `None` while searching.
    pub fn confirming(&self) -> Option<(u32, &Lineup)> {
        Some((self.confirmations, &self.confirmation.as_ref()?.lineup))
    }

    fn step(&mut self, route: usize, seconds: f64, outcome: &StepResult) {
        self.spent += seconds;
        let anchored = self.standings[route].level(self.brief.goal);
        let is_searching = self.confirmation.is_none();
        let is_anchor = |own: &mut usize| {
            *own == route
                && (is_searching
                    || matches!(outcome, StepResult::Dropped(_) | StepResult::Missed(_)))
        };
        let anchored = self.anchor.take_if(is_anchor).and(anchored);
        let (standing, paid) = (&mut self.standings[route], &mut self.paid[route]);
        if is_searching {
            standing.cut = *outcome == StepResult::Cut;
            paid.cut = if standing.cut { seconds } else { 0.0 };
        }
        match (outcome, &mut self.confirmation) {
            (StepResult::Promising, _) => standing.glanced = true,
            (StepResult::Passed, Some(confirmation)) => confirmation.passed(route),
            (StepResult::Passed, None) => (standing.passed, paid.check) = (true, Some(seconds)),
            (StepResult::Measured(figures), _) => {
                paid.round = Some(seconds);
                self.measured(route, figures, anchored);
            }
            (StepResult::Dropped(reason), _) => standing.dropped = Some(reason.clone()),
            (StepResult::Missed(shortfall), _) => standing.missed = Some(shortfall.clone()),
            (StepResult::Cut, _) => {}
        }
    }

    /// `anchored` is the route's level before a break, if this is its first round since.
    fn measured(&mut self, route: usize, figures: &Figures, anchored: Option<f64>) {
        let standing = &mut self.standings[route];
        match (figures.score(self.brief.goal), &mut self.confirmation) {
            (None, _) => standing.dropped = Some("a round gave no usable figure".into()),
            (_, Some(confirmation)) => confirmation.measured(route, figures),
            (Some(score), None) => {
                self.shift = anchored.map_or(self.shift, |level| score.ln() - level);
                standing.rounds.push((figures.clone(), self.shift));
            }
        }
    }

    /// Only a route whose own answers have passed, and which was timed within the limits, can win.
    pub(crate) fn is_contender(&self, route: usize) -> bool {
        let standing = &self.standings[route];
        standing.passed
            && !standing.rounds.is_empty()
            && !standing.is_out()
            && standing.excess() <= 0.0
    }

    /// That of the best model which has a contender.
    pub(crate) fn best_rank(&self) -> Option<usize> {
        let contenders = (0..self.routes.len()).filter(|&route| self.is_contender(route));
        contenders.map(|route| self.routes[route].rank).min()
    }

    pub(crate) fn is_default(&self, route: usize) -> bool {
        self.defaults.contains(&route)
    }

    /// The route that `run` would take for the best model that has a contender, or else for the best.
    pub fn default(&self) -> usize {
        let rank = self.best_rank().unwrap_or(0);
        self.defaults.iter().copied().find(|&route| self.routes[route].rank == rank).unwrap_or(0)
    }

    /// That model's contenders, from the best down.
    pub(crate) fn ranking(&self, goal: Goal) -> Vec<usize> {
        let contenders = self.in_play().filter(|&route| self.is_contender(route));
        let levels =
            contenders.filter_map(|route| Some((route, self.standings[route].level(goal)?)));
        let mut levels = Vec::from_iter(levels);
        levels.sort_by(|a, b| b.1.total_cmp(&a.1));
        levels.into_iter().map(|(route, _)| route).collect()
    }

    /// The logarithm of how far `route` is ahead of `other`.
    pub(crate) fn lead(&self, goal: Goal, route: usize, other: usize) -> f64 {
        let level = |route: usize| self.standings[route].level(goal);
        level(route).zip(level(other)).map_or(0.0, |(own, other)| own - other)
    }
}
