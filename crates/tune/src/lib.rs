//! Finds a device's best correct route within a budget, with no I/O and no clock of its own.
//!
//! A [`Search`] says what to do [`next`](Search::next), and is told each [`Event`] that came of it.
//! Its state follows from the events alone, so recording stored ones again resumes it. It ends in a
//! [`Finding`], whose figures all come from the fresh rounds of the confirmation.

mod belief;
mod confirmation;
mod costs;
mod crossing;
mod explore;
mod figures;
mod finding;
mod lineup;
mod prior;
mod route;
mod search;
mod step;

pub use crossing::Crossing;
pub use figures::{Figures, Goal, Timing};
pub use finding::{Best, Comparison, Fate, Finding, Verdict};
pub use lineup::Lineup;
pub use route::Route;
pub use search::Search;
pub use step::{Event, Next, Outcome};

/// Routes that are within this share of each other have no real difference.
const TIE: f64 = 0.03;

const PHASES: [Goal; 2] = [Goal::Prefill, Goal::Decode];
