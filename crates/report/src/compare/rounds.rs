//! The difference between two sides' rounds, which one outlying round can't swamp.

use std::collections::{HashMap, HashSet};

use pocketbench_protocol::{Case, CaseFigures, Row};

use crate::stats::{self, Difference};

/// A round is an outlier if it is this many times the others, or they are this many times it. Any
/// lower, and plain noise of 20% passes for one often enough to raise false alarms.
const OUTLYING_FACTOR: f64 = 1.6;
/// And if it lies this many of their standard deviations from them.
const OUTLYING_DEVIATIONS: f64 = 8.0;

/// First / second, from the logarithm of each round's figure.
pub(super) struct Rounds {
    pub difference: Difference,
    /// Whether a round of the first, and of the second, was left out.
    pub trimmed: [bool; 2],
}

impl Rounds {
    pub(super) fn of(mut logs: [Vec<f64>; 2]) -> Option<Self> {
        let trimmed =
            logs.each_mut().map(|logs| outlier(logs).map(|place| logs.remove(place)).is_some());
        let [first, second] = &logs;
        Some(Self { difference: Difference::welch(first, second)?, trimmed })
    }
}

/// There is at most one: two rounds that stall are how the build runs.
fn outlier(logs: &[f64]) -> Option<usize> {
    let middle = stats::median(logs.to_vec()).filter(|_| logs.len() > 2)?;
    let distances = logs.iter().map(|log| (log - middle).abs());
    let (place, _) = distances.enumerate().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let mut others = logs.to_vec();
    let suspect = others.remove(place);
    let centre = stats::mean(&others)?;
    let squares: f64 = others.iter().map(|log| (log - centre).powi(2)).sum();
    let deviation = (squares / (others.len() - 1) as f64).sqrt();
    let least = OUTLYING_FACTOR.ln().max(OUTLYING_DEVIATIONS * deviation);
    ((suspect - centre).abs() > least).then_some(place)
}

/// Each case that both rows have, with its logarithms in the first and in the second.
pub(super) fn by_case<'a>(
    rows: [&'a Row; 2],
    figure: fn(&CaseFigures) -> Option<f64>,
) -> Vec<(&'a Case, [Vec<f64>; 2])> {
    let mut logs = rows.map(|row| {
        let mut logs: HashMap<&str, Vec<f64>> = HashMap::new();
        for case in row.details.by_round.iter().flat_map(|round| &round.cases) {
            logs.entry(&case.name).or_default().extend(figure(case).and_then(stats::log));
        }
        logs
    });
    let lengths = |case: &'a Case| (&case.name, case.prompt_tokens, case.gen_tokens);
    let [first, second] = rows.map(|row| &row.cell.workload);
    let theirs: HashSet<_> = second.iter().map(lengths).collect();
    let common = first.iter().filter(|case| theirs.contains(&lengths(case)));
    common
        .map(|case| (case, logs.each_mut().map(|own| own.remove(&*case.name).unwrap_or_default())))
        .collect()
}
