//! Which route to try next.

use std::time::Duration;

use statrs::distribution::{Continuous, ContinuousCDF, Normal};

use crate::belief::{Belief, Estimate};
use crate::figures::TIE;
use crate::{Next, Search};

/// A route is a rival until it is this many standard deviations short of beating the leader by
/// [`WORTH_HAVING`]. Each then has about one chance in a hundred of being wrongly let go.
const SURE: f64 = 2.3;
const WORTH_HAVING: f64 = 0.02;
/// The phase that is not the goal only gets a look at routes that are about as likely as not to
/// beat its leader.
const CURIOUS: f64 = 0.5;

/// Noise is only known from repeats, and one lucky round must not end the search.
const LEADERS_ROUNDS: u32 = 3;

/// A step may take this share of the search's time, or this many times what is expected of it,
/// whichever is more. One very slow route then can't use up the time of all the others.
const GREATEST_SHARE: f64 = 1.0 / 3.0;
const OVERRUN: f64 = 3.0;

impl Search {
    /// The search's next step; `None` if none is both worth taking and fits.
    pub(crate) fn explore(&self, left: f64) -> Option<Next> {
        // With one route timed there is nothing to confirm yet, so a second is worth the reserve.
        let alone = || self.ranking(&self.aim).len() == 1;
        let opponent = || self.step_within(left, false).filter(|_| alone());
        self.step_within(left - self.reserve(left), true).or_else(opponent)
    }

    fn step_within(&self, free: f64, repeats: bool) -> Option<Next> {
        let fits = |&route: &usize| {
            self.price(route) < free && (repeats || self.standings[route].rounds == 0)
        };
        let route = self.wanted(&fits)?;
        let standing = &self.standings[route];
        let limit = if route == self.default {
            free
        } else {
            (free * GREATEST_SHARE).max(self.price(route) * OVERRUN).min(free)
        };
        let limit = Duration::try_from_secs_f64(limit).unwrap_or(Duration::MAX);
        Some(match standing.passed {
            true => Next::Round { route, limit },
            false => Next::Check { route, limit },
        })
    }

    fn wanted(&self, fits: &dyn Fn(&usize) -> bool) -> Option<usize> {
        let untried = || self.in_play().filter(|&route| self.standings[route].rounds == 0);
        // The default goes first, and a route that has just passed its check gets its round.
        let begun = |route: &usize| self.standings[*route].passed && !self.standings[*route].cut;
        let first = untried().filter(|route| *route == self.default || begun(route)).find(fits);
        let Some(&leader) = self.ranking(&self.aim).first().filter(|_| first.is_none()) else {
            return first.or_else(|| untried().find(fits));
        };

        let rivals = self.rivals(leader).filter(fits);
        if let Some(rival) = self.most_promising(&self.aim, leader, rivals) {
            let leader_says_more = self.aim.gain(leader, rival) > self.aim.gain(rival, leader);
            let repeat = self.standings[rival].rounds > 0 && leader_says_more && fits(&leader);
            return Some(if repeat { leader } else { rival });
        }
        if self.standings[leader].rounds < LEADERS_ROUNDS && fits(&leader) {
            return Some(leader);
        }
        // The default needs an opponent, even one that is sure to lose.
        if self.ranking(&self.aim).len() == 1 {
            return self.most_promising(&self.aim, leader, untried().filter(fits));
        }
        self.phases.iter().find_map(|(_, belief)| {
            let leader = *self.ranking(belief).first()?;
            let hopeful = |route: &usize| {
                let lead = belief.lead(*route, leader);
                lead.mean + CURIOUS * lead.deviation > TIE
            };
            self.most_promising(belief, leader, untried().filter(hopeful).filter(fits))
        })
    }

    /// The routes that could still beat `leader`.
    pub(crate) fn rivals(&self, leader: usize) -> impl Iterator<Item = usize> {
        self.in_play().filter(move |&route| {
            let lead = self.aim.lead(route, leader);
            let hopeful = lead.mean + SURE * lead.deviation > WORTH_HAVING;
            route != leader && (hopeful || !self.knows_family_of(route))
        })
    }

    /// No engine or backend is let go on the strength of others' figures alone.
    fn knows_family_of(&self, route: usize) -> bool {
        let mut all = self.routes.iter().zip(&self.standings);
        all.any(|(other, standing)| standing.rounds > 0 && other.is_family_of(&self.routes[route]))
    }

    fn in_play(&self) -> impl Iterator<Item = usize> {
        (0..self.routes.len()).filter(|&route| self.standings[route].dropped.is_none())
    }

    /// The one that is expected to add the most to the leader's figure, for each second.
    fn most_promising(
        &self,
        belief: &Belief,
        leader: usize,
        routes: impl Iterator<Item = usize>,
    ) -> Option<usize> {
        let promise = |route| {
            improvement(belief.lead(route, leader)) * self.chance_of_passing(route)
                / self.price(route)
        };
        let promises = routes.map(|route| (route, promise(route)));
        promises.min_by(|a, b| b.1.total_cmp(&a.1)).map(|(route, _)| route)
    }

    /// A bad driver usually spoils its whole family, whose other routes therefore wait.
    fn chance_of_passing(&self, route: usize) -> f64 {
        if self.standings[route].passed {
            return 1.0;
        }
        let family = self.routes.iter().zip(&self.standings);
        let family = family.filter(|(other, _)| other.is_family_of(&self.routes[route]));
        let (good, bad) = family.fold((1.0, 0.0), |(good, bad), (_, standing)| match standing {
            standing if standing.dropped.is_some() || standing.cut => (good, bad + 1.0),
            standing if standing.passed => (good + 1.0, bad),
            _ => (good, bad),
        });
        f64::powi(good / (good + bad), 2)
    }

    /// The seconds until the route's next figure.
    fn price(&self, route: usize) -> f64 {
        let check = if self.standings[route].passed { 0.0 } else { self.costs.check(route) };
        check + self.costs.round(route)
    }
}

/// The expected value of a lead, counting a loss as nothing.
fn improvement(Estimate { mean, deviation }: Estimate) -> f64 {
    let (normal, z) = (Normal::standard(), mean / deviation);
    deviation * normal.pdf(z) + mean * normal.cdf(z)
}
