//! What a search asks for, and what it is told.

use std::time::Duration;

use pocketbench_results::DeviceProfile;
use serde::{Deserialize, Serialize};

use crate::{Figures, Lineup, Shortfall};

#[derive(Clone, Debug, PartialEq)]
pub enum Next {
    /// Take a few seconds to see whether the route could meet the limits at all.
    Glance {
        route: usize,
        limit: Duration,
    },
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
    /// A glance, a check or a round. Its cost is by the wall clock, with any cooling.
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
    /// A glance didn't rule it out.
    Promising,
    /// The answers are right.
    Passed,
    Measured(Figures),
    /// The route can't win, for this reason.
    Dropped(String),
    /// It can't meet a limit.
    Missed(Shortfall),
    /// The step reached its limit.
    Cut,
}

impl StepResult {
    /// For a tuning of several devices.
    pub(crate) fn say_where(&mut self, device: &DeviceProfile) {
        let text = match self {
            Self::Dropped(text)
            | Self::Missed(Shortfall { text, .. })
            | Self::Measured(Figures { shortfall: Some(Shortfall { text, .. }), .. }) => text,
            _ => return,
        };
        text.insert_str(0, &format!("on {} {:.4}: ", device.name, device.id));
    }
}
