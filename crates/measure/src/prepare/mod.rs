//! Makes cells ready to run. Whatever the user can get wrong is found here, before the first
//! measurement.

mod counted;
mod limits;
mod memo;
mod preparer;
mod probe;
mod quality;
mod runner;
mod server;
mod tool;
mod workload;

use std::collections::HashSet;
use std::hash::Hash;
use std::sync::Arc;

use anyhow::Result;
pub use counted::Counted;
use itertools::Itertools;
use log::{info, warn};
pub use memo::Memo;
use pocketbench_device::Stop;
use pocketbench_protocol::Failure;
use pocketbench_results::facet::{SAME_MAKING, SAME_OPTIONS};
use pocketbench_results::{Cell, CellLog, Run};
pub use preparer::Preparer;
use runner::RunnerCells;
use server::ServerCells;
use tool::ToolCells;

use crate::executor::{Executor, RunnerExecutor};
use crate::host::pairs;
use crate::{CellSpec, ManagedDevice, ModelRequest, ModelSpec, Plan, ReadyCell, Worker};

/// A cell, and its executor if it has a runner.
type Draft<'a> = (&'a CellSpec, Cell, Option<Result<Arc<dyn Executor>, Failure>>);

impl Preparer {
    /// `specs` has the cells of each of the `devices`. One that is lost meanwhile gets none, unless
    /// all are lost.
    pub fn plan(
        &self,
        run: Run,
        specs: &[Vec<CellSpec>],
        devices: &mut [ManagedDevice],
    ) -> Result<Plan> {
        let (mut runners, mut lost) = (RunnerCells::new(self), Vec::new());
        let specs = on_each(devices, specs.iter().map(Some), &mut lost, |device, specs| {
            device.reconnect()?;
            runners.probes.check_backends(specs, device).map(|()| specs)
        })?;

        // No model is pushed to any device until all the runners' are known to fit. A tool's is pushed
        // as its cell is prepared, so the runners' cells come first.
        let drafts = on_each(devices, specs, &mut lost, |device, specs| {
            let mut own = Vec::new();
            runners.files.clear();
            for spec in specs {
                let mut cell = spec.blank(&run.run, device.device);
                let prepare = |request| shared(runners.prepare(spec, request, &mut cell, device));
                let executor = spec.runners_model().map(prepare).transpose()?;
                own.push((spec, cell, executor));
            }
            let files = std::mem::take(&mut runners.files);
            device.retry(|device, _| {
                device.check_room(&files.iter().map(|files| pairs(files)).collect_vec())
            })?;
            Ok((own, files))
        })?;

        let ready = on_each(devices, drafts, &mut lost, |device, (drafts, files)| {
            Ok((self.finish(drafts, device)?, files))
        })?;
        let cells = on_each(devices, ready, &mut lost, |device, (cells, files)| {
            for files in &files {
                device.retry(|device, _| self.host.install(device, files))?;
            }
            Ok(cells)
        })?;
        let mut cells = cells.into_iter().map(Option::unwrap_or_default).collect_vec();
        for (ready, number) in cells.iter_mut().flatten().zip(1..) {
            ready.log.cell.key.cell = number;
        }
        Ok(Plan { run, cells, lost })
    }

    /// Prepares the cells that have no runner, and drops any that repeats another.
    fn finish(&self, drafts: Vec<Draft>, device: &mut ManagedDevice) -> Result<Vec<ReadyCell>> {
        let (tools, servers) = (ToolCells::new(self), ServerCells::default());
        let (mut cells, mut seen) = (Vec::new(), HashSet::new());
        for (spec, mut cell, executor) in drafts {
            let executor = match (executor, &spec.worker) {
                (Some(runner), _) => runner,
                (_, Worker::Server(server)) => {
                    shared(servers.prepare(spec, server, &mut cell, device))?
                }
                (_, Worker::Tool(found)) => {
                    shared(tools.prepare(spec, Some(found), &mut cell, device))?
                }
                (_, Worker::Runner) => shared(tools.prepare(spec, None, &mut cell, device))?,
            };
            let system = device.device.system_build();
            let identity = executor.as_ref().ok().map(|executor| executor.identity(system));
            if seen.insert((likeness(spec, &cell), identity.clone())) {
                let (log, ignores_memory) = (CellLog::new(cell), spec.ignores_memory);
                cells.push(ReadyCell { log, restart: None, identity, executor, ignores_memory });
            } else {
                info!("{} was asked for in two ways, and is measured once", cell.label());
            }
        }
        Ok(cells)
    }

    /// One runner's cell, for a caller that drives the runner itself.
    pub(crate) fn runner(
        &self,
        spec: &CellSpec,
        request: &ModelRequest,
        device: &mut ManagedDevice,
    ) -> Result<RunnerExecutor> {
        let mut runners = RunnerCells::new(self);
        // Before the model's download.
        runners.probes.of(spec, device)??;
        let mut cell = spec.blank("", device.device);
        let executor = runners.prepare(spec, request, &mut cell, device)?;
        runners
            .files
            .iter()
            .try_for_each(|files| self.host.install(device.device, files).map(drop))?;
        Ok(executor)
    }
}

/// Takes a `step` on each device that has an input. One that is lost has no output, and its error goes
/// to `lost`, unless it was the last.
fn on_each<Input, Output>(
    devices: &mut [ManagedDevice],
    inputs: impl IntoIterator<Item = Option<Input>>,
    lost: &mut Vec<anyhow::Error>,
    mut step: impl FnMut(&mut ManagedDevice, Input) -> Result<Output>,
) -> Result<Vec<Option<Output>>> {
    let count = devices.len();
    let outputs = devices.iter_mut().zip(inputs).map(|(device, input)| {
        match input.map(|input| step(device, input)).transpose() {
            Err(error) if device.is_lost() && lost.len() + 1 < count => {
                warn!("{error:#}; the other devices go on");
                lost.push(error);
                Ok(None)
            }
            output => output,
        }
    });
    outputs.collect()
}

/// Two names may turn out to be of one model, or two contexts to be one size.
fn likeness<'a>(spec: &'a CellSpec, cell: &Cell) -> impl Hash + Eq + use<'a> {
    let served = if let ModelSpec::Served(name) = &spec.model { name.as_ref() } else { None };
    let media = spec.workload.media.as_ref().map(|media| &media.path);
    let asked = (cell.planned_rounds, spec.workload.gen_tokens, served, media);
    (cell.by(SAME_OPTIONS), cell.by(SAME_MAKING), asked)
}

/// A cell that can't run is a row.
fn shared(executor: Result<impl Executor + 'static>) -> Result<Result<Arc<dyn Executor>, Failure>> {
    Ok(Stop::apart(executor)?.map(|executor| Arc::new(executor) as _))
}
