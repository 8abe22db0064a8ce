//! The one place where watts and joules are derived from a battery gauge's readings.

mod phase;
mod units;

use std::collections::BTreeMap;

use itertools::Itertools;
pub use phase::Phase;
use phase::Spent;

use crate::stats::{count, median};
use crate::{Connection, Energy, Gauge, Sample};

const ON_HOST: &str = "only an adb device's battery gauge is read: run on a phone with --device";
const NOT_READ: &str = "the battery gauge was not read: run the cell again";
const PLUGGED: &str = "the device was plugged in: unplug it and use wireless adb";

/// Each phase's medians, over the cases that are longest in it. A short case gives a figure only on a
/// slow engine, so with those, two rows' figures would be of unlike work.
pub(crate) fn summarize(connection: Connection, samples: &[&Sample]) -> Energy {
    let mut missing = BTreeMap::new();
    let [prefill, decode] = Phase::ALL.map(|phase| {
        let most = samples.iter().map(|sample| phase.tokens(&sample.trace)).max();
        let longest = samples.iter().filter(|sample| Some(phase.tokens(&sample.trace)) == most);
        let tries: Vec<Result<Spent, &str>> =
            longest.map(|sample| phase.measure(gauge(sample)?, &sample.trace)).collect();
        let spent: Vec<Spent> = tries.iter().flatten().copied().collect();
        if spent.is_empty() {
            let reasons = tries.iter().filter_map(|outcome| outcome.err()).counts();
            let commonest = reasons.into_iter().max_by_key(|&(reason, count)| (count, reason));
            let reason = commonest.map_or(NOT_READ, |(reason, _)| reason);
            let reason = if connection == Connection::Host { ON_HOST } else { reason };
            missing.insert(phase.name().into(), reason.into());
        }
        spent
    });
    let middle = |spent: &[Spent], of: fn(&Spent) -> f64| median(spent.iter().map(of).collect());
    Energy {
        prefill_joules_per_token: middle(&prefill, |spent| spent.joules_per_token),
        decode_joules_per_token: middle(&decode, |spent| spent.joules_per_token),
        prefill_watts: middle(&prefill, |spent| spent.watts),
        decode_watts: middle(&decode, |spent| spent.watts),
        prefill_samples: count(&prefill),
        decode_samples: count(&decode),
        idle_watts: middle(&[prefill, decode].concat(), |spent| spent.idle_watts),
        missing,
    }
}

fn gauge(sample: &Sample) -> Result<&Gauge, &str> {
    if sample.reported.is_some() {
        return Err("the phases of a tool or a server can't be placed among the gauge's readings");
    }
    let conditions = sample.conditions.as_ref().ok_or(NOT_READ)?;
    // A gauge measures the battery's net flow, which says nothing of use while power comes in.
    let plugged = [conditions.before.plugged, conditions.after.plugged].contains(&Some(true));
    let gauge = conditions.gauge.as_ref().filter(|_| !plugged);
    gauge.ok_or(conditions.no_gauge.as_deref().unwrap_or(if plugged { PLUGGED } else { NOT_READ }))
}
