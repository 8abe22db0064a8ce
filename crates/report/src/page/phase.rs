//! The two speeds that rows are ranked on.

use pocketbench_protocol::{Row, Status};

use super::figures::{DASH, with_noise};
use super::prefill;
use super::topic::Source;
use crate::Measure;
use crate::metric::Metric;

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

    pub(super) fn measure(self) -> Measure {
        self.pick(Measure::Decode, Measure::Prefill)
    }

    pub(super) fn speed(self, row: &Row) -> Option<f64> {
        let speed = self.pick(row.speed.decode_tps, row.speed.prefill_tps);
        speed.filter(|&speed| row.status == Status::Ok && speed > 0.0)
    }

    /// The speed and its noise, or what points to the reason that there is none.
    pub(super) fn text(self, row: &Row, source: &mut Source) -> String {
        if let Some(status) = source.notes.status(row) {
            return status;
        }
        match self.speed(row) {
            Some(speed) => {
                with_noise(speed, self.pick(row.noise.decode_tps, row.noise.prefill_tps))
            }
            None if self == Self::Decode && prefill::is_all_of(row) => DASH.into(),
            None => {
                source.dash(row.missing.get(self.pick(Metric::Decode, Metric::Prefill).field()))
            }
        }
    }
}
