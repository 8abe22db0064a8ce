//! From the conditions of each sample to those of a cell.

use std::ops::RangeInclusive;

use pocketbench_protocol::Nanos;

use crate::stats::count;
use crate::{Conditions, ConditionsSummary, Heat, PowerState, Sample, Timed};

/// `None` if no sample that counts was watched.
pub(super) fn summarize(counted: &[&Sample], replaced: &[&Sample]) -> Option<ConditionsSummary> {
    let all: Vec<&Conditions> = watched(counted).collect();
    let heat = || all.iter().flat_map(|sample| &sample.heat).map(|reading| reading.value);
    let told = all.iter().filter(|sample| !sample.allowed_cpus.is_empty());
    let most_confined = told.min_by_key(|sample| sample.allowed_cpus.len());
    let idle_caps =
        all.iter().flat_map(|sample| [sample.idle.clock_cap, sample.idle.accelerator_cap]);
    let waits = watched(counted).chain(watched(replaced)).map(|sample| sample.waited_ns.as_secs());
    (!all.is_empty()).then(|| ConditionsSummary {
        samples: count(&all),
        throttled: count(all.iter().filter(|sample| sample.throttled)),
        hot_starts: count(all.iter().filter(|sample| sample.hot_start)),
        stalled: count(all.iter().filter(|sample| sample.stalled)),
        plugged: taken_while(&all, |state| state.plugged),
        screen_on: taken_while(&all, |state| state.screen_on),
        power_save: taken_while(&all, |state| state.power_save),
        replaced: count(replaced),
        waited_s: waits.sum(),
        peak_cpu_temp_c: heat().filter_map(|heat| heat.cpu_temp_c).reduce(f64::max),
        lowest_clock_cap: heat().filter_map(|heat| heat.clock_cap).reduce(f64::min),
        idle_clock_cap: idle_caps.flatten().reduce(f64::min),
        peak_accelerator_temp_c: heat().filter_map(|heat| heat.accelerator_temp_c).reduce(f64::max),
        lowest_accelerator_cap: heat().filter_map(|heat| heat.accelerator_cap).reduce(f64::min),
        allowed_cores: most_confined.map(|sample| count(&sample.allowed_cpus)),
        cpuset: most_confined.and_then(|sample| sample.cpuset.clone()),
    })
}

fn watched<'a>(samples: &[&'a Sample]) -> impl Iterator<Item = &'a Conditions> {
    samples.iter().filter_map(|sample| sample.conditions.as_ref())
}

/// How many samples had the state at either end. `None` if the device never told.
fn taken_while(all: &[&Conditions], state: fn(&PowerState) -> Option<bool>) -> Option<u32> {
    let told = all.iter().filter_map(|sample| state(&sample.before).max(state(&sample.after)));
    told.map(u32::from).reduce(u32::saturating_add)
}

pub(super) fn readings(sample: &Sample) -> &[Timed<Heat>] {
    sample.conditions.as_ref().map_or(&[], |conditions| &conditions.heat)
}

/// What was read from the first of `times` to the last.
pub(super) fn heat_during<'a>(
    sample: &'a Sample,
    times: &[Nanos],
) -> impl Iterator<Item = Heat> + Clone + use<'a> {
    let span: Option<RangeInclusive<Nanos>> = times.first().zip(times.last()).map(|(a, b)| *a..=*b);
    let inside = move |at| span.as_ref().is_some_and(|span| span.contains(&at));
    readings(sample).iter().filter(move |reading| inside(reading.at_ns)).map(|r| r.value)
}
