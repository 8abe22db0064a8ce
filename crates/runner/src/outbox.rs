use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use pocketbench_protocol::Event;

use crate::Probes;

/// The stream of events, shared by the thread that runs jobs and the one that reports progress.
pub(crate) struct Outbox<W> {
    stream: Mutex<W>,
    busy: AtomicBool,
    pub(crate) tokens: Arc<AtomicU64>,
}

impl<W: Write> Outbox<W> {
    pub(crate) fn new(stream: W) -> Self {
        Self { stream: Mutex::new(stream), busy: AtomicBool::new(false), tokens: Arc::default() }
    }

    /// Progress is reported from now until the next [`answer`](Self::answer).
    pub(crate) fn begin_job(&self) {
        self.busy.store(true, Ordering::Relaxed);
    }

    pub(crate) fn answer(&self, event: &Event) -> io::Result<()> {
        self.busy.store(false, Ordering::Relaxed);
        self.send(event)
    }

    pub(crate) fn report_progress(&self, probes: &dyn Probes) -> io::Result<()> {
        if !self.busy.load(Ordering::Relaxed) {
            return Ok(());
        }
        let tokens = self.tokens.load(Ordering::Relaxed);
        self.send(&Event::Progress { tokens, cpu_ns: probes.cpu() })
    }

    fn send(&self, event: &Event) -> io::Result<()> {
        let line = serde_json::to_string(event)? + "\n";
        let mut stream = self.stream.lock().unwrap_or_else(PoisonError::into_inner);
        stream.write_all(line.as_bytes())?;
        stream.flush()
    }
}
