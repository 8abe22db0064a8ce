mod args;
mod conclusion;
mod field;
mod gate;
mod text;
mod verdict;

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
pub(crate) use args::Args;
use conclusion::Conclusion;
use itertools::{Itertools, iproduct};
use pocketbench_build::Runners;
use pocketbench_measure::{
    Awake, Cache, CellSpec, HostLock, ManagedDevice, Measurement, Preparer, StoredRun, home,
    interrupt,
};
use pocketbench_results::ResultsFile;
use pocketbench_tune::{
    Demands, FILE_KIND, Journal, Route, SearchEvent, Shortlist, Stage, StoredTuning, Tuner,
};

use super::run::dry_run;
use crate::invocation::{names_no_plan, options_of, remember, reopen, require_plan};
use crate::progress::Bar;
use crate::{Exit, console, limits};

/// The options that a resumed tuning takes from the command that resumes it.
const FRESH_OPTIONS: [&str; 3] = ["--budget", "--json", "--build"];

const REMEDY: &str =
    "give it the options and files that it had, or leave out --resume for a new one";

pub(crate) fn run(args: Args) -> Result<Exit> {
    args.out.as_deref().map(ResultsFile::check).transpose()?;
    let (args, earlier) =
        if args.resume { find_earlier(args)? } else { (args.with_suite()?, None) };
    start(&args, earlier)
}

/// The options to go by, and the tuning to go on with, unless a new one is to start.
fn find_earlier(args: Args) -> Result<(Args, Option<StoredTuning>)> {
    let cache = Cache::new(&home::find()?);
    let earlier = reopen(args.out.as_deref(), FILE_KIND)?
        .map(|(file, log)| StoredTuning::find(file, log, &cache));
    let mut earlier = earlier.transpose()?.flatten();
    let is_over = |StoredTuning { journal, .. }: &mut StoredTuning| {
        journal.stage == Stage::Settled || journal.stage == Stage::Spent && args.budget.is_none()
    };
    if let Some(over) =
        earlier.take_if(|earlier| is_over(earlier) && !names_no_plan(&FRESH_OPTIONS))
    {
        over.file.carry_on()?;
    }
    let Some(StoredTuning { journal, runs, file }) = &earlier else {
        require_plan("tuning", args.out.as_deref(), &FRESH_OPTIONS)?;
        console::note("There is no tuning to resume, so a new one starts");
        return Ok((args.with_suite()?, None));
    };

    let id = &journal.tuning.run;
    // Only a budget that is given now is a new one.
    let (budget, json) = (args.budget, args.json);
    let own = options_of(&cache, id, &FRESH_OPTIONS)?.unwrap_or(args).with_suite()?;
    let mut args = Args { budget, json, ..own };
    StoredRun::check_model_given(runs, !args.model.is_empty())?;
    ensure!(
        journal.goal == args.goal,
        "can't resume tuning {id}: it was for another goal: {REMEDY}"
    );
    // A search ranks old rounds with new ones, so one that can't be proved the same starts afresh.
    if journal.identities.is_empty() {
        file.carry_on()?;
        args.budget = args.budget.or(Some(journal.budget));
        console::note(format_args!(
            "Tuning {id} starts afresh and its rows are kept, as POCKETBENCH_HOME has no record of the \
             runners that it began with"
        ));
        return Ok((args, None));
    }
    Ok((args, earlier))
}

fn start(args: &Args, earlier: Option<StoredTuning>) -> Result<Exit> {
    // The quick checks come first, as a download can take many minutes.
    let (host, devices) = args.target.open()?;
    let mut models = field::models(args, &host.store)?;
    let runners = Runners::new(args.build.as_deref(), &host.home)?;
    let mut engines = runners.resolve(&args.engine, &devices)?;
    engines.retain(|engine| {
        !args.engine.iter().any(|asked| asked.is_all()) || field::takes_gguf(engine)
    });
    let on_each_device = |specs: Vec<CellSpec>| vec![specs; devices.len()];
    if args.dry_run {
        dry_run::show(&devices, &on_each_device(field::outline(&models, &engines)), &host)?;
        console::note(
            "That is one round of each. tune also varies backends, threads and cores, within --budget",
        );
        return Ok(Exit::Done);
    }
    let limits = args.limits.limits();
    let licences = if limits.commercial { limits::licences()? } else { Vec::new() };
    let demands = Demands { limits, licences };
    let open = |device| ManagedDevice::open(device, &host, args.waits.limits());
    let mut managed: Vec<_> = devices.iter().map(open).try_collect()?;
    let cores: Vec<_> =
        managed.iter_mut().map(|device| field::cores(device, args.goal)).try_collect()?;

    managed.iter_mut().for_each(ManagedDevice::let_go);
    HostLock::check(&devices)?;
    let _awake = Awake::keep();
    let plain = iproduct!(&models, &engines)
        .map(|(model, engine)| CellSpec { engine: engine.clone(), ..model.clone() });
    let preparer =
        Preparer::new(host.clone(), &runners, &devices, &on_each_device(plain.collect()))?;
    preparer.fetch(std::slice::from_ref(&models))?;
    let _alone = HostLock::take(&devices)?;
    field::lengthen_for_energy(args, &mut models, &preparer)?;
    let scrubber = preparer.scrubber(&devices, models.iter());
    let shortlist = Shortlist::draw_up(models, &demands, &preparer, &host.device)?;
    if shortlist.kept.is_empty() {
        console::print(&if args.json {
            verdict::json_of_none(&shortlist)
        } else {
            verdict::text_of_none(&shortlist)
        })?;
        return Ok(Exit::Failed);
    }
    managed.iter_mut().try_for_each(|device| device.reconnect().map(drop))?;
    let routes = field::routes(args, engines, &shortlist, &cores, &preparer, &mut managed)?;

    // Everything is on the devices, and only now does the budget start.
    let resumed = earlier.is_some();
    let StoredTuning { file, runs, mut journal } =
        earlier.map_or_else(|| begin(args, &routes, &host.cache), Ok)?;
    journal.budget =
        args.budget.filter(|_| resumed).map_or(journal.budget, |budget| journal.spent + budget);
    let id = journal.tuning.run.clone();
    let progress = Bar::new(Some(Instant::now() + journal.budget.saturating_sub(journal.spent)));
    let measurement =
        |device| Measurement { device, file: &file, scrubber: &scrubber, progress: &progress };
    let (measurements, scored) =
        (managed.iter_mut().map(measurement).collect(), shortlist.quality_tokens());
    let mut tuner =
        Tuner::new(measurements, &host.cache, (&demands, scored), routes, journal, runs)
            .map_err(|cause| anyhow!("can't resume tuning {id}: {cause:#}: {REMEDY}"))?;
    if resumed {
        file.carry_on()?;
        console::note(format_args!("Resuming tuning {id}"));
        tuner.record(SearchEvent::Resumed { new_budget: args.budget.is_some() })?;
    }
    let driven = tuner.drive();
    progress.finish();

    let finding = tuner.finding();
    let gate = finding.winner.map(|winner| &tuner.routes[winner]).and_then(|route| {
        gate::command(args, &host.store, &shortlist.kept[route.model].0, route.cell())
    });
    let conclusion = Conclusion {
        gate,
        latest_rows: (0..tuner.routes.len()).map(|route| tuner.latest_rows(route)).collect(),
        finding,
        journal: &tuner.journal,
        routes: &tuner.routes,
        default: tuner.search.default(),
        rows: tuner.confirmation(),
        shortlist: &shortlist,
        demands: &demands,
    };
    console::print(&if args.json { conclusion.json()? } else { conclusion.text() })?;
    Ok(take_leave(&conclusion, driven, file.path()))
}

fn begin(args: &Args, routes: &[Route], cache: &Cache) -> Result<StoredTuning> {
    let budget = args.budget.unwrap_or(args::DEFAULT_BUDGET);
    let journal = Journal::new(args.goal, args.limits.limits().stored(), budget, routes);
    remember(cache, &journal.tuning)?;
    journal.save(cache)?;
    let default = || ResultsFile::default_path(FILE_KIND, &journal.tuning.run);
    let file = ResultsFile::begin(&args.out.clone().unwrap_or_else(default), &journal.run(None))?;
    Ok(StoredTuning { file, runs: Vec::new(), journal })
}

/// Says where the results are, and how to go on.
fn take_leave(conclusion: &Conclusion, driven: Result<()>, out: &Path) -> Exit {
    if let Err(error) = &driven {
        console::error(format_args!("{error:#}"));
    }
    let out = out.display().to_string();
    console::note(format_args!("Results are in {out}"));
    let resume = format!(
        "{} tune --resume --out {}",
        crate::invocation::program(),
        shlex::try_quote(&out).unwrap_or_default()
    );
    if driven.is_err() || interrupt::requested() {
        console::note(format_args!("To go on: {resume}"));
    } else if !conclusion.finding.settled {
        // Less might not hold one more step.
        let minutes = conclusion.journal.spent.max(args::DEFAULT_BUDGET).as_secs().div_ceil(60);
        console::note(format_args!(
            "The budget was too short to finish. To go on: {resume} --budget {minutes}m"
        ));
    }
    if interrupt::requested() {
        Exit::Interrupted
    } else if driven.is_err() || !conclusion.is_within_limits() {
        Exit::Failed
    } else {
        Exit::Done
    }
}
