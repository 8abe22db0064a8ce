//! The change in each of a cell's figures, and the limit that it is held to.

use std::collections::HashMap;

use pocketbench_results::memory::Yardstick;
use pocketbench_results::metric::{Shown, Unit, WORKING_SET};
use pocketbench_results::ratio::{Cases, Contrast, contrast};
use pocketbench_results::stats::Outcome;
use pocketbench_results::{Metric, Summary, metric, ratio};

use super::comparison::{Family, Trial};
use super::{Change, Judgement};
use crate::page::median_note;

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

struct Figure(Metric);

/// The gate's, for what it judges of a cell.
#[derive(Clone, Copy)]
pub(super) struct GateLimits {
    pub time: Option<f64>,
    pub memory: Option<f64>,
}

/// Each note is about one figure.
pub(super) fn changes(
    (old, new): (&Summary, &Summary),
    limits: GateLimits,
    note: &mut impl FnMut(String),
) -> Vec<Change> {
    let mut changes = Vec::new();
    let compared = metric::ALL
        .iter()
        .filter(|metric| metric.shown != Shown::Never && metric.is_kept_for_each_round());
    for figure in compared.copied().map(Figure) {
        let limit = match figure.0.unit {
            _ if figure.0 == metric::PEAK_RSS
                && Yardstick::among([old, new]) == Yardstick::WorkingSet =>
            {
                None
            }
            Unit::Bytes => limits.memory,
            _ => limits.time,
        };
        changes.extend(figure.overall(old, new, limit, note));
        changes.extend(limit.map(|limit| figure.by_case(old, new, limit)).unwrap_or_default());
    }
    changes.extend(working_set(old, new, limits.memory));
    changes
}

/// The least change that the rounds must be able to rule out.
pub(super) fn unseen_percent(limit: f64) -> f64 {
    (UNSEEN_LIMITS * limit).max(LEAST_UNSEEN_PERCENT)
}

/// It reads as 0.0%.
pub(super) fn is_nothing(percent: f64) -> bool {
    percent.abs() < 0.05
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

fn working_set(old: &Summary, new: &Summary, limit: Option<f64>) -> Option<Change> {
    let (before, after) = (WORKING_SET.shown_value(old)?, WORKING_SET.shown_value(new)?);
    let percent = percent_of(after / before);
    let limit = limit.map(|limit| limit.max(WORKING_SET_PERCENT));
    let finding = match percent {
        _ if limit.is_some_and(|limit| percent > limit) => Judgement::Regressed,
        _ if percent.abs() <= WORKING_SET_PERCENT => Judgement::Tie,
        0.0.. => Judgement::Worse,
        _ => Judgement::Better,
    };
    Some(Change {
        percent: Some(percent),
        finding,
        gated: limit.is_some(),
        fails_from_percent: limit,
        ..Change::unmeasured(WORKING_SET, (before, Some(after)))
    })
}

impl Figure {
    /// So that first / second is the new time or memory over the old.
    fn ordered<T>(&self, old: T, new: T) -> [T; 2] {
        if self.0.is_speed() { [old, new] } else { [new, old] }
    }

    fn overall(
        &self,
        old: &Summary,
        new: &Summary,
        limit: Option<f64>,
        note: &mut impl FnMut(String),
    ) -> Option<Change> {
        let medians = (self.0.shown_value(old)?, self.0.shown_value(new));
        let [first, second] = self.ordered(old, new);
        let contrast = contrast(first, second, self.0, Cases::CommonOrOwn).ok();
        let contrast = contrast.filter(|_| medians.1.is_some());
        let trimmed = contrast.as_ref().map_or([false; 2], |contrast| contrast.trimmed);
        for (side, _) in self.ordered("OLD", "NEW").iter().zip(trimmed).filter(|side| side.1) {
            note(format!(
                "{}: one round of {side} lay far from the rest, and is left out",
                self.0.name
            ));
        }
        let family = if self.0.is_speed() { Family::Speeds } else { Family::Costs };
        let change = self.change(medians, contrast, limit.map(|limit| (limit, family)));
        if let Some(percent) = change.speed_percent.filter(|_| trimmed == [false; 2]) {
            let interval = change.speed_interval_percent;
            let interval = interval.map(|(low, high)| (factor_of(low), factor_of(high)));
            let why = median_note::explain((new, old), self.0, (factor_of(percent), interval));
            why.into_iter().for_each(|why| note(format!("{}: {why}", self.0.name)));
        }
        Some(change)
    }

    /// A slowdown at one length is diluted in the mean of several.
    fn by_case(&self, old: &Summary, new: &Summary, limit: f64) -> Vec<Change> {
        if new.cases.len() < 2 {
            return Vec::new();
        }
        let [before, after] = [old, new].map(|row| {
            let cases = row.cases.iter();
            let medians =
                cases.filter_map(|own| Some((&own.case.name, self.0.of_case(&own.speed)?)));
            medians.collect::<HashMap<_, _>>()
        });
        let cases = ratio::by_case(self.ordered(old, new), self.0).into_iter();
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
            _ if percent.is_none() => Judgement::NotMeasured,
            Some(Outcome::Higher | Outcome::Lower) if percent.is_some_and(is_nothing) => {
                Judgement::Tie
            }
            Some(Outcome::Higher) => Judgement::Worse,
            Some(Outcome::Lower) => Judgement::Better,
            Some(Outcome::Tie) => Judgement::Tie,
            Some(Outcome::Inconclusive) => Judgement::Inconclusive,
            Some(Outcome::NoInterval) | None => Judgement::NoInterval,
        };
        let limits = gate.map(|(limit, family)| (self.limits(limit, before), family));
        let matters = percent > Some(limits.map_or(0.0, |((limit, _), _)| limit));
        let shown = gate.is_none_or(|(_, family)| family != Family::Cases);
        let open = difference.as_ref().filter(|_| shown && matters);
        let open = open.filter(|_| finding == Judgement::Inconclusive);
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
            speed_percent: percent.filter(|_| self.0.is_speed()).map(speed_percent),
            speed_interval_percent: (interval.filter(|_| self.0.is_speed()))
                .map(|(low, high)| (speed_percent(high), speed_percent(low))),
            finding,
            rounds_to_settle,
            gated: gate.is_some(),
            trial,
            ..Change::unmeasured(self.0, (before, after))
        }
    }

    /// The change that is allowed, and the change that must be ruled out.
    fn limits(&self, limit: f64, before: f64) -> (f64, f64) {
        if ![metric::LOAD, metric::COLD_START].contains(&self.0) {
            return (limit, unseen_percent(limit));
        }
        let share = |ms: f64| 100.0 * ms / before;
        let unseen = unseen_percent(limit).max(UNSEEN_LOAD_PERCENT).max(share(UNSEEN_LOAD_MS));
        (limit.max(share(LOAD_SLACK_MS)), unseen)
    }
}

impl Change {
    fn unmeasured(metric: Metric, (old, new): (f64, Option<f64>)) -> Self {
        Self { figure: metric.name, unit: metric.unit.symbol(), old, new, ..Self::default() }
    }
}
