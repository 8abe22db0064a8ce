//! Tells a child's peak RSS from its parent's. Linux's `ru_maxrss` survives `exec`, so for a small
//! child it is the peak of whatever started it.

use std::fs;
use std::process::Child;
use std::time::{Duration, Instant};

use pocketbench_protocol::Bytes;

use crate::sections::proc_size;

const INHERITS_PEAK: bool = cfg!(any(target_os = "linux", target_os = "android"));

/// The first look waits this long too: `spawn` can return while the child still has our memory.
const PERIOD: Duration = Duration::from_millis(20);

/// The kernel counts pages in batches for each core, so two readings of one peak can differ.
const SLACK_BYTES: u64 = 1 << 20;

pub(crate) struct PeakWatch {
    pid: u32,
    /// Our own peak when the child was started.
    inherited: Option<Bytes>,
    looked: Instant,
    seen: Option<Bytes>,
}

impl PeakWatch {
    /// For a child that has just been started.
    pub(crate) fn new(child: &Child) -> Self {
        let inherited = high_water_mark("self");
        Self { pid: child.id(), inherited, looked: Instant::now(), seen: None }
    }

    /// Only before the child is reaped, as its id may then be another's.
    pub(crate) fn look(&mut self) {
        if self.looked.elapsed() >= PERIOD {
            self.looked = Instant::now();
            self.seen = high_water_mark(&self.pid.to_string()).or(self.seen);
        }
    }

    /// The child's own peak, given the one that the system `reported` at its end.
    pub(crate) fn own(&self, reported: Option<Bytes>) -> Option<Bytes> {
        let above_ours = |peak: &Bytes| {
            self.inherited.is_some_and(|ours| peak.0 > ours.0.saturating_add(SLACK_BYTES))
        };
        reported.filter(|peak| !INHERITS_PEAK || above_ours(peak)).or(self.seen)
    }
}

fn high_water_mark(process: &str) -> Option<Bytes> {
    let status = INHERITS_PEAK.then(|| fs::read(format!("/proc/{process}/status")))?.ok()?;
    proc_size(&String::from_utf8_lossy(&status), "VmHWM")
}
