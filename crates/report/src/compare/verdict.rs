//! Why a build fails, in words, and what a pass leaves open.

use std::iter::repeat;

use super::figures::unseen_percent;
use super::text::signed;
use super::{CellChange, CellState, Change, Comparison, GateVerdict, Judgement};

/// With fewer, an interval is too wide to rule much out.
const USUAL_ROUNDS: u32 = 5;

type Fault = (GateVerdict, String);

impl Comparison {
    /// `blank_runs` are those of NEW that stopped before their first cell, and still matter.
    pub(super) fn conclude(&mut self, misses: Vec<String>, blank_runs: &[&str]) {
        let limit = self.options.fail_over_percent;
        let mut faults: Vec<Fault> = self.cells.iter().flat_map(|cell| self.faults(cell)).collect();
        faults.extend(misses.into_iter().map(|miss| (GateVerdict::MissesLimits, miss)));
        faults.extend(blank_runs.iter().map(|run| {
            let fault =
                format!("run {run} of NEW stopped before it measured anything: run it again");
            (GateVerdict::Incomplete, fault)
        }));
        let is_blank = match limit {
            Some(_) => self.gated().next().is_none(),
            None => self.cells.is_empty(),
        };
        if faults.is_empty() && is_blank {
            let fault = "no cell has a speed in both OLD and NEW, so nothing was tested";
            faults.push((GateVerdict::Incomplete, fault.into()));
        }
        let noise = limit.and_then(|limit| self.noise(limit));
        self.rounds_needed = noise.as_ref().and_then(|(rounds, _)| *rounds);
        faults.extend(noise.map(|(_, fault)| (GateVerdict::TooNoisy, fault)));
        faults.sort_by_key(|(verdict, _)| *verdict);
        self.verdict = Some(faults.first().map_or(GateVerdict::Passed, |(verdict, _)| *verdict));
        self.failures = faults.into_iter().map(|(_, fault)| fault).collect();
        self.warnings.extend(self.unproved());
    }

    fn gated(&self) -> impl Iterator<Item = (&CellChange, &Change)> {
        let all = self.cells.iter().flat_map(|cell| repeat(cell).zip(&cell.changes));
        all.filter(|(_, change)| change.gated)
    }

    fn name(&self, CellChange { name, device, .. }: &CellChange) -> String {
        let several_devices = self.cells.iter().any(|other| other.device != *device);
        if several_devices { format!("{name}, {device}") } else { name.clone() }
    }

    fn faults(&self, cell: &CellChange) -> Vec<Fault> {
        use GateVerdict::{Incomplete, Regressed, TooNoisy};

        let lost = match cell.state {
            CellState::Missing => Some((Incomplete, "it is missing from NEW".into())),
            CellState::Unfinished => Some((
                Incomplete,
                "its run in NEW did not finish: resume it, or run it again".into(),
            )),
            CellState::NoLongerOk => Some((Regressed, "it is no longer ok".into())),
            CellState::Compared | CellState::StillNotOk | CellState::NowOk | CellState::Added => {
                None
            }
        };
        let answers = cell.worse_answers.clone().map(|how| (Regressed, how));
        let is_timed = self.options.fail_over_percent.is_some();
        let spoilt = cell.spoilt.clone().filter(|_| is_timed).map(|why| (TooNoisy, why));
        let gated = cell.changes.iter().filter(|change| change.gated);
        let figures = gated.filter_map(|change| match change.finding {
            Judgement::Regressed => {
                Some((Regressed, format!("{} regressed: {}", change.name(), signed(change))))
            }
            Judgement::NotMeasured => {
                Some((Incomplete, format!("{} is no longer measured", change.name())))
            }
            _ => None,
        });
        let all = lost.into_iter().chain(answers).chain(figures).chain(spoilt);
        all.map(|(verdict, fault)| (verdict, format!("{}: {fault}", self.name(cell)))).collect()
    }

    /// One fault for all that is too noisy, with the rounds that the worst of it needs.
    fn noise(&self, limit: f64) -> Option<(Option<u32>, String)> {
        let noisy = self.gated().filter_map(|(cell, change)| match change.finding {
            Judgement::NoInterval => Some((cell, change, Some(USUAL_ROUNDS))),
            Judgement::TooNoisy => Some((cell, change, change.rounds_needed)),
            _ => None,
        });
        let noisy: Vec<_> = noisy.collect();
        let &(cell, change, rounds) =
            noisy.iter().rev().max_by_key(|(.., rounds)| rounds.unwrap_or(u32::MAX))?;
        let figure = format!("{} of {}", change.name(), self.name(cell));
        let remedy = match (change.finding, rounds) {
            (Judgement::NoInterval, _) => format!(
                "{figure} has no interval: run both sides with --rounds {USUAL_ROUNDS}, and keep \
                 their samples"
            ),
            (_, Some(rounds)) => {
                format!(
                    "{figure} needs about {rounds} rounds: run both sides with --rounds {rounds}"
                )
            }
            (_, None) => format!(
                "{figure} needs more rounds than anyone runs: use a quieter device, or a higher limit"
            ),
        };
        let (count, all, unseen) = (noisy.len(), self.gated().count(), unseen_percent(limit));
        let fault = format!(
            "too noisy to see a slowdown of {unseen}% in {count} of {all} figures; {remedy}"
        );
        Some((rounds, fault))
    }

    fn unproved(&self) -> Vec<String> {
        let open = self.gated().filter(|(_, change)| {
            change.finding == Judgement::Inconclusive && change.rounds_to_settle.is_some()
        });
        let warnings = open.map(|(cell, change)| {
            let (cell, figure, by) = (self.name(cell), change.name(), signed(change));
            format!("{cell}: {figure} changed by {by}, which is over the limit but may be noise")
        });
        warnings.collect()
    }
}
