//! What a runner measures about its own process.

use std::time::Instant;

use pocketbench_protocol::{Memory, Nanos, Paging};

use crate::platform;

/// The clocks and the memory gauge. Tests script them.
pub trait Probes: Send + Sync {
    /// A monotonic clock. Read inside timed spans.
    fn now(&self) -> Nanos;
    /// How long ago the process started.
    fn age(&self) -> Nanos {
        Nanos(0)
    }
    /// CPU time of all the process's threads. Read at the ends of timed spans.
    fn cpu(&self) -> Option<Nanos>;
    /// Never read inside a timed span.
    fn memory(&self) -> Memory;
    /// Counters that only grow. Read just outside a timed span.
    fn paging(&self) -> Paging {
        Paging::default()
    }
}

pub(crate) struct SystemProbes {
    origin: Instant,
    head_start: Nanos,
}

impl SystemProbes {
    pub(crate) fn new() -> Self {
        // The system keeps a process's start only to 10 ms. Before `main` it is linked, on one thread.
        Self { origin: Instant::now(), head_start: platform::cpu_time().unwrap_or_default() }
    }
}

impl Probes for SystemProbes {
    fn now(&self) -> Nanos {
        self.origin.elapsed().into()
    }

    fn age(&self) -> Nanos {
        Nanos(self.head_start.0 + self.now().0)
    }

    fn cpu(&self) -> Option<Nanos> {
        platform::cpu_time()
    }

    fn memory(&self) -> Memory {
        platform::memory()
    }

    #[cfg(unix)]
    fn paging(&self) -> Paging {
        platform::paging()
    }
}
