mod args;
mod axes;
mod dry_run;
mod earlier;
mod part;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use pocketbench_device::Device;
use pocketbench_models::Store;
use pocketbench_protocol::{Row, Run, Status};
use pocketbench_report::{Format, best_routes, render_rows};

pub(crate) use args::Args;
use earlier::Earlier;
use part::Part;

use crate::awake::Awake;
use crate::cache::Cache;
use crate::exit::Outcome;
use crate::invocation::{remember, require_plan};
use crate::measure::{Matrix, Measured, Plan, ResultsFile, Scrubber, measure};
use crate::options::{distinct, product};
use crate::reference::Reference;
use crate::runners::Runners;
use crate::station::{HostLock, Station};
use crate::suites::Suite;
use crate::wanted::Wanted;
use crate::{console, home, interrupt};

/// About as long as a phone can be spared for one question.
const USUAL_BUDGET: Duration = Duration::from_secs(30 * 60);
/// At a minute a cell, so many take a week.
const MOST_COMBINATIONS: usize = 10_000;

pub(crate) fn run(args: Args) -> Result<Outcome> {
    let home = home::find()?;
    args.out.as_deref().map(ResultsFile::check).transpose()?;
    if !args.resume {
        return start(&expand(args)?, &home, None);
    }
    let cache = Cache::new(&home);
    let Some(earlier) = Earlier::find(args.out.clone(), &cache)? else {
        require_plan("run", args.out.as_deref(), &[])?;
        console::note(earlier::STARTS_ANEW);
        return start(&expand(args)?, &home, None);
    };
    let parts = expand(earlier.recall(&cache)?.unwrap_or(args))?;
    earlier.check_model_given(names_a_model(&parts))?;
    start(&parts, &home, Some(earlier))
}

pub(super) fn suite(name: &Path) -> Result<Suite> {
    Suite::find(name, &<Args as clap::Args>::augment_args(clap::Command::new("run")))
}

/// The options of each part of the run.
fn expand(args: Args) -> Result<Vec<Args>> {
    let parts = match &args.suite {
        Some(name) => suite(name)?.parts(&args.given)?,
        None => vec![args],
    };
    ensure!(
        parts.iter().map(Args::combinations).fold(0, usize::saturating_add) <= MOST_COMBINATIONS,
        "the lists multiply to over {MOST_COMBINATIONS} cells: shorten them, or make several runs"
    );
    Ok(parts)
}

fn names_a_model(parts: &[Args]) -> bool {
    parts.iter().any(|part| !part.model.is_empty() || part.outside.url.is_some())
}

fn start(options: &[Args], home: &Path, earlier: Option<Earlier>) -> Result<Outcome> {
    // What concerns the whole run is the same in every part.
    let args = options.first().context("the suite has no part")?;
    ensure!(
        args.budget.is_none() || args.precision.is_some(),
        "--budget limits --precision: give both"
    );
    // The quick checks come first, as the builds and downloads below can take many minutes.
    let store = Store::new(home.into());
    let parts = options.iter().map(|args| Part::new(args, &store)).collect::<Result<Vec<_>>>()?;
    let host = Device::host(home)?;
    let devices = pocketbench_device::select(&args.target.device, home)?;
    let runners = Runners::new(args.build.as_deref(), home)?;
    let parts = parts.into_iter().map(|mut part| Ok((part.engines(&runners, &devices)?, part)));
    let parts = parts.collect::<Result<Vec<_>>>()?;
    let limits = args.target.limits();
    let stations = devices.iter().map(|it| Station::open(it, limits.timeout, args.patience));
    let mut stations = stations.collect::<Result<Vec<_>>>()?;
    product(&stations, options).try_for_each(|(station, it)| station.cores(&it.cpus).map(drop))?;
    if args.dry_run {
        return dry_run::show(&parts, &stations, &store).map(|()| Outcome::Done);
    }
    HostLock::check(&devices)?;
    Wanted::preflight(&store, parts.iter().flat_map(|(_, part)| &part.models))?;

    let _awake = Awake::keep();
    let build = |(engines, part): &(Vec<_>, Part)| {
        // A server or a bundle has no need of the reference runner.
        if part.models.is_empty() {
            return Ok(Vec::new());
        }
        runners.build(engines, &part.args.backends(), &host, &devices)
    };
    let unbuilt = parts.iter().map(build).collect::<Result<Vec<_>>>()?;
    let reference = Reference { host: &host, limits, cache: Cache::new(home) };
    let mut matrices = Vec::new();
    for ((engines, part), unbuilt) in parts.into_iter().zip(unbuilt) {
        matrices.push(part.prepare((engines, unbuilt), &store, &reference)?);
    }
    let _alone = HostLock::take(&devices)?;
    let scrubber = Scrubber::new(home, &devices, matrices.iter().flat_map(Matrix::files))
        .with_prompts(matrices.iter().filter_map(|matrix| matrix.prompts.as_ref()));
    let mut plan = Plan::new(new_run(args.seed), &matrices, &mut stations)?;
    let resumed = earlier.map(|earlier| earlier.continue_with(&mut plan, &reference.cache));
    let file = match resumed.transpose()?.flatten() {
        Some(file) => file,
        None => {
            plan.remember(&reference.cache)?;
            remember(&reference.cache, &plan.run)?;
            let default = || ResultsFile::default_path("run", &plan.run.run);
            ResultsFile::begin(&args.out.clone().unwrap_or_else(default), &plan.run)?
        }
    };

    let measured =
        measure(plan, &mut stations, &file, &scrubber, args.budget.unwrap_or(USUAL_BUDGET));
    let outcome = conclude(&measured, file.path())?;
    let any_ok = measured.rows.iter().any(|row| row.status == Status::Ok);
    if !names_a_model(options) && measured.finished && any_ok {
        console::note(
            "That was a very small model. Next, try --model qwen2.5-1.5b (add --synthetic for no download)",
        );
    }
    Ok(outcome)
}

pub(super) fn new_run(seed: Option<u32>) -> Run {
    let now = Timestamp::now();
    Run {
        // The random part keeps apart runs that start in the same second on several machines.
        run: format!("{}-{:06x}", now.strftime("%Y-%m-%d-%H%M%S"), fastrand::u32(..1 << 24)),
        started: format!("{now:.0}"),
        pocketbench: env!("CARGO_PKG_VERSION").into(),
        seed: seed.unwrap_or_else(|| fastrand::u32(..)),
    }
}

fn conclude(Measured { rows, finished, errors }: &Measured, out: &Path) -> Result<Outcome> {
    if !rows.is_empty() {
        console::print(&render_rows(rows, Format::Table)?)?;
        best_routes(rows).iter().for_each(console::note);
    }
    distinct(errors.iter().map(|error| format!("{error:#}"))).iter().for_each(console::error);
    let out = out.display().to_string();
    console::note(format_args!("Results are in {out}"));
    if !finished {
        let out = shlex::try_quote(&out).unwrap_or_default();
        console::note(format_args!("To finish this run: pocketbench run --resume --out {out}"));
    }
    let failed = |row: &Row| matches!(row.status, Status::Failed | Status::WrongOutput);
    Ok(if interrupt::requested() {
        Outcome::Interrupted
    } else if !finished || rows.iter().any(failed) {
        Outcome::Failed
    } else {
        Outcome::Done
    })
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::Command;

    #[test]
    fn lists_that_multiply_beyond_any_run_are_refused_before_they_are_combined() {
        let list = Vec::from_iter((1..=100).map(|number| number.to_string())).join(",");
        let parts = |options: &[&str]| {
            let lists = options.iter().map(|option| format!("--{option}={list}"));
            let words = ["pocketbench".into(), "run".into()].into_iter().chain(lists);
            let Command::Run(args) = Command::parse_from(words) else { panic!("another command") };
            expand(*args).map(|parts| parts.len()).map_err(|error| error.to_string())
        };
        assert_eq!(parts(&["threads", "batch"]), Ok(1));
        let all = [
            "engine",
            "backend",
            "model",
            "threads",
            "batch",
            "context",
            "gen-tokens",
            "gpu-layers",
            "cpu-variant",
            "draft",
        ];
        for options in [&all[..3], &all[..]] {
            assert!(parts(options).unwrap_err().contains("over 10000 cells"));
        }
    }
}
