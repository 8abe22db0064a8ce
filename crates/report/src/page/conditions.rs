//! What a report says about heat and power: marks on rows, and a line for the device.

use itertools::Itertools;
use pocketbench_manifest::{Processor, processor};
use pocketbench_results::label::counted;
use pocketbench_results::{ConditionsSummary, Summary};

use crate::page::grouping;
use crate::page::mark::Mark;

/// A state that changes speed, and the words for it.
struct State {
    count: fn(&ConditionsSummary) -> Option<u32>,
    on: &'static str,
    off: &'static str,
}

const STATES: [State; 2] = [
    State { count: |seen| seen.plugged, on: "plugged in", off: "unplugged" },
    State { count: |seen| seen.screen_on, on: "screen on", off: "screen off" },
];

/// Only a row with figures has conditions that bear on anything.
pub(super) fn of(row: &Summary) -> Option<&ConditionsSummary> {
    row.conditions.as_ref().filter(|_| row.is_ok())
}

/// A row for each steady state of power in the section, which is all that [`marks`] needs of it.
pub(super) fn kinds<'a>(section: &[&'a Summary]) -> Vec<&'a Summary> {
    grouping::kinds(section, |row| STATES.map(|state| state.steady(of(row)?)))
}

pub(super) fn marks(row: &Summary, section: &[&Summary]) -> Vec<Mark> {
    let Some(seen) = of(row) else {
        return Vec::new();
    };
    let some = |count: u32| (count > 0).then(|| share(count.into(), seen.samples.into()));
    let cap = seen.lowest_clock_cap.map(|cap| format!(", lowest clock cap {}", clocks(cap)));
    let peak = seen.peak_cpu_temp_c.map(|peak| format!(", CPU up to {peak:.0} °C"));
    let accelerator =
        seen.lowest_accelerator_cap.map(|cap| format!(", accelerator's cap {}", clocks(cap)));
    let heat: String = [cap, peak, accelerator].into_iter().flatten().collect();
    let idle_cap = seen.idle_clock_cap.filter(|&cap| cap < 1.0).map(clocks);
    let mixed: Vec<_> = STATES.iter().filter_map(|state| state.mixed(seen, section)).collect();
    Mark::those_that_apply([
        ("throttled", some(seen.throttled).map(|samples| format!("{samples}{heat}"))),
        (
            "hot start",
            some(seen.hot_starts)
                .map(|samples| format!("{samples} began before the device had cooled")),
        ),
        (
            "capped",
            idle_cap
                .map(|cap| format!("clocks were capped at {cap} even when the device was at rest")),
        ),
        (
            "stalled",
            some(seen.stalled)
                .map(|samples| format!("the device slept, or its link stalled, in {samples}")),
        ),
        ("power save", seen.power_save.and_then(some).map(|samples| format!("on for {samples}"))),
        ("mixed power", (!mixed.is_empty()).then(|| mixed.join("; "))),
    ])
}

/// `None` for a device that wasn't watched.
pub(super) fn line(section: &[&Summary]) -> Option<String> {
    let all: Vec<_> = section.iter().filter_map(|row| of(row)).collect();
    if all.is_empty() {
        return None;
    }
    let mut parts: Vec<String> = STATES.iter().filter_map(|state| state.overall(&all)).collect();
    let peak = all.iter().filter_map(|seen| seen.peak_cpu_temp_c).reduce(f64::max);
    parts.extend(peak.map(|peak| format!("CPU up to {peak:.0} °C")));
    let hottest = all.iter().filter_map(|seen| seen.peak_accelerator_temp_c).reduce(f64::max);
    parts.extend(hottest.map(|peak| format!("accelerator up to {peak:.0} °C")));
    let cpusets = all.iter().filter_map(|seen| seen.cpuset.as_deref()).filter(|name| *name != "/");
    parts.extend(cpusets.unique().map(|name| format!("cpuset {name}")));
    let has_clocks = all.iter().any(|seen| seen.lowest_clock_cap.is_some());
    let waited: f64 = all.iter().map(|seen| seen.waited_s).sum();
    let replaced: u64 = all.iter().map(|seen| u64::from(seen.replaced)).sum();
    if peak.is_some() || has_clocks || waited > 0.0 || replaced > 0 {
        parts.push(format!("{waited:.0} s spent cooling"));
        parts.push(format!("{} replaced", counted(replaced, "sample")));
    }
    let unseen = match (peak.is_some(), has_clocks) {
        (true, true) => None,
        (true, false) => Some("no clocks, so throttling may have gone unseen"),
        (false, true) => Some("no CPU temperature"),
        (false, false) => Some("no CPU temperature or clocks, so throttling could not be seen"),
    };
    parts.extend(unseen.map(|unseen| format!("the device gave {unseen}")));
    let is_blind = |row: &&&Summary| {
        processor(&row.cell.backend) != Processor::Cpu
            && of(row).is_some_and(|seen| seen.lowest_accelerator_cap.is_none())
    };
    let blind = section.iter().filter(is_blind).map(|row| &row.cell.backend).unique().join(" or ");
    parts.extend((!blind.is_empty()).then(|| {
        format!("the device gave no clocks for {blind}, so throttling there may have gone unseen")
    }));
    Some(format!("Conditions: {}.", parts.join("; ")))
}

impl State {
    /// Whether it was on, if that is known and held for all of a row's samples.
    fn steady(&self, seen: &ConditionsSummary) -> Option<bool> {
        let count = (self.count)(seen)?;
        (count == 0 || count >= seen.samples).then_some(count > 0)
    }

    fn mixed(&self, seen: &ConditionsSummary, section: &[&Summary]) -> Option<String> {
        let Some(on) = self.steady(seen) else {
            return self.overall(&[seen]);
        };
        // A neighbour whose own state changed has the mark already.
        let differs =
            section.iter().filter_map(|row| self.steady(of(row)?)).any(|other| other != on);
        differs.then(|| format!("{}, unlike other rows", if on { self.on } else { self.off }))
    }

    fn overall(&self, all: &[&ConditionsSummary]) -> Option<String> {
        let told =
            all.iter().filter_map(|seen| Some(((self.count)(seen)?.into(), seen.samples.into())));
        Some(match told.reduce(|a: (u64, u64), b| (a.0 + b.0, a.1 + b.1))? {
            (0, _) => self.off.into(),
            (count, total) if count >= total => self.on.into(),
            (count, total) => format!("{} for {}", self.on, share(count, total)),
        })
    }
}

fn share(count: u64, total: u64) -> String {
    format!("{count} of {}", counted(total, "sample"))
}

/// A slight cap must not round to none.
pub(super) fn clocks(cap: f64) -> String {
    format!("{:.0}%", 100.0 * if cap < 1.0 { cap.min(0.99) } else { cap })
}
