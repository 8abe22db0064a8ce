//! Finds the best correct route within an app's limits, and within a budget of time.
//!
//! A [`Shortlist`] has the models that are worth timing, [`Space`] lists the routes, a [`Tuner`] measures the steps that the search chooses, and a
//! [`Journal`] keeps them. The search has no I/O and no clock of its own.
//!
//! A [`Search`] says what to do [`next`](Search::next), and is told each [`SearchEvent`] that came of it.
//! Its state follows from the events alone, so recording stored ones again resumes it. It ends in a
//! [`Finding`], whose figures all come from the fresh rounds of the confirmation.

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
mod ledger;
mod lineup;
mod offer;
mod planning;
mod routes;
mod search;
mod shortlist;
mod snippet;
mod space;
mod standing;
mod step;
mod tuner;

pub use candidate::Candidate;
pub use crossing::Crossing;
pub use figures::{CaseRates, Figures, Goal, Shortfall};
pub use finding::{Advantage, Best, Fate, Finding, HeadToHead};
pub use fitness::Demands;
pub use journal::{FILE_KIND, Journal, Stage, StoredTuning};
pub use lineup::Lineup;
pub use offer::Offer;
pub use routes::Route;
pub use search::{Brief, Search};
pub use shortlist::Shortlist;
pub use snippet::snippet;
pub use space::Space;
pub use step::{Next, SearchEvent, StepResult};
pub use tuner::Tuner;
