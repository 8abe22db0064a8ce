//! Which of a cell's records count, and the figures that they give.

use std::collections::BTreeMap;

use pocketbench_protocol::{Bytes, Cell, Memory, Nanos, Round, SampleEntry};

use super::median;
use crate::metric::{Measured, Metric, NO_PROCESS, NOT_TOLD, millis, told};
use crate::stats;

pub(super) const NO_ROUND: &str = "no round finished";
const NO_PROBE: &str = "the runner has no probe for it";

/// The rounds of one cell that count.
pub(super) struct Finished<'a> {
    cell: &'a Cell,
    pub rounds: Vec<FinishedRound<'a>>,
}

pub(super) struct FinishedRound<'a> {
    pub number: u32,
    record: Option<&'a Round>,
    /// One for each case, in the workload's order.
    pub samples: Vec<&'a SampleEntry>,
    /// The other tries at its cases.
    pub replaced: Vec<&'a SampleEntry>,
}

/// A cell's samples by round and case, with the one that counts last.
pub(super) struct Tries<'a>(BTreeMap<u32, BTreeMap<&'a str, Vec<&'a SampleEntry>>>);

impl<'a> Tries<'a> {
    pub(super) fn of(cell: &Cell, samples: &[&'a SampleEntry]) -> Self {
        let mut by_round: BTreeMap<_, BTreeMap<_, Vec<&SampleEntry>>> = BTreeMap::new();
        for &sample in samples.iter().filter(|sample| sample.key == cell.key) {
            let tries =
                by_round.entry(sample.round).or_default().entry(sample.case.as_str()).or_default();
            let repeat = sample.details.repeat;
            let first = tries.partition_point(|other| other.details.repeat < repeat);
            let end = tries.partition_point(|other| other.details.repeat <= repeat);
            tries.insert(end, sample);
            // A copy of a record, as from a copy of its file, is not another try.
            if let Some(copy) = (first..end).find(|&place| tries.get(place) == Some(&sample)) {
                tries.remove(copy);
            }
        }
        Self(by_round)
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &'a SampleEntry> {
        self.0.values().flat_map(BTreeMap::values).flatten().copied()
    }
}

impl<'a> Finished<'a> {
    pub(super) fn find(cell: &'a Cell, rounds: &'a [Round], tries: &Tries<'a>) -> Self {
        let mut records = BTreeMap::new();
        for round in rounds.iter().filter(|round| round.key == cell.key) {
            records.insert(round.round, round);
        }
        let rounds = tries.0.iter().filter_map(|(number, by_case)| {
            let (mut samples, mut replaced) = (Vec::new(), Vec::new());
            for case in &cell.workload {
                let (last, earlier) = by_case.get(case.name.as_str())?.split_last()?;
                samples.push(*last);
                replaced.extend(earlier);
            }
            let record = records.get(number).copied();
            (!samples.is_empty()).then_some(FinishedRound {
                number: *number,
                record,
                samples,
                replaced,
            })
        });
        Self { cell, rounds: rounds.collect() }
    }

    pub(super) fn one_case(&self, index: usize, metric: Metric) -> Vec<Measured> {
        let samples = self.rounds.iter().filter_map(|round| round.samples.get(index));
        samples.map(|sample| metric.of(sample, self.cell.device.cores)).collect()
    }

    /// The median of the cases' own medians. Pooled, unlike cases' samples would mix, and the result
    /// could rank two rows against every one of their cases.
    pub(super) fn headline(&self, figure: impl Fn(&SampleEntry) -> Measured) -> Measured {
        median(self.by_case().map(|case| median(case.into_iter().map(&figure).collect())).collect())
    }

    /// Each case's samples, in the workload's order.
    pub(super) fn by_case(&self) -> impl Iterator<Item = Vec<&'a SampleEntry>> {
        let of_case = |index| {
            self.rounds.iter().filter_map(|round| round.samples.get(index).copied()).collect()
        };
        (0..self.cell.workload.len()).map(of_case)
    }

    /// A tool loads anew for each case.
    pub(super) fn loads(&self) -> Vec<Measured> {
        if !self.is_outside() {
            return self.times(|round| round.load_ns);
        }
        let load = |round: &FinishedRound| {
            let loads = round.samples.iter().filter_map(|it| it.details.reported?.load_ms);
            told(stats::median(loads.collect()))
        };
        self.rounds.iter().map(load).collect()
    }

    pub(super) fn times(&self, time: fn(&Round) -> Nanos) -> Vec<Measured> {
        let absent = if self.is_outside() { NOT_TOLD } else { "no round record was kept" };
        self.rounds.iter().map(|round| millis(time(round.record.ok_or(absent)?))).collect()
    }

    pub(super) fn no_probe(&self) -> &'static str {
        if self.is_outside() { NO_PROCESS } else { NO_PROBE }
    }

    fn is_outside(&self) -> bool {
        let first = self.rounds.first().and_then(|round| round.samples.first());
        first.is_some_and(|sample| sample.details.reported.is_some())
    }

    pub(super) fn memory(&self, figure: fn(&Memory) -> Option<Bytes>) -> Measured<Bytes> {
        let highest = self.rounds.iter().filter_map(|round| {
            round.samples.iter().filter_map(|sample| figure(&sample.memory)).max()
        });
        let reason = if self.rounds.is_empty() { NO_ROUND } else { self.no_probe() };
        stats::whole_median(highest.map(|bytes| bytes.0).collect()).map(Bytes).ok_or(reason)
    }

    /// Cases differ in speed, so one that is measured in only some rounds is left out: its absence
    /// would pass for noise.
    pub(super) fn noise(&self, metric: Metric) -> Option<f64> {
        let cases: Vec<Vec<f64>> = (0..self.cell.workload.len())
            .filter_map(|index| self.one_case(index, metric).into_iter().map(Result::ok).collect())
            .collect();
        let of_round = |round| cases.iter().filter_map(|case| case.get(round).copied()).collect();
        stats::noise_over_cases((0..self.rounds.len()).map(of_round))
    }
}
