mod args;
mod axes;
pub(super) mod dry_run;
mod earlier;
mod external;
mod part;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
pub(crate) use args::Args;
use earlier::Earlier;
use itertools::Itertools;
use pocketbench_build::Runners;
use pocketbench_device::Device;
use pocketbench_measure::{
    Awake, Cache, CellSpec, Cpus, HostLock, ManagedDevice, Preparer, RunEnd, RunSpec, expand, home,
    interrupt, measure, new_run,
};
use pocketbench_report::{Limits, Report, Show};
use pocketbench_results::{ResultsFile, Siblings, Status, Summary};

use crate::exit::Exit;
use crate::invocation::{program, remember, require_plan};
use crate::progress::Bar;
use crate::{console, limits};

/// About as long as a phone can be spared for one question.
const USUAL_BUDGET: Duration = Duration::from_secs(30 * 60);
pub(crate) fn run(args: Args) -> Result<Exit> {
    args.out.as_deref().map(ResultsFile::check).transpose()?;
    if !args.resume {
        return start(&parts_of(args)?, None);
    }
    let cache = Cache::new(&home::find()?);
    let Some(earlier) = Earlier::find(args.out.as_deref(), &cache)? else {
        require_plan("run", args.out.as_deref(), &[])?;
        console::note(earlier::STARTS_ANEW);
        return start(&parts_of(args)?, None);
    };
    let parts = parts_of(earlier.recall(&cache)?.unwrap_or(args))?;
    earlier.check_model_given(names_a_model(&parts))?;
    start(&parts, Some(earlier))
}

/// The options of each part of the run.
fn parts_of(args: Args) -> Result<Vec<Args>> {
    // A suite's own budget may be for `tune`.
    let has_budget = args.budget.is_some();
    let parts = match &args.suite {
        Some(name) => super::suite(name)?.parts(&args.given)?,
        None => vec![args],
    };
    ensure!(
        !has_budget || parts.iter().all(|part| part.precision.is_some()),
        "--budget limits --precision: give both"
    );
    Ok(parts)
}

fn names_a_model(parts: &[Args]) -> bool {
    parts.iter().any(|part| !part.model.is_empty() || part.external.url.is_some())
}

fn start(options: &[Args], earlier: Option<Earlier>) -> Result<Exit> {
    // What concerns the whole run is the same in every part.
    let args = options.first().context("the suite has no part")?;
    let (host, devices) = args.target.open()?;
    let runners = Runners::new(args.build.as_deref(), &host.home)?;
    let parts: Vec<_> = options
        .iter()
        .map(|args| part::spec(args, &host.store, &runners, &devices))
        .try_collect()?;
    let specs: Vec<_> = devices.iter().map(|device| cells_on(device, &parts)).try_collect()?;
    if args.dry_run {
        return dry_run::show(&devices, &specs, &host).map(|()| Exit::Done);
    }

    let mut managed: Vec<_> = devices
        .iter()
        .map(|device| ManagedDevice::open(device, &host, args.waits.limits()))
        .try_collect()?;
    // A device that can't be had has shown that by now, and the builds may take an hour.
    managed.iter_mut().for_each(ManagedDevice::let_go);
    HostLock::check(&devices)?;
    let _awake = Awake::keep();
    let preparer = Preparer::new(host.clone(), &runners, &devices, &specs)?;
    preparer.fetch(&specs)?;
    let _alone = HostLock::take(&devices)?;
    let mut plan = preparer.plan(new_run(args.seed), &specs, &mut managed)?;
    let resumed = earlier.map(|earlier| earlier.continue_with(&mut plan, &host.cache));
    let file = match resumed.transpose()?.flatten() {
        Some(file) => file,
        None => {
            plan.remember(&host.cache)?;
            remember(&host.cache, &plan.run)?;
            let default = || ResultsFile::default_path("run", &plan.run.run);
            ResultsFile::begin(&args.out.clone().unwrap_or_else(default), &plan.run)?
        }
    };

    let (scrubber, budget) =
        (preparer.scrubber(&devices, specs.iter().flatten()), args.budget.unwrap_or(USUAL_BUDGET));
    let measured = measure(plan, &mut managed, &file, &scrubber, &Bar::new(None), budget);
    let outcome = conclude(&measured, args.limits.if_any(), file.path())?;
    let any_ok = measured.rows.iter().any(|row| row.is_ok());
    if !names_a_model(options) && measured.finished && any_ok {
        console::note(
            "That was a very small model. Next, try --model qwen2.5-1.5b (add --synthetic for no download)",
        );
    }
    Ok(outcome)
}

/// It takes no lock, so another run may be using the device.
fn cells_on(device: &Device, parts: &[RunSpec]) -> Result<Vec<CellSpec>> {
    let needs_clocks = parts.iter().any(|part| part.cpus.contains(&Cpus::Big));
    let inventory = if needs_clocks { device.inventory()? } else { None };
    let expansion =
        expand(parts, device, &inventory.map(|seen| seen.vitals.clocks).unwrap_or_default())?;
    expansion.warnings.iter().for_each(console::warn);
    Ok(expansion.cells)
}

fn conclude(end: &RunEnd, limits: Option<Limits>, out: &Path) -> Result<Exit> {
    let RunEnd { rows, finished, errors } = end;
    let report = Report::new(rows).show(Show::BRIEF).licences(&limits::licences);
    let report = limits.into_iter().fold(report, Report::recommend);
    if !rows.is_empty() {
        console::print(&report.render(console::format())?)?;
    }
    errors.iter().map(|error| format!("{error:#}")).unique().for_each(console::error);
    let out = out.display().to_string();
    console::note(format_args!("Results are in {out}"));
    if !finished {
        let out = shlex::try_quote(&out).unwrap_or_default();
        console::note(format_args!("To finish this run: {} run --resume --out {out}", program()));
    }
    let siblings = Siblings::among(&rows.iter().collect_vec());
    let failed = |row: &Summary| {
        matches!(row.status, Status::Failed | Status::WrongOutput)
            || siblings.damage(&row.cell).is_some()
    };
    Ok(if interrupt::requested() {
        Exit::Interrupted
    } else if !finished || rows.iter().any(failed) || !report.meets_limits()? {
        Exit::Failed
    } else {
        Exit::Done
    })
}
