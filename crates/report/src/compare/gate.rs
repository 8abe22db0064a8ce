//! Which changes are beyond doubt, and which are too noisy to pass.

use pocketbench_results::stats;
use pocketbench_results::stats::Test;

use super::figures::{factor_of, percent_of};
use super::{CellChange, Change, Judgement};
use crate::compare::comparison::{Family, Trial};

/// The share of a 95% interval's misses that lie above it.
const ABOVE_INTERVAL: f64 = 0.025;
/// Nobody runs more, so a larger estimate is no advice.
const MOST_ROUNDS: u32 = 1000;

impl Family {
    /// The chance of any false alarm. The sum is well under 5%, because Welch's test is only
    /// approximate so far out in its tail, and leaving out a round flatters the rest.
    fn level(self) -> f64 {
        match self {
            Self::Speeds => 0.02,
            Self::Costs => 0.01,
            Self::Cases => 0.005,
        }
    }
}

pub(super) fn judge(cells: &mut [CellChange]) {
    // One whole run is often noisier than the other.
    let trials = cells.iter().flat_map(|cell| &cell.changes).flat_map(|change| &change.trial);
    let speeds = trials.filter(|trial| trial.family == Family::Speeds);
    let old_share =
        stats::mean(&Vec::from_iter(speeds.filter_map(|trial| trial.difference.first_share())));
    for family in [Family::Speeds, Family::Costs, Family::Cases] {
        let changes = cells.iter_mut().flat_map(|cell| &mut cell.changes);
        let tests = changes.filter_map(|change| {
            let trial = change.trial.take_if(|trial| trial.family == family)?;
            // A speed has OLD first, and any other figure has NEW first.
            let is_speed = change.speed_percent.is_some();
            let first_share = old_share.map(|share| if is_speed { share } else { 1.0 - share });
            let test = trial.difference.test(first_share)?;
            Some((change, trial, test))
        });
        judge_together(tests.collect(), family.level());
    }
    cells.iter_mut().for_each(|cell| keep_telling_cases(&mut cell.changes));
}

fn judge_together(tests: Vec<(&mut Change, Trial, Test)>, level: f64) {
    let p_values = stats::holm(&Vec::from_iter(tests.iter().map(|(.., test)| test.p_value())));
    let alone = level / tests.len() as f64;
    for ((change, trial, test), p_value) in tests.into_iter().zip(p_values) {
        let Some((percent, (_, high))) = change.percent.zip(change.interval_percent) else {
            continue;
        };
        let log = |percent| factor_of(percent).ln();
        let significant = percent_of(test.least_significant(alone).exp()).max(trial.limit);
        // The highest estimate whose interval stops short of the change that must be ruled out.
        let headroom = log(trial.unseen) - (log(high) - log(percent));
        change.p_value = Some(p_value);
        change.fails_from_percent = Some(significant);
        if p_value <= level && percent > trial.limit {
            change.finding = Judgement::Regressed;
        } else if trial.family != Family::Cases {
            if headroom > 0.0 {
                change.fails_from_percent = Some(significant.min(percent_of(headroom.exp())));
            }
            // A lucky estimate doesn't make up for noise, but a proven gain does.
            if log(percent).max(0.0) >= headroom && high >= 0.0 {
                change.finding = Judgement::TooNoisy;
                change.rounds_to_settle = None;
                change.rounds_needed = rounds_needed(&trial, alone);
            }
        }
    }
}

/// The fewest on each side with which, at this noise, a change that must be ruled out would nearly
/// always be significant. An unchanged figure would then nearly always pass, too.
fn rounds_needed(trial: &Trial, level: f64) -> Option<u32> {
    let are_enough = |rounds| {
        trial.difference.with_at_least(rounds).test(None).is_some_and(|test| {
            test.least_significant(level) + test.least_significant(ABOVE_INTERVAL)
                <= factor_of(trial.unseen).ln()
        })
    };
    let (mut few, mut enough) = (trial.difference.fewest(), MOST_ROUNDS);
    while few + 1 < enough {
        let middle = few.midpoint(enough);
        *if are_enough(middle) { &mut enough } else { &mut few } = middle;
    }
    (few < enough && are_enough(enough)).then_some(enough)
}

/// A case is shown only if it regressed and its figure as a whole, which comes before it, did not.
fn keep_telling_cases(changes: &mut Vec<Change>) {
    let mut whole_regressed = false;
    changes.retain(|change| {
        let regressed = change.finding == Judgement::Regressed;
        if change.case.is_none() {
            whole_regressed = regressed;
        }
        change.case.is_none() || regressed && !whole_regressed
    });
}
