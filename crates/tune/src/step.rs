//! What a search asks for, and what it is told.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Figures, Lineup};

#[derive(Clone, Debug, PartialEq)]
pub enum Next {
    /// Check the route's answers. Like a round, it is to be cut once it has taken `limit`.
    Check {
        route: usize,
        limit: Duration,
    },
    Round {
        route: usize,
        limit: Duration,
    },
    /// Record [`SearchEvent::Confirming`]. The steps that follow are the confirmation's.
    Confirm(Lineup),
    /// Record [`SearchEvent::Searching`]. The confirmation is given up, and the search goes on.
    Search,
    Stop,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SearchEvent {
    /// A check or a round. Its cost is by the wall clock, with any cooling.
    Step {
        route: usize,
        cost: Duration,
        outcome: StepResult,
    },
    Confirming(Lineup),
    Searching,
    /// After a break of any length, in which the device may have changed.
    Resumed {
        new_budget: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepResult {
    /// The answers are right.
    Passed,
    Measured(Figures),
    /// The route can't win, for this reason.
    Dropped(String),
    /// The step reached its limit.
    Cut,
}
