//! The change in each of a cell's figures, and the limit that it is held to.

use std::collections::HashMap;

use pocketbench_protocol::{Bytes, CaseFigures, Row, Speed};

use super::gate::{Family, Trial};
use super::{Change, Finding};
use crate::ratio::{self, Cases, Contrast, contrast};
use crate::stats::Outcome;
use crate::{Measure, discord};

/// A working set is measured once, and repeats to about 1%.
const WORKING_SET_PERCENT: f64 = 3.0;
/// Quiet loads of a 135M model take 170 to 350 ms, and differ by up to about this much.
const LOAD_SLACK_MS: f64 = 25.0;
/// Single loads stall by 30 to 80%, so no usual number of rounds could rule out twice the limit.
/// They must rule out a doubling, and only if that adds a wait which a user would notice.
const UNSEEN_LOAD_PERCENT: f64 = 100.0;
const UNSEEN_LOAD_MS: f64 = 200.0;
/// A gate that could let this many times its limit through is not the gate that was asked for.
const UNSEEN_LIMITS: f64 = 2.0;
/// No number of rounds rules out twice a limit of 0.
const LEAST_UNSEEN_PERCENT: f64 = 1.0;

struct Figure {
    measure: Measure,
    name: &'static str,
    unit: &'static str,
    median: fn(&Row) -> Option<f64>,
    of_case: Option<OfCase>,
}

/// In one round, and as a median.
type OfCase = (fn(&CaseFigures) -> Option<f64>, fn(&Speed) -> Option<f64>);

const FIGURES: [Figure; 5] = [
    Figure {
        measure: Measure::Decode,
        name: "decode",
        unit: "tok/s",
        median: |row| row.speed.decode_tps,
        of_case: Some((|case| case.decode_tps, |speed| speed.decode_tps)),
    },
    Figure {
        measure: Measure::Prefill,
        name: "prefill",
        unit: "tok/s",
        median: |row| row.speed.prefill_tps,
        of_case: Some((|case| case.prefill_tps, |speed| speed.prefill_tps)),
    },
    Figure {
        measure: Measure::Ttft,
        name: "TTFT",
        unit: "ms",
        median: |row| row.speed.ttft_ms,
        of_case: Some((|case| case.ttft_ms, |speed| speed.ttft_ms)),
    },
    Figure {
        measure: Measure::Load,
        name: "load",
        unit: "ms",
        median: |row| row.load_ms,
        of_case: None,
    },
    Figure {
        measure: Measure::PeakRss,
        name: "peak RSS",
        unit: "MiB",
        median: |row| row.peak_rss_bytes.map(Bytes::as_mib),
        of_case: None,
    },
];

/// The gate's, for what it judges of a cell.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub time: Option<f64>,
    pub memory: Option<f64>,
}

/// Each note is about one figure.
pub(super) fn changes(
    (old, new): (&Row, &Row),
    limits: Limits,
    note: &mut impl FnMut(String),
) -> Vec<Change> {
    let working_set = working_set(old, new, limits.memory);
    let mut changes = Vec::new();
    for figure in &FIGURES {
        let limit = match figure.measure {
            Measure::PeakRss => limits.memory.filter(|_| working_set.is_none()),
            _ => limits.time,
        };
        changes.extend(figure.overall(old, new, limit, note));
        changes.extend(limit.map(|limit| figure.by_case(old, new, limit)).unwrap_or_default());
    }
    changes.extend(working_set);
    changes
}

/// The least change that the rounds must be able to rule out.
pub(super) fn unseen_percent(limit: f64) -> f64 {
    (UNSEEN_LIMITS * limit).max(LEAST_UNSEEN_PERCENT)
}

pub(super) fn percent_of(factor: f64) -> f64 {
    100.0 * (factor - 1.0)
}

pub(super) fn factor_of(percent: f64) -> f64 {
    1.0 + percent / 100.0
}

/// The change in a speed whose time changes by this much.
pub(super) fn speed_percent(time_percent: f64) -> f64 {
    percent_of(factor_of(time_percent).recip())
}

fn working_set(old: &Row, new: &Row, limit: Option<f64>) -> Option<Change> {
    let mib = |row: &Row| row.details.cell.working_set_bytes.filter(|bytes| bytes.0 > 0);
    let (before, after) = (mib(old)?.as_mib(), mib(new)?.as_mib());
    let percent = percent_of(after / before);
    let limit = limit.map(|limit| limit.max(WORKING_SET_PERCENT));
    let finding = match percent {
        _ if limit.is_some_and(|limit| percent > limit) => Finding::Regressed,
        _ if percent.abs() <= WORKING_SET_PERCENT => Finding::Tie,
        0.0.. => Finding::Worse,
        _ => Finding::Better,
    };
    Some(Change {
        percent: Some(percent),
        finding,
        gated: limit.is_some(),
        fails_from_percent: limit,
        ..Change::unmeasured("working set", "MiB", (before, Some(after)))
    })
}

impl Figure {
    fn is_speed(&self) -> bool {
        matches!(self.measure, Measure::Decode | Measure::Prefill)
    }

    /// So that first / second is the new time or memory over the old.
    fn ordered<T>(&self, old: T, new: T) -> [T; 2] {
        if self.is_speed() { [old, new] } else { [new, old] }
    }

    fn overall(
        &self,
        old: &Row,
        new: &Row,
        limit: Option<f64>,
        note: &mut impl FnMut(String),
    ) -> Option<Change> {
        let medians = ((self.median)(old)?, (self.median)(new));
        let [first, second] = self.ordered(old, new);
        let contrast = contrast(first, second, self.measure, Cases::CommonOrOwn).ok();
        let contrast = contrast.filter(|_| medians.1.is_some());
        let trimmed = contrast.as_ref().map_or([false; 2], |contrast| contrast.trimmed);
        for (side, _) in self.ordered("OLD", "NEW").iter().zip(trimmed).filter(|side| side.1) {
            note(format!(
                "{}: one round of {side} lay far from the rest, and is left out",
                self.name
            ));
        }
        let family = if self.is_speed() { Family::Speeds } else { Family::Costs };
        let change = self.change(medians, contrast, limit.map(|limit| (limit, family)));
        if let Some(percent) = change.speed_percent.filter(|_| trimmed == [false; 2]) {
            let interval = change.speed_interval_percent;
            let interval = interval.map(|(low, high)| (factor_of(low), factor_of(high)));
            let why = discord::explain((new, old), self.measure, (factor_of(percent), interval));
            why.into_iter().for_each(|why| note(format!("{}: {why}", self.name)));
        }
        Some(change)
    }

    /// A slowdown at one length is diluted in the mean of several.
    fn by_case(&self, old: &Row, new: &Row, limit: f64) -> Vec<Change> {
        let Some((of_round, of_median)) = self.of_case.filter(|_| new.cases.len() > 1) else {
            return Vec::new();
        };
        let [before, after] = [old, new].map(|row| {
            let cases = row.cases.iter();
            let medians = cases.filter_map(|own| Some((&own.case.name, of_median(&own.speed)?)));
            medians.collect::<HashMap<_, _>>()
        });
        let cases = ratio::by_case(self.ordered(old, new), of_round).into_iter();
        let changes = cases.filter_map(|(case, contrast)| {
            let medians = (*before.get(&case.name)?, Some(*after.get(&case.name)?));
            let change = self.change(medians, Some(contrast), Some((limit, Family::Cases)));
            Some(Change { case: Some(case.name.clone()), ..change })
        });
        changes.collect()
    }

    fn change(
        &self,
        (before, after): (f64, Option<f64>),
        contrast: Option<Contrast>,
        gate: Option<(f64, Family)>,
    ) -> Change {
        let difference = contrast.map(|contrast| contrast.difference);
        let ratio = difference.as_ref().and_then(|difference| difference.ratio());
        let of_medians = after.map(|after| self.ordered(before, after)).map(|[a, b]| a / b);
        let factor = ratio.map(|ratio| ratio.estimate).or(of_medians);
        let percent = factor.filter(|factor| factor.is_finite()).map(percent_of);
        let interval = ratio.and_then(|ratio| ratio.interval);
        let interval = interval.map(|(low, high)| (percent_of(low), percent_of(high)));
        let finding = match ratio.map(|ratio| ratio.outcome()) {
            _ if percent.is_none() => Finding::NotMeasured,
            Some(Outcome::Higher) => Finding::Worse,
            Some(Outcome::Lower) => Finding::Better,
            Some(Outcome::Tie) => Finding::Tie,
            Some(Outcome::Inconclusive) => Finding::Inconclusive,
            Some(Outcome::NoInterval) | None => Finding::NoInterval,
        };
        let limits = gate.map(|(limit, family)| (self.limits(limit, before), family));
        let matters = percent > Some(limits.map_or(0.0, |((limit, _), _)| limit));
        let shown = gate.is_none_or(|(_, family)| family != Family::Cases);
        let open = difference.as_ref().filter(|_| shown && matters);
        let open = open.filter(|_| finding == Finding::Inconclusive);
        let rounds_to_settle = open.and_then(|difference| difference.rounds_to_settle());
        let trial = difference.zip(limits).map(|(difference, ((limit, unseen), family))| Trial {
            difference,
            family,
            limit,
            unseen,
        });
        Change {
            percent,
            interval_percent: interval,
            speed_percent: percent.filter(|_| self.is_speed()).map(speed_percent),
            speed_interval_percent: (interval.filter(|_| self.is_speed()))
                .map(|(low, high)| (speed_percent(high), speed_percent(low))),
            finding,
            rounds_to_settle,
            gated: gate.is_some(),
            trial,
            ..Change::unmeasured(self.name, self.unit, (before, after))
        }
    }

    /// The change that is allowed, and the change that must be ruled out.
    fn limits(&self, limit: f64, before: f64) -> (f64, f64) {
        if self.measure != Measure::Load {
            return (limit, unseen_percent(limit));
        }
        let share = |ms: f64| 100.0 * ms / before;
        let unseen = unseen_percent(limit).max(UNSEEN_LOAD_PERCENT).max(share(UNSEEN_LOAD_MS));
        (limit.max(share(LOAD_SLACK_MS)), unseen)
    }
}

impl Change {
    fn unmeasured(
        figure: &'static str,
        unit: &'static str,
        (old, new): (f64, Option<f64>),
    ) -> Self {
        Self {
            figure,
            case: None,
            unit,
            old,
            new,
            percent: None,
            interval_percent: None,
            speed_percent: None,
            speed_interval_percent: None,
            finding: Finding::NotMeasured,
            rounds_to_settle: None,
            gated: false,
            p_value: None,
            fails_from_percent: None,
            rounds_needed: None,
            trial: None,
        }
    }
}
