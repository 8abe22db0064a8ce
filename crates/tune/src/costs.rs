//! How many seconds each step is expected to take.

use pocketbench_results::stats;

use crate::{Goal, Search};

/// A step that was cut is taken to need this many times as long as it had.
const BEYOND_CUT: f64 = 2.0;

/// What one route's steps have taken.
#[derive(Clone, Default)]
pub(crate) struct Paid {
    pub(crate) check: Option<f64>,
    /// Its latest: waits for cooling grow as a phone warms through.
    pub(crate) round: Option<f64>,
    /// How long its last step had, if that was cut.
    pub(crate) cut: f64,
}

impl Search {
    pub(crate) fn round_seconds(&self, route: usize) -> f64 {
        self.usual(route, |paid| paid.round).unwrap_or(0.0).max(BEYOND_CUT * self.paid[route].cut)
    }

    pub(crate) fn check_seconds(&self, route: usize) -> f64 {
        self.usual(route, |paid| paid.check).unwrap_or(0.0)
    }

    /// A finalist also scores the text, a token at a time.
    pub(crate) fn quality_seconds(&self, route: usize) -> f64 {
        let decode = self.standings[route].level(Goal::Decode);
        decode.map_or(0.0, |log| f64::from(self.brief.quality_tokens) / log.exp())
    }

    /// Its own, or else the middle of its family's, or else of all routes' for a model of its size.
    fn usual(&self, route: usize, step: fn(&Paid) -> Option<f64>) -> Option<f64> {
        let own = &self.routes[route];
        let among = |family_only: bool| {
            let others = self.routes.iter().zip(&self.paid);
            let others = others.filter(|(other, _)| !family_only || other.is_family_of(own));
            let scaled =
                others.filter_map(|(other, paid)| Some(step(paid)? * own.bytes / other.bytes));
            stats::median(scaled.collect())
        };
        step(&self.paid[route]).or_else(|| among(true)).or_else(|| among(false))
    }
}
