//! How many seconds each step is expected to take.

use crate::Candidate;
use crate::belief::Belief;

/// A step that was cut is taken to need this many times as long as it had.
const BEYOND_CUT: f64 = 2.0;
/// A logarithm needs a cost above nothing.
const LEAST_SECONDS: f64 = 1e-6;

pub(crate) struct Costs {
    /// Of rounds a second, as routes that are alike in speed are alike in that too.
    pace: Belief,
    routes: Vec<Paid>,
}

#[derive(Clone, Default)]
struct Paid {
    check: Option<f64>,
    rounds: Vec<f64>,
    /// What its next step needs, if its last was cut.
    at_least: f64,
}

impl Costs {
    pub(crate) fn new(routes: &[Candidate]) -> Self {
        Self { pace: Belief::new(routes), routes: vec![Paid::default(); routes.len()] }
    }

    pub(crate) fn checked(&mut self, route: usize, seconds: f64) {
        let paid = &mut self.routes[route];
        (paid.check, paid.at_least) = (Some(seconds), 0.0);
    }

    pub(crate) fn measured(&mut self, route: usize, seconds: f64) {
        let seconds = seconds.max(LEAST_SECONDS);
        self.routes[route].rounds.push(seconds);
        self.routes[route].at_least = 0.0;
        self.pace.observe(route, seconds.recip());
    }

    pub(crate) fn cut(&mut self, route: usize, seconds: f64) {
        let needed = (seconds * BEYOND_CUT).max(LEAST_SECONDS);
        self.routes[route].at_least = needed;
        if needed > self.usual_round(route) {
            self.pace.observe(route, needed.recip());
        }
    }

    pub(crate) fn round(&self, route: usize) -> f64 {
        self.usual_round(route).max(self.routes[route].at_least)
    }

    pub(crate) fn check(&self, route: usize) -> f64 {
        self.routes[route].check.unwrap_or_else(|| {
            let both = self.routes.iter().filter_map(|paid| paid.check.zip(mean(&paid.rounds)));
            let shares: Vec<_> = both.map(|(check, round)| check / round).collect();
            mean(&shares).unwrap_or(1.0) * self.round(route)
        })
    }

    /// Nothing, until some round has been timed.
    fn usual_round(&self, route: usize) -> f64 {
        let Some(own) = mean(&self.routes[route].rounds) else {
            let known = self.routes.iter().any(|paid| !paid.rounds.is_empty());
            return if known { (-self.pace.level(route)).exp() } else { 0.0 };
        };
        // Waits for cooling grow as a phone warms through, so the latest rounds can say more.
        own.max((-self.pace.level(route)).exp())
    }
}

fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}
