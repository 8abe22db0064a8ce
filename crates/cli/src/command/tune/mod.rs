mod args;
mod conclusion;
mod text;

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, anyhow, bail, ensure};
pub(crate) use args::Args;
use conclusion::Conclusion;
use pocketbench_build::Runners;
use pocketbench_measure::{
    Awake, Cache, CellSpec, HostLock, ManagedDevice, Measurement, ModelRequest, ModelSource,
    ModelSpec, Preparer, Prompts, ReadyCell, StoredRun, WorkloadSpec, home, interrupt,
};
use pocketbench_models::DEFAULT_MODEL;
use pocketbench_protocol::{Backend, Engine};
use pocketbench_results::ResultsFile;
use pocketbench_tune::{
    FILE_KIND, Goal, Journal, SearchEvent, Space, Stage, StoredTuning, Tuner, cases,
};

use crate::invocation::{names_no_plan, options_of, remember, reopen, require_plan};
use crate::progress::Bar;
use crate::{Exit, console};

/// The options that a resumed tuning takes from the command that resumes it.
const FRESH_OPTIONS: [&str; 2] = ["--budget", "--json"];

const REMEDY: &str =
    "give it the options and files that it had, or leave out --resume for a new one";

pub(crate) fn run(mut args: Args) -> Result<Exit> {
    args.out.as_deref().map(ResultsFile::check).transpose()?;
    let earlier = if args.resume { find_earlier(&mut args)? } else { None };
    start(&args, earlier)
}

/// The tuning to go on with, whose options then become `args`. `None` if a new one is to start.
fn find_earlier(args: &mut Args) -> Result<Option<StoredTuning>> {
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
        return Ok(None);
    };

    let id = &journal.tuning.run;
    if let Some(own) = options_of(&cache, id, &FRESH_OPTIONS)? {
        *args = Args { budget: args.budget, json: args.json, ..own };
    }
    StoredRun::check_model_given(runs, args.model.is_some())?;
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
        return Ok(None);
    }
    Ok(earlier)
}

fn start(args: &Args, earlier: Option<StoredTuning>) -> Result<Exit> {
    // The quick checks come first, as a download can take many minutes.
    let (host, devices) = args.target.open()?;
    let source = ModelSource::resolve(
        &host.store,
        args.model.as_deref().unwrap_or(DEFAULT_MODEL),
        args.synthetic,
    )?;
    ensure!(
        source.gguf().is_some(),
        "an ONNX export's answers can't be checked, so no route could win: tune a GGUF, or compare \
         the export's settings with `pocketbench run`"
    );
    let lengths = cases::prompt_tokens(&args.prompt_tokens, args.goal);
    let prompts = Arc::new(Prompts::of_lengths(&lengths)?);
    let [device] = devices.as_slice() else {
        bail!("tune takes one device at a time: give --device a serial from `pocketbench devices`");
    };
    let runners = Runners::new(None, &host.home)?;
    let mut engines = runners.resolve(&args.engine, &devices)?;
    let mut managed = ManagedDevice::open(device, &host, args.waits.limits())?;
    let inventory = managed.retry(|device, _| device.inventory())?;
    if args.goal == Goal::Energy {
        cases::require_gauge(inventory.as_ref())?;
    }

    managed.let_go();
    HostLock::check(&devices)?;
    let _awake = Awake::keep();
    let (request, workload) = (
        ModelRequest::text_only(source),
        WorkloadSpec { gen_tokens: 1, context: None, media: None, prompts },
    );
    let mut base = CellSpec::new(
        pocketbench_manifest::reference().clone(),
        Backend::cpu(),
        ModelSpec::Ours(request.clone()),
        workload,
    );
    let plain = engines.iter().map(|engine| CellSpec { engine: engine.clone(), ..base.clone() });
    let preparer = Preparer::new(host.clone(), &runners, &devices, &[plain.collect()])?;
    let model = &preparer.model(&request)?.model;
    let _alone = HostLock::take(&devices)?;
    managed.reconnect()?;

    let longest = lengths.into_iter().max().unwrap_or_default();
    base.workload.gen_tokens =
        args.gen_tokens.unwrap_or_else(|| cases::gen_tokens(args.goal, model, longest));
    base.ignores_memory = args.ignore_memory;
    if args.engine.iter().any(Engine::is_all) {
        // A phone may have a runner that was never built for this machine.
        engines.extend(pocketbench_manifest::engines().cloned());
    }
    pocketbench_manifest::sort(&mut engines);
    engines.dedup();
    let space = Space::new(
        device.cores(),
        &inventory.map(|seen| seen.vitals.clocks).unwrap_or_default(),
        model,
    );
    let routes = space.routes(&base, &engines, &preparer, &mut managed)?;
    ensure!(
        !routes.is_empty(),
        "none of those engines has a runner for this device: build one with `pocketbench build ENGINE \
         --device DEVICE`"
    );

    // Everything is on the device, and only now does the budget start.
    let (resumed, count) = (earlier.is_some(), routes.len());
    let StoredTuning { file, runs, mut journal } =
        earlier.map_or_else(|| begin(args, &routes, &host.cache), Ok)?;
    journal.budget = args.budget.map_or(journal.budget, |budget| journal.spent + budget);
    let (id, scrubber) =
        (journal.tuning.run.clone(), preparer.scrubber(&devices, [&base].into_iter()));
    let progress = Bar::new(Some(Instant::now() + journal.budget.saturating_sub(journal.spent)));
    let measurement =
        Measurement { device: &mut managed, file: &file, scrubber: &scrubber, progress: &progress };
    let mut tuner = Tuner::new(measurement, &host.cache, &space, routes, journal, runs)
        .map_err(|cause| anyhow!("can't resume tuning {id}: {cause:#}: {REMEDY}"))?;
    if resumed {
        file.carry_on()?;
        console::note(format_args!("Resuming tuning {id}"));
        tuner.record(SearchEvent::Resumed { new_budget: args.budget.is_some() })?;
    }
    let driven = tuner.drive();
    progress.finish();

    let conclusion = Conclusion {
        finding: tuner.finding(),
        journal: &tuner.journal,
        cells: (0..count).map(|route| tuner.route(route)).collect(),
        default: tuner.default,
        rows: tuner.confirmation(),
    };
    console::print(&if args.json { conclusion.json()? } else { conclusion.text()? })?;
    Ok(take_leave(&conclusion, driven, file.path()))
}

fn begin(args: &Args, routes: &[ReadyCell], cache: &Cache) -> Result<StoredTuning> {
    let journal = Journal::new(args.goal, args.budget.unwrap_or(args::DEFAULT_BUDGET), routes);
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
    let resume =
        format!("pocketbench tune --resume --out {}", shlex::try_quote(&out).unwrap_or_default());
    if driven.is_err() || interrupt::requested() {
        console::note(format_args!("To go on: {resume}"));
    } else if !conclusion.finding.settled {
        console::note(format_args!(
            "The budget was too short to finish. To go on: {resume} --budget 10m"
        ));
    }
    if interrupt::requested() {
        Exit::Interrupted
    } else if driven.is_err() || conclusion.finding.winner.is_none() {
        Exit::Failed
    } else {
        Exit::Done
    }
}
