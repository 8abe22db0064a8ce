//! What makes a sample slower than its route.

use pocketbench_protocol::Paging;

use crate::Sample;

/// A page from flash costs about 0.3 ms, so this many a second take 3% of the time. Pages from zram
/// cost less, but a runner that is losing them loses thousands.
const FAULTS_PER_SECOND: f64 = 100.0;
/// Fewer are a library's code or a few rows of a table, touched for the first time.
const LEAST_FAULTS: u64 = 20;
/// With a long read-ahead there are few faults, and only the time lost shows them.
const STALLED_SHARE: f64 = 0.05;
/// zram moves about 400 MB a second, so this takes 5% of a core.
const SWAP_BYTES_PER_SECOND: f64 = 20e6;
/// Android compresses an idle app now and then, in a burst of up to a few megabytes.
const LEAST_SWAP_BYTES: u64 = 10_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spoilage {
    Paging,
    Throttled,
    Disturbed,
}

impl Spoilage {
    /// As its mark has it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Paging => "paging",
            Self::Throttled => "throttled",
            Self::Disturbed => "disturbed",
        }
    }
}

impl Sample {
    /// The worst, if there are several.
    pub fn spoilage(&self) -> Option<Spoilage> {
        let causes = [
            (Spoilage::Paging, self.was_paging()),
            (Spoilage::Throttled, self.conditions.as_ref().is_some_and(|seen| seen.throttled)),
            (Spoilage::Disturbed, self.disturbed.is_some()),
        ];
        causes.into_iter().find(|(_, applies)| *applies).map(|(cause, _)| cause)
    }

    pub(crate) fn was_paging(&self) -> bool {
        let Paging { major_faults, swap_in_bytes, swap_out_bytes, stall_ns } = self.paging;
        let Some(seconds) = self.trace.token_ns.last().map(|end| end.as_secs()) else {
            return false;
        };
        let faults = major_faults.unwrap_or(0);
        let swapped = swap_in_bytes.into_iter().chain(swap_out_bytes).map(|bytes| bytes.0);
        let swapped = swapped.fold(0, u64::saturating_add);
        // The pressure is the whole system's, so alone it may be another program's affair.
        let stalled = stall_ns.is_some_and(|stall| stall.as_secs() > STALLED_SHARE * seconds);
        faults >= LEAST_FAULTS && (stalled || faults as f64 > FAULTS_PER_SECOND * seconds)
            || swapped >= LEAST_SWAP_BYTES && swapped as f64 > SWAP_BYTES_PER_SECOND * seconds
    }
}

#[cfg(test)]
mod tests {
    use pocketbench_protocol::{Bytes, Nanos, Trace};

    use super::*;

    fn paged(seconds: f64, faults: u64, swap_mb: u64, stall_ms: u64) -> bool {
        let paging = Paging {
            major_faults: Some(faults),
            swap_in_bytes: Some(Bytes(swap_mb * 500_000)),
            swap_out_bytes: Some(Bytes(swap_mb * 500_000)),
            stall_ns: Some(Nanos(stall_ms * 1_000_000)),
        };
        let trace = Trace { token_ns: vec![Nanos((seconds * 1e9) as u64)], ..Trace::default() };
        Sample { paging, trace, ..Sample::default() }.spoilage() == Some(Spoilage::Paging)
    }

    #[test]
    fn faults_swap_traffic_or_stalls_with_faults_are_paging() {
        assert!(paged(4.0, 401, 0, 0) && paged(4.0, 0, 81, 0) && paged(4.0, 20, 0, 201));
    }

    #[test]
    fn first_touches_a_burst_of_swap_and_others_stalls_are_not() {
        assert!(!paged(4.0, 399, 79, 199) && !paged(0.01, 19, 9, 0) && !paged(4.0, 0, 0, 3000));
        assert_eq!(Sample::default().spoilage(), None);
    }
}
