//! The `run` that holds a tuning's choice to the same work and limits, as CI would.

use std::ffi::OsString;

use clap::{Args as _, Command};
use itertools::Itertools;
use pocketbench_measure::CellSpec;
use pocketbench_models::Store;
use pocketbench_results::Cell;
use pocketbench_tune::cases;

use super::Args;
use crate::invocation::program;

/// Every other option of `tune` means the same to `run`.
const OF_THE_SEARCH: [&str; 10] =
    ["suite", "model", "quant", "engine", "for", "budget", "gen-tokens", "out", "resume", "json"];

/// Its words, for a shell. `model` is what the `route` was made from.
pub(super) fn command(
    args: &Args,
    store: &Store,
    model: &CellSpec,
    route: &Cell,
) -> Option<Vec<String>> {
    let options = Args::augment_args(Command::new("tune"));
    let given = args.given.options(&options).into_iter();
    let kept = given.filter(|(name, _)| !OF_THE_SEARCH.contains(name)).flat_map(|(_, words)| words);
    let source = &model.model.ours()?.source;
    let (name, quant) = args.weights.naming(source, &args.model_names(), store)?;
    let lengths =
        args.workload.is_usual().then(|| cases::prompt_tokens(args.goal).iter().join(","));
    let chosen = [
        ("prompt-tokens", lengths),
        ("gen-tokens", Some(model.workload.gen_tokens.to_string())),
        ("model", Some(name.into())),
        ("quant", quant.map(|quant| quant.to_string())),
        ("engine", Some(route.engine.to_string())),
        ("backend", (!route.backend.is_cpu()).then(|| route.backend.to_string())),
        ("threads", route.threads.map(|threads| threads.to_string())),
        ("cpus", route.launch.cores()),
        ("cpu-variant", route.launch.cpu_variant.clone()),
    ];
    let settings = route.settings.chosen();
    let settings = settings.map(|own| (own.field.replace('_', "-"), own.word().map(String::from)));
    let chosen = chosen.into_iter().map(|(name, value)| (name.to_owned(), value)).chain(settings);
    let chosen = chosen.filter_map(|(name, value)| Some(format!("--{name}={}", value?).into()));
    let options: Vec<_> = kept.chain(chosen).map(quoted).collect::<Option<_>>()?;
    // A fresh checkout in CI has no command until its script has built one.
    let script = args.build.as_ref().map(|checkout| checkout.join("scripts/pocketbench.sh"));
    let script = script.filter(|script| cfg!(unix) && script.is_file());
    let program = script.and_then(|script| quoted(script.into())).unwrap_or_else(program);
    Some([vec![format!("{program} run")], options].concat())
}

/// An option's name stays bare, which the shell's own rules would put in quotes for its `=`.
fn quoted(word: OsString) -> Option<String> {
    let word = word.to_str().filter(|word| !word.contains(char::is_control))?;
    let (name, value) = match word.split_once('=').filter(|_| word.starts_with("--")) {
        Some((name, value)) => (format!("{name}="), value),
        None => (String::new(), word),
    };
    Some(name + &shlex::try_quote(value).ok()?)
}
