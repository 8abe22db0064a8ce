//! Fresh, interleaved rounds. The search's own can't serve: its leader leads partly by luck.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::standing::Standing;
use crate::{Figures, Lineup, Next, Search};

pub(crate) struct Confirmation {
    pub(crate) lineup: Lineup,
    passed: BTreeSet<usize>,
    rounds: BTreeMap<usize, Vec<Figures>>,
    /// Rounds, from 0, that a break may have split. They pair nothing, and each is made up for.
    split: BTreeSet<usize>,
}

impl Confirmation {
    pub(crate) fn new(lineup: Lineup) -> Self {
        Self { lineup, passed: BTreeSet::new(), rounds: BTreeMap::new(), split: BTreeSet::new() }
    }

    pub(crate) fn passed(&mut self, route: usize) {
        self.passed.insert(route);
    }

    pub(crate) fn measured(&mut self, route: usize, figures: &Figures) {
        self.rounds.entry(route).or_default().push(figures.clone());
    }

    pub(crate) fn take_break(&mut self, standings: &[Standing]) {
        if self.unchecked(standings).is_none() {
            self.split.extend(self.turns(standings).map(|(round, _)| round));
        }
    }

    pub(crate) fn is_finished(&self, standings: &[Standing]) -> bool {
        self.turns(standings).is_none()
    }

    pub(crate) fn next(&self, search: &Search, left: Duration) -> Next {
        let standings = &search.standings;
        let Some((_, routes)) = self.turns(standings) else { return Next::Stop };
        // Half a round pairs nothing.
        let seconds: f64 = routes.iter().map(|&route| search.round_seconds(route)).sum();
        match (self.unchecked(standings), routes.first()) {
            (_, None) => Next::Stop,
            _ if seconds >= left.as_secs_f64() => Next::Stop,
            (Some(route), _) => Next::Check { route, limit: left },
            (None, Some(&route)) => Next::Round { route, limit: left },
        }
    }

    /// The figures of the rounds that both routes were in.
    pub(crate) fn pairs(&self, first: usize, second: usize) -> Vec<(&Figures, &Figures)> {
        let pairs = self.done(first).iter().zip(self.done(second)).enumerate();
        pairs.filter(|(round, _)| !self.split.contains(round)).map(|(_, pair)| pair).collect()
    }

    pub(crate) fn done(&self, route: usize) -> &[Figures] {
        self.rounds.get(&route).map_or(&[], Vec::as_slice)
    }

    fn in_play(&self, standings: &[Standing]) -> impl Iterator<Item = usize> {
        self.lineup.routes().filter(|&route| !standings[route].is_out())
    }

    /// Answers are checked again, as a driver can go wrong from one run to the next.
    fn unchecked(&self, standings: &[Standing]) -> Option<usize> {
        self.in_play(standings).find(|route| !self.passed.contains(route))
    }

    /// The first unfinished round, from 0, and the routes that it lacks, in order.
    fn turns(&self, standings: &[Standing]) -> Option<(usize, Vec<usize>)> {
        let whole = |route| (0..self.done(route).len()).filter(|round| !self.split.contains(round));
        let mut open: Vec<_> = (self.in_play(standings))
            .filter(|&route| whole(route).count() < self.lineup.rounds_of(route) as usize)
            .collect();
        let round = open.iter().map(|&route| self.done(route).len()).min()?;
        open.retain(|&route| self.done(route).len() == round);
        // A B, B A: steady drift then falls on both alike.
        if round % 2 == 1 {
            open.reverse();
        }
        Some((round, open))
    }
}
