//! The two speeds that rows are ranked on.

use pocketbench_results::{Metric, Summary, metric};

use crate::page::figures::with_noise;
use crate::page::tables::Section;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Decode,
    Prefill,
}

impl Phase {
    pub(super) const BOTH: [Self; 2] = [Self::Decode, Self::Prefill];

    pub(super) fn pick<T>(self, decode: T, prefill: T) -> T {
        if self == Self::Decode { decode } else { prefill }
    }

    pub(super) fn metric(self) -> Metric {
        self.pick(metric::DECODE, metric::PREFILL)
    }

    pub(super) fn speed(self, row: &Summary) -> Option<f64> {
        let speed = self.metric().value(row);
        speed.filter(|&speed| row.is_ok() && speed > 0.0)
    }

    /// The speed and its noise, or what points to the reason that there is none.
    pub(super) fn text(self, row: &Summary, section: &mut Section) -> String {
        if let Some(status) = section.notes.status(row) {
            return status;
        }
        match self.speed(row) {
            Some(speed) => with_noise(speed, self.metric().noise_of(row)),
            None => section.notes.absent(row, self.metric()),
        }
    }
}
