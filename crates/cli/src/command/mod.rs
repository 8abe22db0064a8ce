//! One file for each subcommand.

pub(crate) mod build;
pub(crate) mod check_runner;
pub(crate) mod clean;
pub(crate) mod compare;
pub(crate) mod completions;
pub(crate) mod devices;
pub(crate) mod doctor;
pub(crate) mod generate;
pub(crate) mod import;
pub(crate) mod models;
pub(crate) mod report;
pub(crate) mod run;
pub(crate) mod schema;
pub(crate) mod suites;
pub(crate) mod tune;

use std::path::Path;

use anyhow::Result;
use clap::{Args, Command};

use crate::suites::Suite;

/// Its keys are `run`'s options, and those that only `tune` has.
pub(crate) fn suite(name: &Path) -> Result<Suite> {
    let run = run::Args::augment_args(Command::new("run"));
    let tune = tune::Args::augment_args(Command::new("tune"));
    let goal = tune.get_arguments().filter(|option| option.get_long() == Some("for"));
    Suite::find(name, &run.args(goal))
}
