//! How far one route has come, and what its rounds say of it.

use pocketbench_results::stats;

use crate::{Figures, Goal, Shortfall};

/// With so many, a route's first round is left out: it ran long before its rivals' latest.
const ENOUGH_WITHOUT_FIRST: usize = 4;

#[derive(Clone, Default)]
pub(crate) struct Standing {
    pub(crate) glanced: bool,
    pub(crate) passed: bool,
    /// The search's own, each with the logarithm by which the device has changed since the first break.
    pub(crate) rounds: Vec<(Figures, f64)>,
    pub(crate) dropped: Option<String>,
    /// It is out, as it can't meet a limit.
    pub(crate) missed: Option<Shortfall>,
    /// Its last step in the search was cut.
    pub(crate) cut: bool,
}

impl Standing {
    pub(crate) fn is_out(&self) -> bool {
        self.dropped.is_some() || self.missed.is_some()
    }

    pub(crate) fn had_a_fair_round(&self) -> bool {
        self.rounds.iter().any(|(figures, _)| !figures.spoilt)
    }

    /// The logarithm of its figure in each round that counts.
    pub(crate) fn logs(&self, goal: Goal) -> Vec<f64> {
        let log = |(figures, shift): &(Figures, f64)| Some(figures.score(goal)?.ln() - shift);
        self.counted().filter_map(log).collect()
    }

    pub(crate) fn level(&self, goal: Goal) -> Option<f64> {
        stats::mean(&self.logs(goal))
    }

    /// The logarithm of how many times too slow it is: at most 0 if it is within the limits.
    pub(crate) fn excess(&self) -> f64 {
        let factors =
            self.counted().filter_map(|(figures, _)| Some(figures.shortfall.as_ref()?.factor));
        let of_rounds = || stats::mean(&Vec::from_iter(factors.filter_map(stats::log)));
        self.missed.as_ref().map(|miss| miss.factor.ln()).or_else(of_rounds).unwrap_or(f64::MIN)
    }

    /// What it fails to meet, if anything. Of its rounds, the one that came nearest speaks.
    pub(crate) fn miss(&self) -> Option<&Shortfall> {
        let rounds = self.counted().filter_map(|(figures, _)| figures.shortfall.as_ref());
        let nearest =
            rounds.filter(|own| own.factor > 1.0).min_by(|a, b| a.factor.total_cmp(&b.factor));
        self.missed.as_ref().or(nearest.filter(|_| self.excess() > 0.0))
    }

    fn counted(&self) -> impl Iterator<Item = &(Figures, f64)> {
        let has_fair = self.had_a_fair_round();
        let fair = self.rounds.iter().filter(move |(figures, _)| !has_fair || !figures.spoilt);
        fair.clone().skip(usize::from(fair.count() >= ENOUGH_WITHOUT_FIRST))
    }
}
