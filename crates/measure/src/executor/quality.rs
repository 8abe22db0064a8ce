//! The steps of a runner's check that measure how good its answers are.

use pocketbench_device::Stop;
use pocketbench_protocol::FailureKind;
use pocketbench_results::{Cell, Quality};

use super::RunnerExecutor;
use crate::progress::warn_of;
use crate::{ManagedDevice, Progress, Slot};

impl RunnerExecutor {
    /// A text that is longer than the cases may be too much for a cell that can run those.
    pub(super) fn measure_quality(
        &self,
        cell: &mut Cell,
        device: &mut ManagedDevice,
        progress: &dyn Progress,
    ) -> Result<(), Stop> {
        if let Some((test, setup)) = self.quality.as_ref().filter(|_| cell.quality.is_some()) {
            progress.step(cell, "quality", true);
            let slot = self.slot(("quality", &**test), device)?;
            let run = |mut session| {
                setup.load(&mut session)?;
                test.run(&mut session).inspect(|found| slot.iter().for_each(|slot| slot.put(found)))
            };
            let known = slot.as_ref().and_then(Slot::get);
            cell.quality = Some(match known.map_or_else(|| self.in_process(device, run), Ok) {
                Err(Stop::Failed(failure)) if failure.kind != FailureKind::WrongOutput => {
                    warn_of(cell, format_args!("no quality: {failure}"));
                    Quality::lacking(&failure.message)
                }
                found => found?,
            });
        }
        if let Some(expectations) = &self.expectations {
            progress.step(cell, "expected answers", true);
            let answers = self.in_process(device, |mut session| {
                self.setup.load(&mut session)?;
                expectations.answer(session)
            })?;
            cell.expected = Some(expectations.judge(&answers)?);
        }
        Ok(())
    }
}
