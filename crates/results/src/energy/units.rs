//! Vendors' units, told from the size of their readings.

use std::ops::RangeInclusive;

use crate::Draw;
use crate::rates::Measured;
use crate::stats::mean;

/// No phone draws 20 A, and none runs a model on 20 mA: a current from here up is in µA.
const LEAST_MICROAMPS: u64 = 20_000;
/// A battery has a few volts: some thousands in mV, and some millions in µV. These lie between.
const LEAST_MILLIVOLTS: u64 = 100;
const LEAST_MICROVOLTS: u64 = 100_000;

/// From one empty lithium cell to two full ones in series, with room to spare.
const BATTERY_VOLTS: RangeInclusive<f64> = 2.0..=10.0;
/// A phone that is awake draws more than a milliwatt, and the fastest stay well under 40 W.
const PHONE_WATTS: RangeInclusive<f64> = 0.001..=40.0;

const IMPOSSIBLE: &str = "the battery gauge gave watts or volts that no phone has: report its raw \
                          readings, which are in the results file, as a bug";

/// What a reading is divided by.
pub(super) struct Units {
    per_amp: f64,
    per_volt: f64,
}

impl Units {
    pub(super) fn infer(under_load: &[Draw]) -> Self {
        let per_amp = match typical(under_load, |draw| draw.current) {
            LEAST_MICROAMPS.. => 1e6,
            _ => 1e3,
        };
        let per_volt = match typical(under_load, |draw| draw.voltage) {
            LEAST_MICROVOLTS.. => 1e6,
            LEAST_MILLIVOLTS.. => 1e3,
            _ => 1.0,
        };
        Self { per_amp, per_volt }
    }

    /// Impossible readings are glitches while they are fewer than half, and are then left out.
    pub(super) fn mean_watts(&self, draws: &[Draw]) -> Measured {
        let possible: Vec<f64> = draws.iter().filter_map(|draw| self.watts(draw)).collect();
        mean(&possible).filter(|_| 2 * possible.len() > draws.len()).ok_or(IMPOSSIBLE)
    }

    fn watts(&self, draw: &Draw) -> Option<f64> {
        let volts = draw.voltage as f64 / self.per_volt;
        let watts = volts * (draw.current.unsigned_abs() as f64 / self.per_amp);
        (BATTERY_VOLTS.contains(&volts) && PHONE_WATTS.contains(&watts)).then_some(watts)
    }
}

/// The middle size. Of two middles it is the lower, as their mean could follow one wild reading.
fn typical(draws: &[Draw], part: fn(&Draw) -> i64) -> u64 {
    let mut sizes: Vec<u64> = draws.iter().map(|draw| part(draw).unsigned_abs()).collect();
    sizes.sort_unstable();
    sizes.get(sizes.len().saturating_sub(1) / 2).copied().unwrap_or(0)
}
