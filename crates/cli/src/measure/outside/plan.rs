//! The cells of a matrix that have a tool, a server or a vendor's bundle in them.

use anyhow::Result;
use pocketbench_peers::Weights;
use pocketbench_protocol::{
    Backend, Case, Cell, CellDetails, CellEntry, CellKey, Engine, Failure, Launch, MemoryNeed,
    ModelFormat, ModelInfo, Outside, Settings,
};

use super::tool::{Bundled, ToolWork};
use super::{OutsideWork, served};
use crate::measure::plan::{PlannedCell, Work};
use crate::measure::tally::Tally;
use crate::measure::{Matrix, context_within, settings_for};
use crate::options::{distinct, product};
use crate::outside::Found;
use crate::prompts::Prompts;
use crate::runners::Installed;
use crate::station::{Role, Station};
use crate::subject::Subject;
use crate::{answers, console};

#[derive(Clone, Copy)]
enum Model<'m> {
    Ours(&'m Subject),
    Bundle(&'m Bundled),
}

/// Cases, and the context that they run in.
type Workload = (Vec<Case>, u32);

/// They have no keys yet.
pub(in crate::measure) fn cells<'a>(
    matrix: &Matrix,
    station: &mut Station,
) -> Result<Vec<PlannedCell<'a>>> {
    let usual = Prompts::usual(None, false)?;
    let prompts = matrix.prompts.as_ref().unwrap_or(&usual);
    let ours = matrix.subjects.iter().filter(|_| !matrix.outside.tools.is_empty());
    let mut cells = Vec::new();
    for model in ours.map(Model::Ours).chain(matrix.bundles.iter().map(Model::Bundle)) {
        for found in &matrix.outside.tools {
            let weights = model.weights().ok();
            if matrix.engines_given || weights.and_then(|it| found.usual_backend(it)).is_some() {
                let obeys = weights.is_some_and(|it| found.tool.takes_context(it));
                if !obeys && !matrix.contexts.is_empty() {
                    let name = &found.engine;
                    console::warn(format_args!("{name} has its own context, whatever --context"));
                }
                let workloads = model.workloads(matrix, prompts, obeys)?;
                cells.extend(of_tool(matrix, station, found, model, &workloads)?);
            }
        }
        let (Model::Bundle(Bundled { bundle, .. }), true) = (model, matrix.engines_given) else {
            continue;
        };
        for (engine, workload) in
            product(&matrix.engines, &model.workloads(matrix, prompts, false)?)
        {
            let cell = model.cell(matrix, station, (engine.clone(), Backend::cpu()), workload);
            let refusal = format!("{engine} can't read {}", bundle.kind.described());
            cells.push(planned(cell, Err(Failure::unsupported(refusal))));
        }
    }
    if let Some(server) = &matrix.outside.server {
        cells.extend(served::cells(matrix, server, prompts, station)?);
    }
    Ok(cells)
}

fn of_tool<'a>(
    matrix: &Matrix,
    station: &mut Station,
    found: &Found,
    model: Model,
    workloads: &[Workload],
) -> Result<Vec<PlannedCell<'a>>> {
    let (weights, info) = (model.weights(), found.describe(matrix.store)?);
    let usual = weights.clone().ok().and_then(|it| found.usual_backend(it));
    let backends = usual.filter(|_| !matrix.backends_given).map(|backend| vec![backend]);
    let (mut cells, mut installed) = (Vec::new(), None);
    for (backend, workload) in product(backends.as_ref().unwrap_or(&matrix.backends), workloads) {
        let takes_threads = weights.clone().is_ok_and(|it| found.tool.takes_threads(backend, it));
        let layouts = station.layouts(&matrix.cpus, &matrix.threads)?.into_iter();
        let layouts = distinct(layouts.map(|(cpus, n)| (cpus, if takes_threads { n } else { 0 })));
        for ((cpus, threads), settings) in
            product(&layouts, &settings_for(backend, &matrix.settings))
        {
            let route = (found.engine.clone(), backend.clone());
            let mut cell = model.cell(matrix, station, route, workload);
            (cell.core.threads, cell.core.runner) = (*threads, Some(info.clone()));
            cell.details.launch = Launch { cpus: cpus.clone(), ..Launch::default() };
            cell.details.settings = settings.clone();
            cell.details.outside =
                Some(Outside { clock: found.tool.clock().into(), ..Outside::default() });
            // Nothing is pushed for a cell that can't run.
            let work = answers::failure((|| {
                admit(found, weights.clone()?, (backend, settings), workload)?;
                let work = match installed.take() {
                    Some(work) => work,
                    None => model.install(found, matrix, station)?,
                };
                let work = Box::new(installed.insert(work).clone());
                Ok(OutsideWork::Tool { work, ignore_memory: matrix.ignore_memory })
            })())?;
            cells.push(planned(cell, work));
        }
    }
    Ok(cells)
}

fn admit(
    found: &Found,
    weights: Weights,
    (backend, settings): (&Backend, &Settings),
    (cases, context): &Workload,
) -> Result<(), Failure> {
    found.admit(weights, backend, settings)?;
    match cases.iter().map(|it| it.prompt_tokens.saturating_add(it.gen_tokens)).max() {
        None => Err(Failure::unsupported(
            "a tool takes lengths, and this model's tokenizer isn't read: use --prompt-tokens",
        )),
        Some(needed) if needed > *context => Err(Failure::unsupported(format!(
            "the longest case needs {needed} tokens, and the bundle's context is fixed at \
             {context}: use fewer --prompt-tokens or --gen-tokens"
        ))),
        Some(_) => Ok(()),
    }
}

impl<'m> Model<'m> {
    fn weights(self) -> Result<Weights<'m>, Failure> {
        match self {
            Self::Ours(it) if it.model.info.format == ModelFormat::Gguf => Ok(Weights::Gguf),
            Self::Ours(_) => Err(Failure::unsupported("this tool can't read ONNX models")),
            Self::Bundle(it) => Ok(Weights::Bundle(&it.bundle)),
        }
    }

    /// The same as a runner is given, so that their rows stand side by side. A row claims the context
    /// that was asked for only if its tool `obeys` that.
    fn workloads(self, matrix: &Matrix, prompts: &Prompts, obeys: bool) -> Result<Vec<Workload>> {
        let mut lengths = prompts.known_lengths();
        if let (Self::Ours(subject), Prompts::Chats(_)) = (self, prompts) {
            let read = answers::failure(prompts.tokenize(subject, matrix.reference, false))?;
            lengths.extend(read.into_iter().flatten().map(|it| (it.name, it.ids.len() as u32)));
        }
        let longest = lengths.iter().map(|(_, tokens)| *tokens).max().unwrap_or_default();
        let (model, fixed) = match self {
            Self::Ours(it) => ((it.model.name.as_str(), it.model.trained_context), None),
            Self::Bundle(it) => ((it.bundle.name.as_str(), None), it.bundle.context),
        };
        let contexts = if obeys { matrix.context_choices() } else { vec![None] };
        let mut workloads = Vec::new();
        for (&gen_tokens, &asked) in product(&matrix.gen_tokens, &contexts) {
            let case = |(name, prompt_tokens)| Case { name, prompt_tokens, gen_tokens };
            let context =
                fixed.map_or_else(|| context_within(model, longest, gen_tokens, asked), Ok);
            workloads.push((lengths.iter().cloned().map(case).collect(), context?));
        }
        Ok(distinct(workloads))
    }

    fn cell(
        self,
        matrix: &Matrix,
        station: &Station,
        route: (Engine, Backend),
        (cases, context): &Workload,
    ) -> CellEntry {
        let (name, quant, info, memory_need) = match self {
            Self::Ours(it @ Subject { model, .. }) => {
                (&model.name, &model.quant, &model.info, it.memory_need(*context))
            }
            Self::Bundle(Bundled { bundle, info, .. }) => {
                let need = MemoryNeed { weights_bytes: info.bytes, ..MemoryNeed::default() };
                (&bundle.name, &bundle.quant, info, Some(need))
            }
        };
        let CellEntry { core, details } = blank(matrix, station, route, info.clone());
        let (model, quant, workload) = (name.clone(), quant.clone(), cases.clone());
        CellEntry {
            core: Cell { model, quant, workload, context: *context, ..core },
            details: CellDetails { memory_need, ..details },
        }
    }

    fn install(self, found: &Found, matrix: &Matrix, station: &mut Station) -> Result<ToolWork> {
        let mut placed = station.persist(|device, _| found.install(device, matrix.store))?;
        Ok(match self {
            Self::Ours(it) => {
                let files = station.persist(|device, _| Installed::new(device, &it.model.files))?;
                placed.inputs.extend(Installed::inputs(
                    station.device,
                    Role::Model,
                    &it.model.files,
                )?);
                ToolWork { placed, model: files.path(), bundle: None }
            }
            Self::Bundle(it) => {
                let (folder, model, inputs) = station.persist(|device, _| it.install(device))?;
                placed.inputs.extend(inputs);
                ToolWork { placed, model, bundle: Some((it.bundle.clone(), folder)) }
            }
        })
    }
}

/// A cell of which nothing else is known.
pub(super) fn blank(
    matrix: &Matrix,
    station: &Station,
    (engine, backend): (Engine, Backend),
    weights: ModelInfo,
) -> CellEntry {
    let (planned_rounds, precision) = matrix.rounds.of(&engine, matrix.precision);
    let core = Cell {
        key: CellKey { run: String::new(), cell: 0 },
        engine,
        backend,
        model: String::new(),
        quant: String::new(),
        threads: 0,
        context: 0,
        planned_rounds,
        workload: Vec::new(),
        device: station.device.profile().clone(),
        weights,
        runner: None,
        check: None,
    };
    let run_off = matrix.rounds.has_run_off(precision);
    CellEntry { core, details: CellDetails { precision, run_off, ..CellDetails::default() } }
}

pub(super) fn planned<'a>(cell: CellEntry, work: Result<OutsideWork, Failure>) -> PlannedCell<'a> {
    PlannedCell { tally: Tally::new(cell), work: work.map(Work::Outside) }
}
