//! The command line that began a run or a tuning, kept so that `--resume` needs no other option.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, bail};
use clap::Parser;
use pocketbench_measure::{Cache, CacheKind};
use pocketbench_results::{Log, ResultsFile, Run};
use serde::{Deserialize, Serialize};

/// Options that say how to go on, and not what to measure.
const BESIDE_THE_PLAN: [&str; 10] = [
    "--budget",
    "--resume",
    "--out",
    "--device",
    "--timeout",
    "--cooldown",
    "--cooldown-budget",
    "--throttle-repeats",
    "--reconnect",
    "--ignore-memory",
];

/// The arguments that this process goes by, if they are not just its own.
static RECALLED: OnceLock<Vec<OsString>> = OnceLock::new();

/// How a run was started.
#[derive(Serialize, Deserialize)]
struct Invocation {
    folder: OsString,
    /// From the subcommand's name on.
    arguments: Vec<OsString>,
}

#[derive(Parser)]
#[command(args_override_self = true)]
struct Again<A: clap::Args> {
    #[command(flatten)]
    args: A,
}

/// If `--resume` came with no plan: the run's own options, with any that are given now, and this
/// process moves to its folder.
pub(crate) fn options_of<A: clap::Args>(
    cache: &Cache,
    run: &str,
    further: &[&str],
) -> Result<Option<A>> {
    let invocation = cache.slot(CacheKind::Runs, &run)?.get();
    let Some(Invocation { folder, arguments }) = invocation.filter(|_| names_no_plan(further))
    else {
        return Ok(None);
    };
    let remedy = || format!("can't start run {run} as it was: give its options too");
    env::set_current_dir(&folder)
        .with_context(|| folder.display().to_string())
        .with_context(remedy)?;
    let arguments =
        RECALLED.get_or_init(|| arguments.into_iter().chain(own_arguments().skip(1)).collect());
    Ok(Some(Again::try_parse_from(arguments).ok().with_context(remedy)?.args))
}

pub(crate) fn remember(cache: &Cache, run: &Run) -> Result<()> {
    // With no folder to go back to, `--resume` just needs the options again.
    if let Ok(folder) = env::current_dir() {
        let arguments = RECALLED.get().cloned().unwrap_or_else(|| own_arguments().collect());
        let invocation = Invocation { folder: folder.into(), arguments };
        cache.slot(CacheKind::Runs, &run.run)?.put(&invocation);
    }
    Ok(())
}

/// The file that `--resume` is for: `out`, or else the newest that this `command` has named itself.
pub(crate) fn reopen(out: Option<&Path>, command: &str) -> Result<Option<(ResultsFile, Log)>> {
    let path =
        out.map(Into::into).or_else(|| ResultsFile::newest(command)).filter(|path| path.is_file());
    // A run's own options may lead to another folder.
    path.map(|path| ResultsFile::reopen(&std::path::absolute(path)?)).transpose()
}

/// With no run or tuning to resume in `out`, only a plan can start one.
pub(crate) fn require_plan(what: &str, out: Option<&Path>, further: &[&str]) -> Result<()> {
    if !names_no_plan(further) {
        return Ok(());
    }
    let (cause, remedy) = match out {
        Some(out) if out.exists() => (format!("{} holds none", out.display()), "name another file"),
        Some(out) => (format!("{} does not exist", out.display()), "check the name"),
        None => ("results/ in this folder holds none".into(), "name its file with --out"),
    };
    bail!("there is no {what} to resume, as {cause}: {remedy}, or start it again with its options")
}

/// How a shell in this folder can start this program again. A script runs it by its whole path.
pub(crate) fn program() -> String {
    let called = PathBuf::from(env::args_os().next().unwrap_or_default());
    let near = env::current_dir()
        .ok()
        .and_then(|here| Some(Path::new(".").join(called.strip_prefix(here).ok()?)));
    let path = near.unwrap_or(called).display().to_string();
    shlex::try_quote(&path).unwrap_or_default().into()
}

fn own_arguments() -> impl Iterator<Item = OsString> {
    crate::arguments::all().into_iter().skip(1)
}

/// Whether the command line leaves what to measure to the run that it resumes. A command may have
/// `further` options that do.
pub(crate) fn names_no_plan(further: &[&str]) -> bool {
    let words = own_arguments().map(|word| word.to_string_lossy().into_owned());
    let mut options = words.filter(|word| word.starts_with("--"));
    let is_beside = |name: &str| BESIDE_THE_PLAN.contains(&name) || further.contains(&name);
    options.all(|word| is_beside(word.split('=').next().unwrap_or_default()))
}
