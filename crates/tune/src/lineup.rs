//! A confirmation's routes and rounds. They are fixed before the first round: an interval is only
//! true if the rounds don't stop when they look good.

use serde::{Deserialize, Serialize};

/// The best routes for prefill and for decode get figures but no interval: one round in each order.
pub(crate) const OTHERS_ROUNDS: u32 = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lineup {
    /// The default or, if that is out, the second best.
    pub baseline: usize,
    /// The best of the rest, if any is left.
    pub challenger: Option<usize>,
    /// The best for prefill and for decode, unless they are among those two.
    pub others: Vec<usize>,
    pub rounds: u32,
    /// There was no time for all that was wanted.
    pub(crate) hurried: bool,
}

impl Lineup {
    pub fn routes(&self) -> impl Iterator<Item = usize> {
        self.pair().chain(self.others.iter().copied())
    }

    pub fn rounds_of(&self, route: usize) -> u32 {
        if self.others.contains(&route) { OTHERS_ROUNDS.min(self.rounds) } else { self.rounds }
    }

    pub(crate) fn pair(&self) -> impl Iterator<Item = usize> {
        [self.baseline].into_iter().chain(self.challenger)
    }
}
