//! Cells that are ready to be measured.

use std::sync::Arc;

use jiff::Timestamp;
use pocketbench_models::ModelFile;
use pocketbench_protocol::Failure;
use pocketbench_results::{CellLog, Restart, Run};

use crate::Identity;
use crate::executor::Executor;

pub struct Plan {
    pub run: Run,
    /// For each device, its cells. After them come a resumed run's cells on absent devices.
    pub cells: Vec<Vec<ReadyCell>>,
    /// What became of each device that has no cells, as it went away while they were prepared.
    pub lost: Vec<anyhow::Error>,
}

/// All that it needs is on its device.
#[derive(Clone)]
pub struct ReadyCell {
    pub log: CellLog,
    /// Why its next sample comes from another process than was planned.
    pub restart: Option<Restart>,
    /// Like the next, absent if the cell is already known to fail.
    pub identity: Option<Identity>,
    pub(crate) executor: Result<Arc<dyn Executor>, Failure>,
    pub(crate) ignores_memory: bool,
}

impl ReadyCell {
    /// The same work, under another record.
    pub fn with(&self, log: CellLog) -> Self {
        Self { log, ..self.clone() }
    }

    pub fn is_known_to_fail(&self) -> bool {
        self.executor.is_err()
    }

    /// On the host, in the form that its runner loads.
    pub fn model_files(&self) -> &[ModelFile] {
        self.executor.as_ref().map_or(&[], |executor| executor.model_files())
    }

    /// It has no summary yet.
    pub(crate) fn is_open(&self) -> bool {
        self.log.summary.is_none()
    }
}

pub fn new_run(seed: Option<u32>) -> Run {
    let now = Timestamp::now();
    Run {
        // The random part keeps apart runs that start in the same second on several machines.
        run: format!("{}-{:06x}", now.strftime("%Y-%m-%d-%H%M%S"), fastrand::u32(..1 << 24)),
        started: format!("{now:.0}"),
        pocketbench: env!("CARGO_PKG_VERSION").into(),
        seed: seed.unwrap_or_else(|| fastrand::u32(..)),
    }
}
