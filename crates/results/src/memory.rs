//! The memory that a row is judged by.

use pocketbench_protocol::Bytes;

use crate::Summary;

#[derive(Clone, Copy, PartialEq)]
pub enum Yardstick {
    WorkingSet,
    /// For results that have no working set. It counts mapped pages that were only copied, and leaves
    /// out a cache that the cases didn't fill.
    PeakRss,
}

impl Yardstick {
    /// The best that all the rows have, as one can't be compared with the other. A row that was short
    /// of memory has no figure by either: its RSS is only what the system let it keep.
    pub fn among<'a>(rows: impl IntoIterator<Item = &'a Summary>) -> Self {
        let has_own =
            |row: &Summary| Self::WorkingSet.of(row).is_some() || row.cell.short_of_memory;
        if rows.into_iter().all(has_own) { Self::WorkingSet } else { Self::PeakRss }
    }

    pub fn of(self, row: &Summary) -> Option<Bytes> {
        match self {
            Self::WorkingSet => row.cell.working_set(),
            Self::PeakRss => row.peak_rss_bytes.filter(|_| !row.cell.short_of_memory),
        }
    }

    /// At most: a driver may or may not count the accelerator's memory as the process's.
    pub fn with_accelerator(self, row: &Summary) -> Option<Bytes> {
        Some(Bytes(self.of(row)?.0.saturating_add(on_accelerator(row).map_or(0, |bytes| bytes.0))))
    }

    /// That, and what a round held beyond it: an allocator keeps more in some processes than in others.
    pub fn needed(self, row: &Summary) -> Option<Bytes> {
        let seen = row.most_anon_bytes.max(row.anon_bytes).map_or(0, |bytes| bytes.0);
        let more = seen.saturating_sub(self.of(row)?.0);
        Some(Bytes(self.with_accelerator(row)?.0.saturating_add(more)))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::WorkingSet => "working set",
            Self::PeakRss => "peak RSS",
        }
    }
}

pub fn on_accelerator(row: &Summary) -> Option<Bytes> {
    row.cell.evidence.as_ref().filter(|_| !row.cell.backend.is_cpu())?.memory_bytes
}
