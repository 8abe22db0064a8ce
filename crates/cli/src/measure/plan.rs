//! Turns lists of settings into cells that are ready to run. Whatever the user can get wrong is
//! found here, before the first measurement.

use std::sync::Arc;

use anyhow::Result;
use pocketbench_device::{Device, Runner};
use pocketbench_models::{ModelFile, Store};
use pocketbench_protocol::{
    Backend, Bandwidth, Cell, CellDetails, CellEntry, CellKey, Engine, Failure, Launch, LoadSpec,
    Run, Settings,
};

use super::greeting::{Greeted, greet};
use super::outside::{self, Bundled, OutsideWork};
use super::resume::differences;
use super::rounds::Rounds;
use super::route::Route;
use super::tally::Tally;
use super::workload::{Tokens, Workload};
use crate::cpus::Cpus;
use crate::media::MediaFile;
use crate::options::product;
use crate::outside::Outside;
use crate::prompts::Prompts;
use crate::reference::Reference;
use crate::runners::{Installed, Unbuilt};
use crate::setup::Setup;
use crate::station::{Input, Role, Station};
use crate::subject::Subject;
use crate::{limits, options};

/// Every combination of the lists is a cell, on each device.
pub(crate) struct Matrix<'a> {
    /// Those that have runners.
    pub(crate) engines: Vec<Engine>,
    pub(crate) outside: Outside,
    /// If not, a tool or a bundle gets no row for what it can't go with.
    pub(crate) engines_given: bool,
    /// `None` lets the runner choose.
    pub(crate) cpu_variants: Vec<Option<String>>,
    pub(crate) backends: Vec<Backend>,
    /// If not, a tool that can't use the CPU has its own usual backend.
    pub(crate) backends_given: bool,
    pub(crate) unbuilt: Vec<Unbuilt>,
    pub(crate) settings: Vec<Settings>,
    pub(crate) subjects: Vec<Subject>,
    pub(crate) bundles: Vec<Bundled>,
    pub(crate) cpus: Vec<Cpus>,
    /// Empty for each device's default.
    pub(crate) threads: Vec<u32>,
    pub(crate) gen_tokens: Vec<u32>,
    /// Empty to fit the longest case.
    pub(crate) contexts: Vec<u32>,
    /// `None` for those that suit the workload.
    pub(crate) prompts: Option<Prompts>,
    /// Empty for text alone.
    pub(crate) media: Vec<MediaFile>,
    /// For each of a subject's drafters.
    pub(crate) draft_tokens: Vec<u32>,
    pub(crate) rounds: Rounds,
    pub(crate) precision: Option<f64>,
    pub(crate) ignore_memory: bool,
    pub(crate) checks_answers: bool,
    pub(crate) store: &'a Store,
    pub(crate) reference: &'a Reference<'a>,
}

pub(crate) struct Plan<'a> {
    pub(crate) run: Run,
    /// For each station, its cells. After them come a resumed run's cells on absent devices.
    pub(super) cells: Vec<Vec<PlannedCell<'a>>>,
    /// For each station, the build of its system.
    pub(super) systems: Vec<String>,
}

pub(super) struct PlannedCell<'a> {
    pub(super) tally: Tally,
    /// An error if the cell is already known to fail.
    pub(super) work: Result<Work<'a>, Failure>,
}

pub(super) enum Work<'a> {
    Runner(Box<RunnerWork<'a>>),
    Outside(OutsideWork),
}

pub(super) struct RunnerWork<'a> {
    pub(super) runner: Runner,
    pub(super) setup: Setup,
    pub(super) tokens: Arc<Tokens<'a>>,
    pub(super) inputs: Vec<Input>,
    pub(super) ignore_memory: bool,
    /// What a decode step reads, if the rate of reading is to be measured beside it.
    pub(super) traffic: Option<Bandwidth>,
    /// The runner can show its working set.
    pub(super) fills_context: bool,
}

impl Work<'_> {
    /// The files that its figures rest on.
    pub(super) fn inputs(&self) -> &[Input] {
        match self {
            Self::Runner(work) => &work.inputs,
            Self::Outside(OutsideWork::Tool { work, .. }) => &work.placed.inputs,
            Self::Outside(OutsideWork::Server(_)) => &[],
        }
    }
}

impl PlannedCell<'_> {
    fn is_same_as(&self, other: &Self) -> bool {
        let prompts = |cell: &Self| {
            let Ok(Work::Runner(work)) = &cell.work else { return Vec::new() };
            Vec::from_iter(work.tokens.tasks.iter().map(|task| task.request.prompt_ids.clone()))
        };
        differences(&self.tally.cell, &other.tally.cell).is_empty()
            && prompts(self) == prompts(other)
    }
}

impl Matrix<'_> {
    pub(crate) fn files(&self) -> impl Iterator<Item = &ModelFile> {
        let models = self.subjects.iter().flat_map(Subject::files);
        let bundles = self.bundles.iter().flat_map(|it| &it.files);
        models.chain(bundles).chain(self.media.iter().map(|it| &it.file))
    }

    /// `None` fits the longest case.
    pub(super) fn context_choices(&self) -> Vec<Option<u32>> {
        match self.contexts.as_slice() {
            [] => vec![None],
            sizes => sizes.iter().copied().map(Some).collect(),
        }
    }
}

impl<'a> Plan<'a> {
    /// The cells of all the matrices take turns with each other.
    pub(crate) fn new(run: Run, matrices: &[Matrix<'a>], stations: &mut [Station]) -> Result<Self> {
        let mut parts = Vec::new();
        for matrix in matrices {
            for ((engine, backend), subject) in product(&matrix.engines, &matrix.backends)
                .flat_map(|route| matrix.subjects.iter().map(move |it| (route, it)))
            {
                limits::explain(engine, backend, &subject.model);
            }
            // With only bundles, no runner has anything to read, and none may have been built.
            let greeted = stations.iter_mut().map(|station| match matrix.subjects.is_empty() {
                true => Ok(Vec::new()),
                false => greet(matrix, station),
            });
            let greeted = greeted.collect::<Result<Vec<_>>>()?;
            let mut jobs = Vec::new();
            for subject in matrix.subjects.iter().filter(|_| !matrix.engines.is_empty()) {
                jobs.extend(Workload::all(matrix, subject)?.into_iter().map(|w| (subject, w)));
            }
            parts.push((matrix, jobs, greeted));
        }

        // No model is pushed to any device until all are known to fit.
        let mut routes = Vec::new();
        for (index, station) in stations.iter_mut().enumerate() {
            let mut here = Vec::new();
            for (matrix, jobs, greeted) in &parts {
                let mut own = Vec::new();
                for (subject, workload) in jobs {
                    Installed::check_unchanged(&subject.model.files)?;
                    for greeted in &greeted[index] {
                        own.extend(Route::all(matrix, subject, workload, greeted)?);
                    }
                }
                here.push((*matrix, own));
            }
            let files = here.iter().flat_map(|(_, routes)| routes).flat_map(Route::files);
            station.persist(|device, _| Installed::check_room(device, files.clone()))?;
            routes.push(here);
        }

        let systems = stations.iter().map(|it| it.device.system_build().into()).collect();
        let mut plan = Self { run, cells: Vec::new(), systems };
        for (station, parts) in stations.iter_mut().zip(routes) {
            let mut cells: Vec<PlannedCell> = Vec::new();
            for (matrix, routes) in parts {
                let mut own = Self::of_runners(matrix, station, &routes)?;
                own.extend(outside::cells(matrix, station)?);
                // Parts of a suite may overlap.
                own.retain(|cell| !cells.iter().any(|earlier| earlier.is_same_as(cell)));
                cells.extend(own);
            }
            plan.cells.push(cells);
        }
        for (cell, planned) in (1..).zip(plan.cells.iter_mut().flatten()) {
            planned.tally.cell.core.key = CellKey { run: plan.run.run.clone(), cell };
        }
        Ok(plan)
    }

    /// They have no keys yet.
    fn of_runners(
        matrix: &Matrix,
        station: &mut Station,
        routes: &[Route<'_, 'a>],
    ) -> Result<Vec<PlannedCell<'a>>> {
        let profile = station.device.profile();
        let layouts = station.layouts(&matrix.cpus, &matrix.threads)?;
        let mut cells = Vec::new();
        for route @ Route { subject, workload, greeted, supplied, .. } in routes {
            let Greeted { engine, backend, cpu_variant, runner, fills_context, .. } = greeted;
            let installed = match supplied {
                Ok(it) => Ok((it, station.persist(|device, _| route.install(device, it))?)),
                Err(failure) => Err(failure),
            };
            let inputs = inputs_of(route, station.device)?;
            let model = supplied.as_ref().map_or(&subject.model, |it| &it.model);
            let (planned_rounds, precision) = matrix.rounds.of(engine, matrix.precision);
            let settings = settings_for(backend, &matrix.settings);
            for ((cpus, threads), settings) in product(&layouts, &settings) {
                let launch = Launch { cpus: cpus.clone(), cpu_variant: cpu_variant.clone() };
                let work = match &installed {
                    Ok((supplied, setup)) => Ok(RunnerWork {
                        runner: supplied.runner.with(launch.clone()),
                        setup: Setup {
                            spec: LoadSpec { threads: *threads, ..setup.spec.clone() },
                            settings: settings.clone(),
                            ..setup.clone()
                        },
                        tokens: supplied.tokens.clone(),
                        inputs: inputs.clone(),
                        ignore_memory: matrix.ignore_memory,
                        traffic: route.traffic(settings),
                        fills_context: *fills_context,
                    }),
                    Err(failure) => Err(Failure::clone(failure)),
                };
                let core = Cell {
                    key: CellKey { run: String::new(), cell: 0 },
                    engine: engine.clone(),
                    backend: backend.clone(),
                    model: model.name.clone(),
                    quant: model.quant.clone(),
                    threads: *threads,
                    context: workload.context,
                    planned_rounds,
                    workload: workload.cases.clone(),
                    device: profile.clone(),
                    weights: model.info.clone(),
                    runner: runner.as_ref().ok().map(|(_, info)| info.clone()),
                    check: None,
                };
                let details = CellDetails {
                    launch,
                    settings: settings.clone(),
                    memory_need: route.memory_need(settings),
                    speculation: route.speculation(),
                    media: workload.media.clone(),
                    precision,
                    run_off: matrix.rounds.has_run_off(precision),
                    ..CellDetails::default()
                };
                let work = work.map(|work| Work::Runner(Box::new(work)));
                cells.push(PlannedCell { tally: Tally::new(CellEntry { core, details }), work });
            }
        }
        Ok(cells)
    }
}

fn inputs_of(route: &Route, device: &Device) -> Result<Vec<Input>> {
    let drafter = route.speculation().and_then(|it| it.drafter).map(|_| Role::Drafter);
    let roles = [Role::Model].into_iter().chain(drafter).chain([Role::Projector, Role::Media]);
    let mut inputs = route.greeted.inputs.clone();
    for (role, files) in roles.zip(route.files()) {
        inputs.extend(Installed::inputs(device, role, files)?);
    }
    Ok(inputs)
}

/// The CPU has no layers to offload, so it is measured once beside any number of offloads.
pub(crate) fn settings_for(backend: &Backend, all: &[Settings]) -> Vec<Settings> {
    options::distinct(all.iter().map(|settings| Settings {
        gpu_layers: settings.gpu_layers.filter(|_| *backend != Backend::cpu()),
        ..settings.clone()
    }))
}
