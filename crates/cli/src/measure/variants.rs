//! The backends that a device has runners for, and cells that vary one planned cell of each.

use anyhow::Result;
use pocketbench_protocol::{Backend, CellEntry, Engine, Launch};

use super::Plan;
use super::greeting::WELL_KNOWN_BACKENDS;
use super::plan::{PlannedCell, RunnerWork, Work};
use super::tally::Tally;
use crate::station::Station;
use crate::{answers, options, runners};

/// What sets a cell apart from the others of its engine and backend.
#[derive(Clone, PartialEq)]
pub(crate) struct Layout {
    pub(crate) threads: u32,
    pub(crate) cpus: Vec<u32>,
    pub(crate) gpu_layers: Option<u32>,
}

/// Cells on one device that belong to no run yet.
#[derive(Default)]
pub(crate) struct Variants<'a>(pub(super) Vec<PlannedCell<'a>>);

/// Those that the engine's plain runner names, and those that have a runner of their own.
pub(crate) fn backends_of(station: &mut Station, engine: &Engine) -> Result<Vec<Backend>> {
    let (device, cpu) = (station.device, Backend::cpu());
    let files = |backend: &Backend| device.find_runner_for(engine, backend).ok();
    let (plain, mut backends) = (files(&cpu), Vec::new());
    if plain.is_some() {
        let runner = station.persist(|device, _| runners::install(device, engine, &cpu))?;
        let hello = station
            .persist(|device, limits| Ok(device.start(&runner, limits.clone())?.engine().clone()));
        // One that can't start becomes a row that says why.
        backends = answers::failure(hello)?.map_or(vec![cpu], |info| info.backends);
    }
    let known = WELL_KNOWN_BACKENDS.iter().filter_map(|name| name.parse().ok());
    backends.extend(known.filter(|backend| files(backend) != plain));
    Ok(options::distinct(backends))
}

impl<'a> Variants<'a> {
    /// Adds each of the plan's cells in each of its layouts. One that is known to fail stays one.
    pub(crate) fn add(&mut self, plan: Plan<'a>, layouts: impl Fn(&CellEntry) -> Vec<Layout>) {
        for planned in plan.cells.into_iter().flatten() {
            match &planned.work {
                Ok(Work::Runner(work)) => {
                    let cell = &planned.tally.cell;
                    self.0.extend(layouts(cell).into_iter().map(|it| vary(cell, work, it)));
                }
                _ => self.0.push(planned),
            }
        }
    }

    pub(crate) fn cells(&self) -> impl Iterator<Item = &CellEntry> {
        self.0.iter().map(|planned| &planned.tally.cell)
    }

    /// The places of those that are known to fail.
    pub(crate) fn doomed(&self) -> Vec<usize> {
        (0..self.0.len()).filter(|&index| self.0[index].work.is_err()).collect()
    }
}

fn vary<'a>(cell: &CellEntry, work: &RunnerWork<'a>, layout: Layout) -> PlannedCell<'a> {
    let (mut cell, mut setup) = (cell.clone(), work.setup.clone());
    let launch = Launch { cpus: layout.cpus, ..cell.details.launch };
    (cell.core.threads, setup.spec.threads) = (layout.threads, layout.threads);
    setup.settings.gpu_layers = layout.gpu_layers;
    (cell.details.launch, cell.details.settings) = (launch.clone(), setup.settings.clone());
    let (runner, tokens) = (work.runner.with(launch), work.tokens.clone());
    let inputs = work.inputs.clone();
    let work = Work::Runner(Box::new(RunnerWork { runner, setup, tokens, inputs, ..*work }));
    PlannedCell { tally: Tally::new(cell), work: Ok(work) }
}
