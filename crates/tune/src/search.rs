//! The state of a search, and the choice between searching, confirming and stopping.

use std::time::Duration;

use crate::belief::Belief;
use crate::confirmation::Confirmation;
use crate::costs::Costs;
use crate::figures::PHASES;
use crate::standing::Standing;
use crate::{Candidate, Figures, Goal, Lineup, Next, SearchEvent, StepResult};

pub struct Search {
    pub(crate) routes: Vec<Candidate>,
    pub(crate) default: usize,
    pub(crate) goal: Goal,
    pub(crate) standings: Vec<Standing>,
    pub(crate) aim: Belief,
    /// Prefill and decode, unless they are the goal.
    pub(crate) phases: Vec<(Goal, Belief)>,
    pub(crate) costs: Costs,
    pub(crate) spent: f64,
    pub(crate) confirmation: Option<Confirmation>,
    confirmations: u32,
    /// The budget has changed since the confirmation was planned.
    new_budget: bool,
}

impl Search {
    /// `default` is the route to beat.
    pub fn new(routes: Vec<Candidate>, default: usize, goal: Goal) -> Self {
        let phases = PHASES.into_iter().filter(|phase| *phase != goal);
        Self {
            default,
            goal,
            standings: vec![Standing::default(); routes.len()],
            aim: Belief::new(&routes),
            phases: phases.map(|phase| (phase, Belief::new(&routes))).collect(),
            costs: Costs::new(&routes),
            spent: 0.0,
            confirmation: None,
            confirmations: 0,
            new_budget: false,
            routes,
        }
    }

    /// What to do with the time that is `left`.
    pub fn next(&self, left: Duration) -> Next {
        let seconds = left.as_secs_f64();
        let Some(confirmation) = &self.confirmation else {
            let confirm = || self.plan_lineup(seconds).map(Next::Confirm);
            return self.explore(seconds).or_else(confirm).unwrap_or(Next::Stop);
        };
        let longer = |lineup: Lineup| {
            let before = &confirmation.lineup;
            lineup.rounds > before.rounds || lineup.others.len() > before.others.len()
        };
        let worth_more = || {
            !confirmation.rivals.is_empty() && self.explore(seconds).is_some()
                || confirmation.lineup.hurried && self.plan_lineup(seconds).is_some_and(longer)
        };
        if confirmation.lineup.pair().any(|route| !self.is_contender(route))
            || self.new_budget && worth_more()
        {
            return Next::Search;
        }
        confirmation.next(&self.standings, &self.costs, left)
    }

    /// An event that names no route of this search is ignored.
    pub fn record(&mut self, event: &SearchEvent) {
        let count = self.routes.len();
        match event {
            SearchEvent::Step { route, cost, outcome } if *route < count => {
                self.step(*route, cost.as_secs_f64(), outcome);
            }
            SearchEvent::Confirming(lineup) if lineup.routes().all(|route| route < count) => {
                let leader = self.ranking(&self.aim).first().copied();
                let rivals = leader.into_iter().flat_map(|leader| self.rivals(leader)).collect();
                self.confirmation = Some(Confirmation::new(lineup.clone(), rivals));
                self.confirmations += 1;
                self.new_budget = false;
            }
            SearchEvent::Searching => self.confirmation = None,
            SearchEvent::Resumed { new_budget } => {
                self.new_budget |= new_budget;
                self.aim.take_break();
                self.phases.iter_mut().for_each(|(_, belief)| belief.take_break());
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
        match (outcome, &mut self.confirmation) {
            (StepResult::Passed, Some(confirmation)) => confirmation.passed(route),
            (StepResult::Passed, None) => {
                self.costs.checked(route, seconds);
                (self.standings[route].passed, self.standings[route].cut) = (true, false);
            }
            (StepResult::Measured(figures), _) => self.measured(route, seconds, figures),
            (StepResult::Dropped(reason), _) => {
                self.standings[route].dropped = Some(reason.clone())
            }
            // It was given all the time that there was.
            (StepResult::Cut, Some(_)) => {}
            (StepResult::Cut, None) => {
                self.costs.cut(route, seconds);
                self.standings[route].cut = true;
            }
        }
    }

    fn measured(&mut self, route: usize, seconds: f64, figures: &Figures) {
        self.costs.measured(route, seconds);
        let standing = &mut self.standings[route];
        let Some(score) = figures.score(self.goal) else {
            standing.dropped = Some("a round gave no usable figure".into());
            return;
        };
        self.aim.observe(route, score);
        for (phase, belief) in &mut self.phases {
            figures.score(*phase).into_iter().for_each(|score| belief.observe(route, score));
        }
        match &mut self.confirmation {
            Some(confirmation) => confirmation.measured(route, figures),
            None => (standing.rounds, standing.cut) = (standing.rounds + 1, false),
        }
    }

    /// Only a route whose own answers have passed, and which has been timed, can win.
    pub(crate) fn is_contender(&self, route: usize) -> bool {
        let Standing { passed, rounds, dropped, .. } = &self.standings[route];
        *passed && *rounds > 0 && dropped.is_none()
    }

    /// The contenders, from the best down.
    pub(crate) fn ranking(&self, belief: &Belief) -> Vec<usize> {
        let contenders = (0..self.routes.len()).filter(|&route| self.is_contender(route));
        let mut levels: Vec<_> = contenders.map(|route| (route, belief.level(route))).collect();
        levels.sort_by(|a, b| b.1.total_cmp(&a.1));
        levels.into_iter().map(|(route, _)| route).collect()
    }
}
