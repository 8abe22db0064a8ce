//! From a matrix of settings to stored results.

mod bandwidth;
mod greeting;
mod identity;
mod order;
mod outside;
mod own_stream;
mod plan;
mod precision;
mod progress;
mod results_file;
mod results_lock;
mod resume;
mod rounds;
mod route;
mod run_off;
mod runner_steps;
mod scheduler;
mod scrub;
mod stepper;
mod steps;
mod tally;
mod variants;
mod working_set;
mod workload;

pub(crate) use greeting::WELL_KNOWN_BACKENDS;
pub(crate) use identity::Identity;
pub(crate) use outside::{Bundled, SERVER_BACKEND};
pub(crate) use plan::{Matrix, Plan, settings_for};
pub(crate) use results_file::ResultsFile;
pub(crate) use resume::{StoredRun, is_requantised};
pub(crate) use rounds::Rounds;
pub(crate) use scheduler::{Measured, measure};
pub(crate) use scrub::Scrubber;
pub(crate) use stepper::{Stepped, Stepper, Turn};
pub(crate) use variants::{Layout, Variants, backends_of};
pub(crate) use workload::{context_for, context_within, control_for};
