//! What the rounds so far say of one figure of every route, measured or not.
//!
//! A round reads the route's logarithm, plus the device's drift, plus noise. For one guess at the
//! landscape's shape and at the noise, that is a Kalman filter. A belief runs one for each guess, and
//! weighs them by how well they foretold the rounds.

use crate::Candidate;
use crate::prior::{SHAPES, Shape};

/// A round's noise, from a cool and idle phone's to a busy computer's, and how likely each is.
const NOISES: [(f64, f64); 5] = [(0.01, 0.1), (0.02, 0.2), (0.035, 0.4), (0.07, 0.2), (0.14, 0.1)];

/// Drift is a random walk with steps of this size, so rounds that ran far apart say less about each
/// other. It follows 10% over a search of fifty rounds.
const DRIFT_PER_ROUND: f64 = 0.007;
/// After a break, the device may be in any state.
const DRIFT_PER_BREAK: f64 = 0.2;
/// Nothing is known of a figure's size until the first round.
const ANY_SIZE: f64 = 10.0;

/// A logarithm, or a difference of two.
#[derive(Clone, Copy)]
pub(crate) struct Estimate {
    pub(crate) mean: f64,
    pub(crate) deviation: f64,
}

pub(crate) struct Belief {
    filters: Vec<Filter>,
}

/// Its state is each route's logarithm, and then the drift.
struct Filter {
    noise: f64,
    mean: Vec<f64>,
    covariance: Vec<Vec<f64>>,
    log_evidence: f64,
    weight: f64,
}

impl Belief {
    pub(crate) fn new(routes: &[Candidate]) -> Self {
        let guesses = SHAPES.iter().flat_map(|shape| NOISES.map(|noise| (shape, noise)));
        let filters = guesses.map(|(shape, noise)| Filter::new(routes, shape, noise)).collect();
        let mut belief = Self { filters };
        belief.weigh();
        belief
    }

    /// `figure` is positive and finite.
    pub(crate) fn observe(&mut self, route: usize, figure: f64) {
        self.filters.iter_mut().for_each(|filter| filter.observe(route, figure.ln()));
        self.weigh();
    }

    pub(crate) fn take_break(&mut self) {
        self.filters.iter_mut().for_each(|filter| filter.drift(DRIFT_PER_BREAK));
    }

    /// The logarithm that a round of the route would give now.
    pub(crate) fn level(&self, route: usize) -> f64 {
        self.average(|filter| filter.mean[route] + filter.mean[filter.drift_index()])
    }

    /// How far `route` is ahead of `other`.
    pub(crate) fn lead(&self, route: usize, other: usize) -> Estimate {
        let lead = |filter: &Filter| filter.mean[route] - filter.mean[other];
        let mean = self.average(lead);
        let variance = self.average(|filter| {
            let of = &filter.covariance;
            of[route][route] + of[other][other] - 2.0 * of[route][other]
                + (lead(filter) - mean).powi(2)
        });
        Estimate { mean, deviation: variance.max(f64::EPSILON).sqrt() }
    }

    /// How much variance a round of `route` would take out of its lead over `other`.
    pub(crate) fn gain(&self, route: usize, other: usize) -> f64 {
        self.average(|filter| {
            let shared = filter.with_round(route, route) - filter.with_round(other, route);
            shared.powi(2) / filter.round_variance(route)
        })
    }

    pub(crate) fn noise(&self) -> f64 {
        self.average(|filter| filter.noise)
    }

    fn average(&self, of: impl Fn(&Filter) -> f64) -> f64 {
        self.filters.iter().map(|filter| filter.weight * of(filter)).sum()
    }

    fn weigh(&mut self) {
        let best = self.filters.iter().map(|filter| filter.log_evidence).fold(f64::MIN, f64::max);
        let odds = |filter: &Filter| (filter.log_evidence - best).exp();
        let total: f64 = self.filters.iter().map(odds).sum();
        self.filters.iter_mut().for_each(|filter| filter.weight = odds(filter) / total);
    }
}

impl Filter {
    fn new(routes: &[Candidate], shape: &Shape, (noise, chance): (f64, f64)) -> Self {
        let row = |(i, a)| {
            let others = routes.iter().enumerate();
            let others = others.map(|(j, b)| ANY_SIZE.powi(2) + shape.covariance(a, b, i == j));
            others.chain([0.0]).collect()
        };
        let drift = vec![0.0; routes.len() + 1];
        Self {
            noise,
            mean: routes.iter().map(|route| shape.mean(route)).chain([0.0]).collect(),
            covariance: routes.iter().enumerate().map(row).chain([drift]).collect(),
            log_evidence: chance.ln(),
            weight: 0.0,
        }
    }

    fn drift_index(&self) -> usize {
        self.mean.len() - 1
    }

    fn drift(&mut self, size: f64) {
        let drift = self.drift_index();
        self.covariance[drift][drift] += size.powi(2);
    }

    /// The covariance of one part of the state with a round of `route`.
    fn with_round(&self, part: usize, route: usize) -> f64 {
        self.covariance[part][route] + self.covariance[part][self.drift_index()]
    }

    fn round_variance(&self, route: usize) -> f64 {
        self.with_round(route, route)
            + self.with_round(self.drift_index(), route)
            + self.noise.powi(2)
    }

    fn observe(&mut self, route: usize, logarithm: f64) {
        self.drift(DRIFT_PER_ROUND);
        let variance = self.round_variance(route);
        let surprise = logarithm - self.mean[route] - self.mean[self.drift_index()];
        self.log_evidence -= (surprise.powi(2) / variance + variance.ln()) / 2.0;

        let links: Vec<_> = (0..self.mean.len()).map(|part| self.with_round(part, route)).collect();
        for ((mean, row), link) in self.mean.iter_mut().zip(&mut self.covariance).zip(&links) {
            let gain = link / variance;
            *mean += gain * surprise;
            row.iter_mut().zip(&links).for_each(|(entry, other)| *entry -= gain * other);
        }
    }
}
