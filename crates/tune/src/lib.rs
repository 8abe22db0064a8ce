//! Finds a device's best correct route within a budget.
//!
//! [`Space`] lists the routes, a [`Tuner`] measures the steps that the search chooses, and a
//! [`Journal`] keeps them. The search has no I/O and no clock of its own.
//!
//! A [`Search`] says what to do [`next`](Search::next), and is told each [`SearchEvent`] that came of it.
//! Its state follows from the events alone, so recording stored ones again resumes it. It ends in a
//! [`Finding`], whose figures all come from the fresh rounds of the confirmation.

mod belief;
mod candidate;
pub mod cases;
mod confirmation;
mod costs;
mod crossing;
mod explore;
mod figures;
mod finding;
mod fitness;
mod journal;
mod lineup;
mod planning;
mod prior;
mod search;
mod snippet;
mod space;
mod standing;
mod step;
mod tuner;

pub use candidate::Candidate;
pub use crossing::Crossing;
pub use figures::{CaseRates, Figures, Goal};
pub use finding::{Advantage, Best, Fate, Finding, HeadToHead};
pub use journal::{FILE_KIND, Journal, Stage, StoredTuning};
pub use lineup::Lineup;
pub use search::Search;
pub use snippet::snippet;
pub use space::Space;
pub use step::{Next, SearchEvent, StepResult};
pub use tuner::Tuner;
