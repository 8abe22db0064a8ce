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
