//! What pocketbench stores, and all that follows from it alone.
//!
//! A run appends [`Record`]s to a [`ResultsFile`]. A [`Log`] folds them into a [`CellLog`] for each
//! cell, which gives its [`Summary`] by the table of [`metric`]s. [`facet`] says when two cells are
//! alike, [`ratio`] compares two summaries, and a [`Race`] finds the best of several.

mod backfill;
mod cell_log;
mod damage;
mod energy;
pub mod facet;
mod file;
pub mod kernels;
pub mod label;
mod log;
pub mod memory;
pub mod metric;
mod race;
pub mod rates;
pub mod ratio;
mod read;
mod record;
pub mod repeats;
pub mod requirement;
mod spoilage;
pub mod stats;
mod summarize;
pub mod trust;
mod visible;

pub use cell_log::CellLog;
pub use damage::Siblings;
pub use energy::Phase as EnergyPhase;
pub use facet::Facet;
pub use file::ResultsFile;
pub use metric::Metric;
pub use race::{Race, contenders};
pub use read::{Results, read, read_unfinished};
pub use record::*;
pub use requirement::Entrant;
pub use spoilage::Spoilage;
pub use summarize::ACCEPTANCE;
pub use visible::visible;

pub use self::log::{Log, RunLog};
