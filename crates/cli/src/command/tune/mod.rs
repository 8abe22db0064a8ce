mod args;
mod cases;
mod conclusion;
mod drive;
mod journal;
mod routes;
mod snippet;
mod text;

use std::path::Path;
use std::slice;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use pocketbench_device::Device;
use pocketbench_models::{DEFAULT_MODEL, Store};
use pocketbench_protocol::{Backend, CellEntry, Engine, Settings};
use pocketbench_tune::{Event, Goal, Search};

pub(crate) use args::Args;
use conclusion::Conclusion;
use drive::Driver;
use journal::{Earlier, Journal, Stage};
use routes::Space;
use snippet::Snippet;

use super::run::new_run;
use crate::awake::Awake;
use crate::cache::Cache;
use crate::cpus::Cpus;
use crate::exit::Outcome;
use crate::invocation::{options_of, remember, require_plan};
use crate::measure::{
    Matrix, Plan, ResultsFile, Rounds, Scrubber, Stepper, StoredRun, Variants, backends_of,
};
use crate::options::{distinct, is_all};
use crate::prompts::Prompts;
use crate::reference::Reference;
use crate::runners::Runners;
use crate::station::{HostLock, Station};
use crate::subject::Named;
use crate::{console, home, interrupt};

/// The options that a resumed tuning takes from the command that resumes it.
const FRESH_OPTIONS: [&str; 2] = ["--budget", "--json"];

const REMEDY: &str =
    "give it the options and files that it had, or leave out --resume for a new one";

pub(crate) fn run(mut args: Args) -> Result<Outcome> {
    let home = home::find()?;
    let cache = Cache::new(&home);
    args.out.as_deref().map(ResultsFile::check).transpose()?;
    let earlier = if args.resume { Earlier::find(&args, &cache)? } else { None };
    match &earlier {
        Some(Earlier { journal, runs, .. }) => {
            if let Some(own) = options_of(&cache, &journal.tuning.run, &FRESH_OPTIONS)? {
                args = Args { budget: args.budget, json: args.json, ..own };
            }
            StoredRun::check_model_given(runs, args.model.is_some())?;
            ensure!(
                journal.goal == args.goal,
                "can't resume tuning {}: it was for another goal: {REMEDY}",
                journal.tuning.run
            );
        }
        None if args.resume => {
            require_plan("tuning", args.out.as_deref(), &FRESH_OPTIONS)?;
            console::note("There is no tuning to resume, so a new one starts");
        }
        None => {}
    }
    let earlier = earlier.map(|it| it.if_provable(&mut args)).transpose()?.flatten();
    start(&args, &home, earlier)
}

fn start(args: &Args, home: &Path, earlier: Option<Earlier>) -> Result<Outcome> {
    // The quick checks come first, as a download can take many minutes.
    let store = Store::new(home.into());
    let named =
        Named::resolve(&store, args.model.as_deref().unwrap_or(DEFAULT_MODEL), args.synthetic)?;
    let source = named.source().context(
        "an ONNX export's answers can't be checked, so no route could win: tune a GGUF, or compare \
         the export's settings with `pocketbench run`",
    )?;
    let prompts = Prompts::of_lengths(&cases::prompt_tokens(args))?;
    let host = Device::host(home)?;
    let devices = pocketbench_device::select(&args.target.device, home)?;
    let [device] = devices.as_slice() else {
        bail!("tune takes one device at a time: give --device a serial from `pocketbench devices`");
    };
    let runners = Runners::new(None, home)?;
    let engines = runners.resolve(&args.engine, &devices)?;
    let limits = args.target.limits();
    let mut station = Station::open(device, limits.timeout, args.patience)?;
    let inventory = station.persist(|device, _| device.inventory())?;
    if args.goal == Goal::Energy {
        cases::require_gauge(inventory.as_ref())?;
    }
    HostLock::check(&devices)?;
    store.preflight(&[source])?;

    let _awake = Awake::keep();
    runners.build(&engines, &[Backend::cpu()], &host, &devices)?;
    let reference = Reference { host: &host, limits, cache: Cache::new(home) };
    let subject = named.prepare(&store, &reference)?;
    let _alone = HostLock::take(&devices)?;
    let scrubber = Scrubber::new(home, &devices, subject.files());
    let clocks = inventory.map(|it| it.vitals.clocks).unwrap_or_default();
    let space = Space::new(device.profile().cores, &clocks, &subject.model);
    let mut matrix = Matrix {
        engines: Vec::new(),
        outside: Default::default(),
        bundles: Vec::new(),
        engines_given: true,
        backends_given: true,
        cpu_variants: vec![None],
        backends: Vec::new(),
        unbuilt: Vec::new(),
        settings: vec![Settings::default()],
        cpus: vec![Cpus::Any],
        threads: Vec::new(),
        gen_tokens: vec![cases::gen_tokens(args, &subject.model)],
        subjects: vec![subject],
        contexts: Vec::new(),
        prompts: Some(prompts),
        media: Vec::new(),
        draft_tokens: Vec::new(),
        rounds: Rounds::all(1),
        precision: None,
        ignore_memory: args.ignore_memory,
        checks_answers: true,
        store: &store,
        reference: &reference,
    };
    let mut variants = Variants::default();
    for engine in candidates(engines, &args.engine) {
        matrix.backends = backends_of(&mut station, &engine)?;
        if !matrix.backends.is_empty() {
            matrix.engines = vec![engine];
            let plan =
                Plan::new(new_run(None), slice::from_ref(&matrix), slice::from_mut(&mut station))?;
            variants.add(plan, |cell| space.layouts(cell));
        }
    }
    let ready = Ready { variants, space, scrubber, cache: &reference.cache };
    ready.tune(args, &mut station, earlier)
}

/// Those that may have a runner for the device, with llama.cpp first if it is among them.
fn candidates(mut engines: Vec<Engine>, asked: &[Engine]) -> Vec<Engine> {
    if asked.iter().any(is_all) {
        // A phone may have a runner that was never built for this machine.
        engines.extend(Snippet::engines());
    }
    engines.sort_by_key(|engine| (*engine != Engine::reference(), engine.clone()));
    distinct(engines)
}

/// Everything is on the device, and the budget has not started.
struct Ready<'a> {
    variants: Variants<'a>,
    space: Space,
    scrubber: Scrubber,
    cache: &'a Cache,
}

impl Ready<'_> {
    fn tune(
        &self,
        args: &Args,
        station: &mut Station,
        earlier: Option<Earlier>,
    ) -> Result<Outcome> {
        let cells: Vec<CellEntry> = self.variants.cells().cloned().collect();
        ensure!(
            !cells.is_empty(),
            "none of those engines has a runner for this device: build one with `pocketbench build \
             ENGINE --device DEVICE`"
        );
        let default = cells.iter().position(|it| it.backend == Backend::cpu()).unwrap_or_default();
        let names: Vec<_> = cells.iter().map(routes::name).collect();
        let (resumed, device) = (earlier.is_some(), station.device);
        let Earlier { file, whole_bytes, runs, mut journal } = match earlier {
            Some(earlier) => earlier,
            None => self.begin(args, names.clone(), device)?,
        };
        if let Some(budget) = args.budget {
            journal.budget = journal.spent + budget;
        }

        let counted = Instant::now();
        let deadline = counted + journal.budget.saturating_sub(journal.spent);
        let place = (&file, &journal.run(None));
        let mut stepper = Stepper::new(&self.variants, station, place, &self.scrubber, deadline);
        let id = journal.tuning.run.clone();
        let same = || {
            ensure!(journal.routes == names, "it had other routes");
            runs.into_iter().try_for_each(|run| stepper.take_over(run))?;
            self.variants.check_same(&journal.identities, device)
        };
        if let Err(cause) = same() {
            bail!("can't resume tuning {id}: {cause:#}: {REMEDY}");
        }
        let routes = cells.iter().map(|cell| self.space.route(cell)).collect();
        let mut search = Search::new(routes, default, args.goal);
        journal.events.iter().for_each(|event| search.record(event));

        interrupt::defer();
        let cache = self.cache;
        let mut driver =
            Driver { stepper, search, journal, cells: &cells, cache, deadline, counted };
        if resumed {
            file.carry_on(whole_bytes)?;
            driver.journal.stage = Stage::Open;
            driver.stepper.note(&format!("Resuming tuning {id}"));
            driver.record(Event::Resumed { new_budget: args.budget.is_some() })?;
        }
        let driven = driver.drive(&self.variants.doomed());
        let ended = driven.is_ok() && !interrupt::requested();
        driver.journal.stage = Stage::of(ended, driver.search.finding().settled);
        driver.save()?;

        let Driver { stepper, search, journal, .. } = driver;
        let rows = search.confirming().map(|_| stepper.rows()).unwrap_or_default();
        drop(stepper);
        let conclusion = Conclusion {
            finding: search.finding(),
            journal: &journal,
            cells: &cells,
            default,
            rows,
        };
        console::print(&if args.json { conclusion.json()? } else { conclusion.text()? })?;
        Ok(part(&conclusion, driven, file.path()))
    }

    fn begin(&self, args: &Args, routes: Vec<String>, device: &Device) -> Result<Earlier> {
        let journal = Journal {
            tuning: new_run(None),
            goal: args.goal,
            routes,
            budget: args.budget.unwrap_or(args::DEFAULT_BUDGET),
            spent: Duration::ZERO,
            events: Vec::new(),
            identities: self.variants.identities(device),
            stage: Stage::Open,
        };
        remember(self.cache, &journal.tuning)?;
        journal.save(self.cache)?;
        let default = || ResultsFile::default_path(journal::FILE_KIND, &journal.tuning.run);
        let file =
            ResultsFile::begin(&args.out.clone().unwrap_or_else(default), &journal.run(None))?;
        Ok(Earlier { file, whole_bytes: None, runs: Vec::new(), journal })
    }
}

/// Says where the results are, and how to go on.
fn part(conclusion: &Conclusion, driven: Result<()>, out: &Path) -> Outcome {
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
        Outcome::Interrupted
    } else if driven.is_err() || conclusion.finding.winner.is_none() {
        Outcome::Failed
    } else {
        Outcome::Done
    }
}
