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
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use pocketbench_device::Stop;
use pocketbench_protocol::Failure;
use pocketbench_results::facet::{SAME_MAKING, SAME_OPTIONS};
use pocketbench_results::{CellKey, CellLog, Run};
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

        let (mut cells, mut files, mut count) = (Vec::new(), Vec::new(), 0);
        for (device, specs) in devices.iter_mut().zip(specs) {
            let (tools, servers) = (ToolCells::new(self), ServerCells::default());
            let (mut own, mut seen) = (Vec::new(), HashSet::new());
            for spec in specs {
                let mut cell =
                    spec.blank(CellKey { run: run.run.clone(), cell: count + 1 }, device.device);
                let executor = match (&spec.worker, spec.runners_model()) {
                    (_, Some(request)) => shared(runners.prepare(spec, request, &mut cell, device)),
                    (Worker::Server(server), _) => {
                        shared(servers.prepare(spec, server, &mut cell, device))
                    }
                    (Worker::Tool(found), _) => {
                        shared(tools.prepare(spec, Some(found), &mut cell, device))
                    }
                    (Worker::Runner, None) => shared(tools.prepare(spec, None, &mut cell, device)),
                }?;
                let identity = executor
                    .as_ref()
                    .ok()
                    .map(|executor| executor.identity(device.device.system_build()));
                // Two names may turn out to be of one file, or two contexts to be one size.
                let served =
                    if let ModelSpec::Served(name) = &spec.model { name.as_ref() } else { None };
                let asked = (cell.planned_rounds, spec.workload.gen_tokens, served);
                if seen.insert((
                    cell.by(SAME_OPTIONS),
                    cell.by(SAME_MAKING),
                    identity.clone(),
                    asked,
                )) {
                    count += 1;
                    own.push(ReadyCell {
                        log: CellLog::new(cell),
                        restart: None,
                        identity,
                        executor,
                        ignores_memory: spec.ignores_memory,
                    });
                }
            }
            let needed = std::mem::take(&mut runners.files);
            device.retry(|device, _| {
                device.check_room(&needed.iter().map(|files| pairs(files)).collect_vec())
            })?;
            files.push(needed);
            cells.push(own);
        }
        // No runner's model is pushed to any device until all are known to fit.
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
        let mut cell = spec.blank(CellKey { run: String::new(), cell: 1 }, device.device);
        let executor = runners.prepare(spec, request, &mut cell, device)?;
        runners
            .files
            .iter()
            .try_for_each(|files| self.host.install(device.device, files).map(drop))?;
        Ok(executor)
    }
}

/// A cell that can't run is a row.
fn shared(executor: Result<impl Executor + 'static>) -> Result<Result<Arc<dyn Executor>, Failure>> {
    Ok(Stop::apart(executor)?.map(|executor| Arc::new(executor) as _))
}
