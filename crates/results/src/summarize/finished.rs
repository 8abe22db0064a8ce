//! Which of a cell's records count, and the figures that they give.

use std::ops::RangeBounds;

use crate::rates::{FinishedRound, Measured};
use crate::{CellLog, Sample, stats};

pub(super) const NO_ROUND: &str = "no round finished";

/// The rounds of one cell in which every case has a sample.
pub(super) struct Finished<'a> {
    cases: usize,
    pub rounds: Vec<FinishedRound<'a>>,
}

impl<'a> Finished<'a> {
    pub(super) fn find(log: &'a CellLog, numbers: impl RangeBounds<u32>) -> Self {
        let rounds = log.samples.range(numbers).filter_map(|(&number, by_case)| {
            let (mut samples, mut replaced) = (Vec::new(), Vec::new());
            for case in &log.cell.workload {
                let (last, earlier) = by_case.get(&case.name)?.split_last()?;
                samples.push(last);
                replaced.extend(earlier);
            }
            let record = log.rounds.get(&number);
            (!samples.is_empty()).then_some(FinishedRound { number, record, samples, replaced })
        });
        Self { cases: log.cell.workload.len(), rounds: rounds.collect() }
    }

    /// The median of the cases' own medians. Pooled, unlike cases' samples would mix, and the result
    /// could rank two rows against every one of their cases.
    pub(super) fn headline(&self, figure: impl Fn(&Sample) -> Measured) -> Measured {
        median(self.by_case().map(|case| median(case.into_iter().map(&figure).collect())).collect())
    }

    /// Each case's samples, in the workload's order.
    pub(super) fn by_case(&self) -> impl Iterator<Item = Vec<&'a Sample>> {
        let of_case = |index| {
            self.rounds.iter().filter_map(|round| round.samples.get(index).copied()).collect()
        };
        (0..self.cases).map(of_case)
    }

    /// Cases differ in speed, so one that is measured in only some rounds is left out: its absence
    /// would pass for noise.
    pub(super) fn noise(&self, figure: impl Fn(&Sample) -> Measured) -> Option<f64> {
        let whole =
            |case: Vec<&Sample>| case.into_iter().map(|sample| figure(sample).ok()).collect();
        let cases: Vec<Vec<f64>> = self.by_case().filter_map(whole).collect();
        let of_round = |round| cases.iter().filter_map(|case| case.get(round).copied()).collect();
        stats::noise_over_cases((0..self.rounds.len()).map(of_round))
    }
}

/// The median of the figures that were measured; with none, the first one's reason.
pub(super) fn median(figures: Vec<Measured>) -> Measured {
    stats::median(figures.iter().flatten().copied().collect())
        .ok_or_else(|| figures.iter().find_map(|figure| figure.err()).unwrap_or(NO_ROUND))
}
