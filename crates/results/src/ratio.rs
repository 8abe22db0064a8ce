//! One row's figure as a multiple of another's.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Context, Result, ensure};

use crate::metric::Scope;
use crate::stats::{Difference, Outcome};
use crate::{Case, Metric, RoundFigures, Summary, stats};

const NOT_MEASURED: &str = "the figure was not measured in both rows' rounds";

type Rounds<'a> = BTreeMap<u32, &'a RoundFigures>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RowRatio {
    /// First / second: a ratio of geometric means.
    pub estimate: f64,
    /// At 95%, from rounds.
    pub interval: Option<(f64, f64)>,
    /// Of the figure: a higher TTFT is a slower one.
    pub verdict: Outcome,
    /// The rounds were interleaved, and were compared one with one.
    pub paired: bool,
    /// If it is inconclusive, the rounds of each row, in all, that would settle it were the estimate
    /// and the noise to stay as they are. `None` too if that is over ten thousand.
    pub rounds_to_settle: Option<u32>,
}

/// First / second, over the cases that have the same name and lengths in both.
///
/// Rows of one run and device are paired over their common rounds; others get Welch's interval.
/// Whether the rows are fit to be compared is for the caller to say. The error is why there is no ratio.
pub fn of(first: &Summary, second: &Summary, metric: Metric) -> Result<RowRatio> {
    let Contrast { difference, paired, .. } = contrast(first, second, metric, Cases::Common)?;
    let ratio = difference.ratio().context(NOT_MEASURED)?;
    let verdict = ratio.outcome();
    Ok(RowRatio {
        estimate: ratio.estimate,
        interval: ratio.interval,
        verdict,
        paired,
        rounds_to_settle: (verdict == Outcome::Inconclusive)
            .then(|| difference.rounds_to_settle())
            .flatten(),
    })
}

/// Which of two rows' cases are compared.
#[derive(Clone, Copy, PartialEq)]
pub enum Cases {
    Common,
    /// If they have none in common, all of each row's.
    CommonOrOwn,
}

/// What a ratio is made from.
pub struct Contrast {
    pub difference: Difference,
    paired: bool,
    /// Whether an outlying round of the first row, and of the second, was left out.
    pub trimmed: [bool; 2],
}

pub fn contrast(
    first: &Summary,
    second: &Summary,
    metric: Metric,
    cases: Cases,
) -> Result<Contrast> {
    for row in [first, second] {
        ensure!(row.is_ok(), "a row that is not ok has no figures");
        ensure!(!row.by_round.is_empty(), "a row has no figures for its rounds");
    }
    let (mut ours, mut theirs) = (by_number(first), by_number(second));
    let paired = first.cell.key.run == second.cell.key.run
        && first.cell.device.id == second.cell.device.id
        && ours.keys().any(|round| theirs.contains_key(round));
    if paired {
        ours.retain(|round, _| theirs.contains_key(round));
        theirs.retain(|round, _| ours.contains_key(round));
    }
    let seconds: HashSet<_> = second.cell.workload.iter().collect();
    let like = || first.cell.workload.iter().filter(|case| seconds.contains(case));
    let [ours, theirs] = match metric.scope {
        Scope::Sample { .. } if like().next().is_none() => {
            ensure!(cases == Cases::CommonOrOwn, "the rows have no case in common");
            [(first, &ours), (second, &theirs)].map(|(row, rounds)| {
                means(rounds, &whole(row.cell.workload.iter(), &[rounds], metric), metric)
            })
        }
        Scope::Sample { .. } => {
            let whole = whole(like(), &[&ours, &theirs], metric);
            [&ours, &theirs].map(|rounds| means(rounds, &whole, metric))
        }
        Scope::Round { .. } | Scope::Cell { .. } => [&ours, &theirs].map(|rounds| {
            rounds.values().map(|round| stats::log(metric.in_round(round)?)).collect()
        }),
    };
    from_logs(ours, theirs, paired).context(NOT_MEASURED)
}

/// For each case that both rows have, the contrast of that case alone.
pub fn by_case(rows: [&Summary; 2], metric: Metric) -> Vec<(&Case, Contrast)> {
    let rounds =
        rows.map(|row| Vec::from_iter(row.by_round.iter().map(|round| case_logs(round, metric))));
    let seconds: HashSet<_> = rows[1].cell.workload.iter().collect();
    let common = rows[0].cell.workload.iter().filter(|case| seconds.contains(case));
    let contrasts = common.filter_map(|case| {
        let [ours, theirs] = rounds.each_ref().map(|rounds| {
            rounds.iter().map(|logs| logs.get(case.name.as_str()).copied()).collect()
        });
        Some((case, from_logs(ours, theirs, false)?))
    });
    contrasts.collect()
}

/// By the cases' names.
fn case_logs(round: &RoundFigures, metric: Metric) -> HashMap<&str, f64> {
    round
        .cases
        .iter()
        .filter_map(|case| Some((case.name.as_str(), stats::log(metric.in_case(case)?)?)))
        .collect()
}

/// Cases differ in speed, so one that some round lacks would pass for noise.
fn whole<'a>(
    cases: impl Iterator<Item = &'a Case>,
    rows: &[&Rounds],
    metric: Metric,
) -> Vec<&'a Case> {
    let mut cases: Vec<_> = cases.collect();
    for round in rows.iter().flat_map(|rounds| rounds.values()) {
        let logs = case_logs(round, metric);
        cases.retain(|case| logs.contains_key(case.name.as_str()));
    }
    cases
}

fn means(rounds: &Rounds, cases: &[&Case], metric: Metric) -> Vec<Option<f64>> {
    let mean = |round: &&RoundFigures| {
        let logs = case_logs(round, metric);
        stats::mean(&Vec::from_iter(
            cases.iter().filter_map(|case| logs.get(case.name.as_str()).copied()),
        ))
    };
    rounds.values().map(mean).collect()
}

fn by_number(row: &Summary) -> Rounds<'_> {
    row.by_round.iter().map(|round| (round.round, round)).collect()
}

fn from_logs(ours: Vec<Option<f64>>, theirs: Vec<Option<f64>>, paired: bool) -> Option<Contrast> {
    let (mut ours, mut theirs): (Vec<f64>, Vec<f64>) = if paired {
        ours.into_iter().zip(theirs).filter_map(|(ours, theirs)| ours.zip(theirs)).unzip()
    } else {
        (ours.into_iter().flatten().collect(), theirs.into_iter().flatten().collect())
    };
    // One stall would otherwise hide a lead of any size in the interval.
    let mut outliers = [stats::outlier(&ours), stats::outlier(&theirs)];
    if paired && ours.len() < 4 && matches!(outliers, [Some(a), Some(b)] if a != b) {
        // One pair would be left, which gives no interval.
        outliers = [None; 2];
    }
    for (logs, own) in [&mut ours, &mut theirs].into_iter().zip(outliers) {
        let is_kept = |place| own != Some(place) && !(paired && outliers.contains(&Some(place)));
        *logs = logs
            .iter()
            .enumerate()
            .filter(|(place, _)| is_kept(*place))
            .map(|(_, log)| *log)
            .collect();
    }
    let difference = if paired {
        Difference::paired(&ours, &theirs)
    } else {
        Difference::welch(&ours, &theirs)
    }?;
    Some(Contrast { difference, paired, trimmed: outliers.map(|place| place.is_some()) })
}
