//! Whether another try at a spoilt case could give a better sample.

use pocketbench_results::{CellLog, Conditions, Sample, Spoilage};

use super::gate::NEAR_REST_C;
use super::state::body;

/// Less is within a sensor's error, and no new start.
const LEAST_MARGIN_C: f64 = 1.0;

/// It is taken only if the device then gets back to rest.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Repeat {
    pub cause: Spoilage,
    /// The warmest that the body may be at its start.
    pub ceiling: Option<f64>,
}

impl Repeat {
    /// For the latest try at the case with this place in the workload.
    pub(crate) fn of(log: &CellLog, round: u32, index: usize) -> Option<Self> {
        let last = log.tries(round, index).last()?;
        let cause = last.spoilage()?;
        let failed_again = |tries: &[Sample]| {
            tries.last().is_some_and(|last| last.repeat > 0 && last.spoilage() == Some(cause))
        };
        let mut ceiling = None;
        let is_hopeless = match cause {
            // Other work comes and goes.
            Spoilage::Disturbed => false,
            // A model that doesn't fit pages in every case, and each takes many times as long.
            Spoilage::Paging => (1..=round).any(|earlier| {
                let others = (0..log.cell.workload.len())
                    .filter(|&other| (earlier, other) != (round, index));
                others.map(|other| log.tries(earlier, other)).any(failed_again)
            }),
            Spoilage::Throttled => {
                // Once may be chance. Twice, the case needs room for the heat that it makes.
                let seen = last.conditions.as_ref().filter(|_| last.repeat > 0);
                ceiling = seen.and_then(room_to_run);
                let own_heat = |tries: &[Sample]| {
                    let seen = tries.last().and_then(|last| last.conditions.as_ref());
                    failed_again(tries) && seen.is_some_and(began_at_rest)
                };
                (1..=round).any(|earlier| own_heat(log.tries(earlier, index)))
            }
        };
        (!is_hopeless).then_some(Self { cause, ceiling })
    }
}

/// No start could be much cooler, or there is no telling.
fn began_at_rest(seen: &Conditions) -> bool {
    let start = seen.heat.first().and_then(|first| body(&first.value));
    start.zip(body(&seen.idle)).is_none_or(|(start, rest)| start <= rest + NEAR_REST_C)
}

/// As far below the start of this try as the try warmed the body.
fn room_to_run(seen: &Conditions) -> Option<f64> {
    let (start, end) = (body(&seen.heat.first()?.value)?, body(&seen.heat.last()?.value)?);
    Some(start - (end - start).max(LEAST_MARGIN_C))
}
