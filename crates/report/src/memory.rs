//! The memory that a row is judged by.

use pocketbench_protocol::{Backend, Bytes, Row};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Gauge {
    WorkingSet,
    /// For results that have no working set. It counts mapped pages that were only copied, and leaves
    /// out a cache that the cases didn't fill.
    PeakRss,
}

impl Gauge {
    /// The best that all the rows have, as one can't be compared with the other.
    pub(crate) fn among<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Self {
        let has_own = |row| Self::WorkingSet.of(row).is_some();
        if rows.into_iter().all(has_own) { Self::WorkingSet } else { Self::PeakRss }
    }

    pub(crate) fn of(self, row: &Row) -> Option<Bytes> {
        match self {
            Self::WorkingSet => row.details.cell.working_set_bytes,
            Self::PeakRss => row.peak_rss_bytes,
        }
    }

    /// At most: a driver may or may not count the accelerator's memory as the process's.
    pub(crate) fn with_accelerator(self, row: &Row) -> Option<Bytes> {
        Some(Bytes(self.of(row)?.0.saturating_add(on_accelerator(row).map_or(0, |bytes| bytes.0))))
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::WorkingSet => "working set",
            Self::PeakRss => "peak RSS",
        }
    }
}

pub(crate) fn on_accelerator(row: &Row) -> Option<Bytes> {
    row.details.cell.evidence.as_ref().filter(|_| row.cell.backend != Backend::cpu())?.memory_bytes
}
