//! Reads a device's sensors while a runner works, from a thread of the host and a shell of its own.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::Lease;
use super::lock::ANSWER_LIMIT;
use crate::vitals::{Depth, Vitals};

/// Thermal governors act within a second or two, and a read costs the device about a millisecond.
const PERIOD: Duration = Duration::from_millis(500);

/// Asking Android's thermal service starts a process, so it is done on one reading in this many.
const SERVICE_EVERY: u32 = 10;

/// What to read during a piece of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Watch {
    /// Only that the device still answers.
    Connection,
    /// The CPU's and the skin's heat, and perhaps more.
    Heat { gauge: bool, accelerators: bool },
}

#[derive(Clone, Debug)]
pub struct Reading {
    /// Halfway between the question and its answer.
    pub at: Instant,
    pub vitals: Vitals,
}

impl Lease {
    /// Does `work` on this thread while another takes readings. If the device stops answering, `lost`
    /// is set: over a dead wireless link, the runner's silence would only pass for slowness.
    pub fn watch<T>(
        &mut self,
        what: Watch,
        lost: &AtomicBool,
        work: impl FnOnce() -> T,
    ) -> (T, Vec<Reading>) {
        let (working, finished) = mpsc::channel::<()>();
        thread::scope(|scope| {
            let watcher = scope.spawn(move || {
                let mut readings = Vec::new();
                if self.read_until(&finished, what, &mut readings).is_err() {
                    lost.store(true, Ordering::Relaxed);
                    self.link.set_lost(true);
                }
                readings
            });
            let result = work();
            drop(working);
            (result, watcher.join().unwrap_or_default())
        })
    }

    fn read_until(
        &mut self,
        finished: &Receiver<()>,
        what: Watch,
        readings: &mut Vec<Reading>,
    ) -> Result<()> {
        let mut count = 0_u32;
        while finished.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
            count = count.wrapping_add(1);
            let Watch::Heat { gauge, accelerators } = what else {
                self.shell.run(":", ANSWER_LIMIT)?;
                continue;
            };
            let thermal_service =
                !self.sensors.has_cpu_zones() && count.is_multiple_of(SERVICE_EVERY);
            let asked = Instant::now();
            let vitals = self.read(Depth::Quick { thermal_service, gauge, accelerators })?;
            readings.push(Reading { at: asked + asked.elapsed() / 2, vitals });
        }
        Ok(())
    }
}
