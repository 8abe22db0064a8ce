//! A launch with the model's files out of the page cache.

use pocketbench_device::Stop;
use pocketbench_protocol::{ColdStart, Event, Job, LoadSpec, Request};
use pocketbench_results::Cell;

use super::RunnerExecutor;
use super::contract::NO_CASE;
use crate::ManagedDevice;
use crate::answers::wrong_event;
use crate::progress::warn_once;

impl RunnerExecutor {
    /// `None` if the runner can't. If it is the cell that it can't do, the next step says so.
    pub(super) fn start_cold(
        &self,
        cell: &Cell,
        device: &mut ManagedDevice,
    ) -> Result<Option<ColdStart>, Stop> {
        let first = self.tasks.first().ok_or(Stop::failed(NO_CASE))?;
        // An app that has just started has nothing cached.
        let job = Job::StartCold {
            load: LoadSpec { keeps_cache: false, ..self.setup.spec.clone() },
            request: Request { cached_tokens: 0, ..first.cut_to(1).request },
            media: self.setup.media.as_ref().map(|media| media.path.clone()),
        };
        match self.in_process(device, |mut session| session.ask(&job)) {
            Ok(Event::StartedCold(start)) => Ok(Some(start)),
            Ok(_) => Err(wrong_event("start_cold")),
            Err(Stop::Failed(failure)) => {
                warn_once(format!("{}: no cold start: {failure}", cell.label()));
                Ok(None)
            }
            Err(stop) => Err(stop),
        }
    }
}
