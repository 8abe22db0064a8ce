//! The one trait that the loop drives.

use anyhow::Result;
use pocketbench_device::Stop;
use pocketbench_models::ModelFile;
use pocketbench_protocol::Bytes;
use pocketbench_results::{Cell, Check, Round, Sample};

use crate::managed::{Clocked, Input};
use crate::{Identity, ManagedDevice, Progress};

/// Enough to reach an engine's single-token code path, and its second use of it.
pub(super) const WARMUP_TOKENS: u32 = 4;
pub(super) const NO_CASE: &str = "the cell has no case";

pub(crate) trait Executor: Send + Sync {
    /// The files that its figures rest on.
    fn inputs(&self) -> &[Input];

    /// The host's copies of the weights that a runner loads.
    fn model_files(&self) -> &[ModelFile] {
        &[]
    }

    /// On a device with this build of its `system`.
    fn identity(&self, system: &str) -> Identity;

    /// Before the rounds: whether its answers are right. What else it learns goes into `cell`.
    fn check(
        &self,
        cell: &mut Cell,
        device: &mut ManagedDevice,
        progress: &dyn Progress,
    ) -> Result<Check, Stop>;

    /// In seconds, and with nothing stored: a sample that is no slower and no larger than the slowest
    /// case's would be. `None` if it can't be had.
    fn glance(&self, _cell: &Cell, _device: &mut ManagedDevice) -> Result<Option<Sample>, Stop> {
        Ok(None)
    }

    /// Gets ready for a round's cases. `cool` waits for the device to cool down.
    fn begin_round<'a, 'd: 'a>(
        &'a self,
        cell: &'a Cell,
        round: u32,
        device: &mut ManagedDevice<'d>,
        cool: &dyn Fn(&mut ManagedDevice) -> Result<bool, Stop>,
    ) -> Result<Begun<'a>, Stop>;
}

pub(crate) struct Begun<'a> {
    /// Only a runner has one process for a whole round, and so a record of it.
    pub record: Option<Round>,
    /// The device's memory, before anything was started.
    pub available_bytes: Option<Bytes>,
    pub run: RunCase<'a>,
}

/// Runs the case at this place in the workload, and fills in its sample.
pub(crate) type RunCase<'a> = Box<dyn FnMut(usize, &mut Sample) -> Result<Clocked, Stop> + 'a>;
