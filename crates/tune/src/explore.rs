//! Which route to try next: each once, the likeliest first, and again while it is close to the leader.

use std::collections::HashMap;
use std::time::Duration;

use itertools::Itertools;
use pocketbench_results::stats;

use crate::{Candidate, Next, Search};

/// A route is a rival until it is this many standard errors short of beating the leader by
/// [`WORTH_HAVING`]. Each then has about one chance in a hundred of being wrongly let go.
const SURE: f64 = 2.3;
const WORTH_HAVING: f64 = 0.01;
/// How far a device may drift between a route's first round and the leader's latest.
const DRIFT: f64 = 0.05;
/// A round's noise on a phone, which counts as two repeats beside the device's own.
const USUAL_NOISE: f64 = 0.04;

/// One lucky round must not end the search.
const LEADERS_ROUNDS: usize = 4;
/// What is still close after so many is as good.
const MOST_ROUNDS: usize = 32;
/// A route whose rounds are all spoilt is tried so often, wherever it stands.
const TRIES_FOR_A_FAIR_ROUND: usize = 3;

/// After this share of the search's time, close rivals come before untried routes.
const SWEEP_SHARE: f64 = 0.7;
/// After this share with nothing within the limits, the smallest models come first.
const AMBITIOUS_SHARE: f64 = 0.5;
/// No setting makes up for missing a limit by this factor, so such a family's other routes come last.
const HOPELESS: f64 = 1.5;

/// One route can be wrong by itself. After so many, the driver is, and the rest come last.
const FAULTS_OF_A_FAMILY: usize = 2;
/// How much more than its one timed route a family may give. Each further route makes that less.
const UNEXPLORED: f64 = 0.4;

/// A step may take this share of the search's time, or this many times what is expected of it,
/// whichever is more. One very slow route then can't use up the time of all the others.
const GREATEST_SHARE: f64 = 1.0 / 3.0;
const OVERRUN: f64 = 3.0;

impl Search {
    /// The search's next step; `None` if none is both worth taking and fits.
    pub(crate) fn explore(&self, left: f64) -> Option<Next> {
        // With one route timed there is nothing to compare yet, so a second is worth the reserve.
        let alone = || self.ranking(self.brief.goal).len() == 1;
        let opponent =
            || self.step_within(left - self.reserve_for_limits(), false).filter(|_| alone());
        self.step_within(left - self.reserve(left), true).or_else(opponent)
    }

    pub(crate) fn step_within(&self, free: f64, repeats: bool) -> Option<Next> {
        let fits = |route: &usize| self.price(*route) < free;
        let used = self.spent / (self.spent + free.max(0.0));
        let untried = self.in_play().filter(|&route| self.standings[route].rounds.is_empty());
        let untried = untried.filter(fits).collect_vec();
        let sweep = || self.most_promising(&untried);
        let race = || self.next_repeat().filter(|route| repeats && fits(route));
        let route = (self.most_urgent(&untried, used))
            .or_else(|| if used < SWEEP_SHARE { sweep() } else { None })
            .or_else(race)
            .or_else(sweep)?;

        let standing = &self.standings[route];
        // With one model, nothing can be said without its default.
        let is_needed = route == self.default() && self.routes.iter().all(|own| own.rank == 0);
        let is_last_hope = untried == [route] && self.best_rank().is_none();
        let limit = match is_needed || is_last_hope {
            true => free,
            false => (free * GREATEST_SHARE).max(self.price(route) * OVERRUN).min(free),
        };
        let limit = Duration::try_from_secs_f64(limit).unwrap_or(Duration::MAX);
        Some(match standing.passed {
            true => Next::Round { route, limit },
            false if self.brief.has_limits && !standing.glanced => Next::Glance { route, limit },
            false => Next::Check { route, limit },
        })
    }

    /// One that is under way, or else the first of a family of which nothing is known.
    fn most_urgent(&self, untried: &[usize], used: f64) -> Option<usize> {
        let fresh = || untried.iter().copied().filter(|&route| !self.standings[route].cut);
        let is_begun =
            |&route: &usize| self.standings[route].passed || self.standings[route].glanced;
        let is_unknown = |&route: &usize| {
            let family = || self.family(route).map(|other| &self.standings[other]);
            family().all(|own| own.rounds.is_empty() && own.missed.is_none() && !own.cut)
                && family().filter(|own| own.dropped.is_some()).count() < FAULTS_OF_A_FAMILY
        };
        let is_modest = used > AMBITIOUS_SHARE && self.best_rank().is_none();
        let place = |&route: &usize| {
            let Candidate { rank, layout, variation, .. } = &self.routes[route];
            let is_unusual = (!variation.is_empty(), *layout != self.routes[self.default()].layout);
            (if is_modest { usize::MAX - rank } else { *rank }, !self.is_default(route), is_unusual)
        };
        fresh().find(is_begun).or_else(|| fresh().filter(is_unknown).min_by_key(place))
    }

    /// A route is expected to be as far behind its family's best as its layout has been, and its other
    /// settings. What hasn't been seen is taken to be as good as any.
    fn most_promising(&self, untried: &[usize]) -> Option<usize> {
        let levels = self.standings.iter().map(|own| own.level(self.brief.goal)).collect_vec();
        let layout_effects = self.layout_effects(&levels);
        let outlook = |&route: &usize| {
            let own = &self.routes[route];
            let best = |is_alike: &dyn Fn(&Candidate) -> bool| {
                let alike = self.family(route).filter(|&other| is_alike(&self.routes[other]));
                alike.filter_map(|other| levels[other]).reduce(f64::max)
            };
            let any = best(&|_| true).unwrap_or(f64::MIN);
            let elsewhere = || any + layout_effects.get(&own.layout).copied().unwrap_or(0.0);
            let layout = best(&|other| other.layout == own.layout).unwrap_or_else(elsewhere);
            let variation = best(&|other| other.variation == own.variation).unwrap_or(any);
            let timed = self.family(route).filter(|&other| levels[other].is_some()).count();
            let mut family = self.family(route).map(|other| &self.standings[other]);
            let has_hope = family.any(|other| {
                (other.missed.is_some() || !other.rounds.is_empty())
                    && other.excess() < HOPELESS.ln()
            });
            (
                (self.standings[route].cut, !has_hope, own.rank),
                layout + variation - any + UNEXPLORED / (timed.max(1) as f64),
                route,
            )
        };
        let outlooks = untried.iter().map(outlook);
        outlooks.min_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1))).map(|(.., route)| route)
    }

    /// How far each layout has been behind the best of its family, on average.
    fn layout_effects(&self, levels: &[Option<f64>]) -> HashMap<&(u32, Vec<u32>), f64> {
        let behind = |route: usize| {
            let own = &self.routes[route];
            let alike =
                self.family(route).filter(|&other| self.routes[other].variation == own.variation);
            Some((
                &own.layout,
                levels[route]? - alike.filter_map(|other| levels[other]).reduce(f64::max)?,
            ))
        };
        let all = (0..levels.len()).filter_map(behind).into_group_map();
        all.into_iter().filter_map(|(layout, gaps)| Some((layout, stats::mean(&gaps)?))).collect()
    }

    /// Rivals take turns with the leader, so that drift falls on all alike.
    fn next_repeat(&self) -> Option<usize> {
        let rounds = |route: usize| self.standings[route].rounds.len();
        let leader = self.ranking(self.brief.goal).first().copied();
        let rivals = self.rivals().into_iter().filter(|&route| rounds(route) > 0);
        let rival = rivals.min_by_key(|&route| rounds(route));
        let wanted = rival.map_or(0, |rival| rounds(rival) + 1).max(LEADERS_ROUNDS);
        leader.filter(|&leader| rounds(leader) < wanted).or(rival)
    }

    /// The routes that could still beat the leader, or meet the limits if there is none.
    pub(crate) fn rivals(&self) -> Vec<usize> {
        let (goal, noise) = (self.brief.goal, self.noise());
        let leader = self.ranking(goal).first().copied();
        let variance = |route: usize| noise.powi(2) / self.standings[route].logs(goal).len() as f64;
        let is_open = |&route: &usize| {
            let standing = &self.standings[route];
            let (Some(level), rounds) = (standing.level(goal), standing.rounds.len()) else {
                return true;
            };
            let drift = if rounds == 1 { DRIFT } else { 0.0 };
            let could_lead = leader.is_none_or(|leader| {
                let lead = level - self.standings[leader].level(goal).unwrap_or(level);
                self.routes[route].rank < self.routes[leader].rank
                    || lead + SURE * (variance(route) + variance(leader)).sqrt() + drift
                        > WORTH_HAVING
            });
            let could_fit = standing.excess() < SURE * variance(route).sqrt() + drift;
            could_lead && could_fit && rounds < MOST_ROUNDS
                || !standing.had_a_fair_round() && rounds < TRIES_FOR_A_FAIR_ROUND
        };
        self.in_play().filter(|&route| Some(route) != leader).filter(is_open).collect()
    }

    /// The standard deviation of one round's logarithm.
    pub(crate) fn noise(&self) -> f64 {
        let (mut squares, mut repeats) = (2.0 * USUAL_NOISE.powi(2), 2);
        for logs in self.standings.iter().map(|standing| standing.logs(self.brief.goal)) {
            let Some(mean) = stats::mean(&logs) else { continue };
            squares += logs.iter().map(|log| (log - mean).powi(2)).sum::<f64>();
            repeats += logs.len() - 1;
        }
        (squares / repeats as f64).sqrt()
    }

    /// No route of a lesser model than one that is within the limits can win.
    pub(crate) fn in_play(&self) -> impl Iterator<Item = usize> {
        let best = self.best_rank().unwrap_or(usize::MAX);
        let is_in = move |&route: &usize| {
            !self.standings[route].is_out() && self.routes[route].rank <= best
        };
        (0..self.routes.len()).filter(is_in)
    }

    fn family(&self, route: usize) -> impl Iterator<Item = usize> {
        (0..self.routes.len())
            .filter(move |&other| self.routes[other].is_family_of(&self.routes[route]))
    }

    /// The seconds until the route's next figure.
    fn price(&self, route: usize) -> f64 {
        let check = if self.standings[route].passed { 0.0 } else { self.check_seconds(route) };
        check + self.round_seconds(route)
    }
}
