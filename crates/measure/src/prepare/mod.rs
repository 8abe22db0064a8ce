//! Makes cells ready to run. Whatever the user can get wrong is found here, before the first
//! measurement.

mod limits;
mod memo;
mod preparer;
mod probe;
mod runner;
mod server;
mod tool;
mod workload;

use std::collections::HashSet;
use std::hash::Hash;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use log::info;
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

impl Preparer {
    /// `specs` has the cells of each of the `devices`.
    pub fn plan(
        &self,
        run: Run,
        specs: &[Vec<CellSpec>],
        devices: &mut [ManagedDevice],
    ) -> Result<Plan> {
        let mut runners = RunnerCells::new(self);
        for (device, specs) in devices.iter_mut().zip(specs) {
            runners.probes.check_backends(specs, device)?;
        }

        // No model is pushed to any device until all the runners' are known to fit. A tool's is pushed
        // as its cell is prepared, so the runners' cells come first.
        let (mut drafts, mut files) = (Vec::new(), Vec::new());
        for (device, specs) in devices.iter_mut().zip(specs) {
            let mut own = Vec::new();
            for spec in specs {
                let mut cell = spec.blank(&run.run, device.device);
                let prepare = |request| shared(runners.prepare(spec, request, &mut cell, device));
                let executor = spec.runners_model().map(prepare).transpose()?;
                own.push((spec, cell, executor));
            }
            let needed = std::mem::take(&mut runners.files);
            device.retry(|device, _| {
                device.check_room(&needed.iter().map(|files| pairs(files)).collect_vec())
            })?;
            files.push(needed);
            drafts.push(own);
        }

        let (mut cells, mut count) = (Vec::new(), 0);
        for (device, drafts) in devices.iter_mut().zip(drafts) {
            let (tools, servers) = (ToolCells::new(self), ServerCells::default());
            let (mut own, mut seen) = (Vec::new(), HashSet::new());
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
                    count += 1;
                    cell.key.cell = count;
                    let (log, ignores_memory) = (CellLog::new(cell), spec.ignores_memory);
                    own.push(ReadyCell { log, restart: None, identity, executor, ignores_memory });
                } else {
                    info!("{} was asked for in two ways, and is measured once", cell.label());
                }
            }
            cells.push(own);
        }

        for (device, files) in devices.iter_mut().zip(files) {
            files.iter().try_for_each(|files| {
                device.retry(|device, _| self.host.install(device, files)).map(drop)
            })?;
        }
        Ok(Plan { run, cells })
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
