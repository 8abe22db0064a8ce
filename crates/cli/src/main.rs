//! The `pocketbench` command. It runs no inference itself, so an engine's crash is a row in the
//! results and never the end of a run.

mod arguments;
mod command;
mod console;
mod exit;
mod filters;
mod invocation;
mod limits;
mod media;
mod options;
#[cfg(test)]
mod options_page;
mod progress;
mod suites;
mod weights;
mod workload;

use std::process::ExitCode;

use anyhow::Context;
use clap::{CommandFactory, Parser};
use pocketbench_measure::interrupt;
use pocketbench_models::LimitedAllocator;

use crate::exit::Exit;

#[global_allocator]
static ALLOCATOR: LimitedAllocator = LimitedAllocator;

/// Which LLM engine, backend and model should you ship on a phone?
#[derive(Parser)]
#[command(name = "pocketbench", version = env!("POCKETBENCH_VERSION"))]
enum Command {
    /// Measure models, store the samples as JSON lines and print a table
    Run(Box<command::run::Args>),
    /// Find the best model, quantisation, engine and settings within your limits
    Tune(Box<command::tune::Args>),
    /// Answer one prompt greedily, to see what an engine really says
    Generate(command::generate::Args),
    /// Print tables from stored results, or rewrite them in a document
    Report(command::report::Args),
    /// Show what changed between two sets of results, and fail on a slowdown
    Compare(command::compare::Args),
    /// Turn the output of llama-bench, MNN, geniex-bench, Genie, ExecuTorch or LiteRT-LM into results
    Import(command::import::Args),
    /// Print the JSON Schema of a line of results
    Schema,
    /// Show what each device that adb can reach is, and the state that it is in
    Devices(command::devices::Args),
    /// Check adb, the NDK, the runners and the device, and give the fix for each fault
    Doctor(command::doctor::Args),
    /// Test that an executable speaks the runner protocol, and give the fix for each fault
    CheckRunner(command::check_runner::Args),
    /// List the catalog, or download and convert a model
    Models(command::models::Args),
    /// List the built-in suites, or print one to copy
    Suites(command::suites::Args),
    /// Build runners, and fetch the libraries that they load
    Build(command::build::Args),
    /// Remove the runners and models that were pushed to a device, or the host's caches
    Clean(command::clean::Args),
    /// Print the script that completes this command in a shell
    Completions(command::completions::Args),
}

fn main() -> ExitCode {
    if let Some(status) = pocketbench_models::render_if_asked() {
        return status;
    }
    match Command::try_parse_from(arguments::all()) {
        Ok(command) => exit::code(dispatch(command)),
        Err(error) => exit::usage(&error),
    }
}

fn dispatch(command: Command) -> anyhow::Result<Exit> {
    console::install();
    let on_interrupt = || {
        if !interrupt::request() {
            std::process::exit(Exit::Interrupted as i32);
        }
    };
    ctrlc::set_handler(on_interrupt).context("can't listen for Ctrl-C")?;
    match command {
        Command::Run(args) => command::run::run(*args),
        Command::Tune(args) => command::tune::run(*args),
        Command::Generate(args) => command::generate::run(args),
        Command::Report(args) => command::report::run(args),
        Command::Compare(args) => command::compare::run(args),
        Command::Import(args) => command::import::run(args),
        Command::Schema => command::schema::run(),
        Command::Devices(args) => command::devices::run(args),
        Command::Doctor(args) => command::doctor::run(args),
        Command::CheckRunner(args) => command::check_runner::run(args),
        Command::Models(args) => command::models::run(args),
        Command::Suites(args) => command::suites::run(args),
        Command::Build(args) => command::build::run(args),
        Command::Clean(args) => command::clean::run(args),
        Command::Completions(args) => command::completions::run(&args, Command::command()),
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    /// clap checks this only in a debug build, and there by a panic.
    #[test]
    fn no_two_groups_of_options_have_one_name() {
        for command in Command::command().get_subcommands() {
            assert!(command.get_groups().map(clap::ArgGroup::get_id).all_unique(), "{command}");
        }
        Command::command().debug_assert();
    }
}
