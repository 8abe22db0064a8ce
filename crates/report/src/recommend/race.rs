//! The best of one model's routes, and why each other one isn't.

use pocketbench_protocol::Row;

use super::limits::accelerator_memory;
use super::{Standing, trust};
use crate::page::figures::with_interval;
use crate::stats::Outcome;
use crate::{Measure, discord, row_ratio};

/// A row, and its place in its group.
pub(super) type Entrant<'a> = (usize, &'a Row);

/// What routes are ranked on.
#[derive(Clone, Copy)]
pub(super) struct Race {
    measure: Measure,
    pub name: &'static str,
}

const DECODE: Race = Race { measure: Measure::Decode, name: "decode" };
const PREFILL: Race = Race { measure: Measure::Prefill, name: "prefill" };

const OTHER_RUN: &str =
    "they are of different runs, so the interval leaves out what changed between";

impl Race {
    /// Decode, unless the workload generates too little to have any.
    pub(super) fn among(rows: &[&Row]) -> Self {
        let has = |race: Self| rows.iter().any(|row| race.median(row).is_some());
        if !has(DECODE) && has(PREFILL) { PREFILL } else { DECODE }
    }

    fn median(self, row: &Row) -> Option<f64> {
        if self.measure == Measure::Decode { row.speed.decode_tps } else { row.speed.prefill_tps }
    }

    /// First / second, from rounds where the rows have them.
    fn estimate(self, first: &Row, second: &Row) -> f64 {
        let medians = || self.median(first).unwrap_or(0.0) / self.median(second).unwrap_or(0.0);
        row_ratio(first, second, self.measure).map_or_else(|_| medians(), |ratio| ratio.estimate)
    }

    fn leader<'a>(self, field: &[Entrant<'a>]) -> Option<Entrant<'a>> {
        let faster = |best: Entrant<'a>, next: Entrant<'a>| {
            if self.estimate(next.1, best.1) > 1.0 { next } else { best }
        };
        field.iter().copied().reduce(faster)
    }

    /// The leader, and those that are shown to tie with it.
    fn front<'a>(self, field: &[Entrant<'a>]) -> Vec<Entrant<'a>> {
        let Some(leader) = self.leader(field) else {
            return Vec::new();
        };
        let ties = |other: &Entrant| other.0 != leader.0 && self.ties(leader.1, other.1);
        [leader].into_iter().chain(field.iter().copied().filter(ties)).collect()
    }

    fn ties(self, first: &Row, second: &Row) -> bool {
        row_ratio(first, second, self.measure).is_ok_and(|ratio| ratio.verdict == Outcome::Tie)
    }

    pub(super) fn winner<'a>(self, field: &[Entrant<'a>]) -> Option<Entrant<'a>> {
        let keep = |best: Entrant<'a>, next: Entrant<'a>| {
            if tie_break(next.1, best.1).is_some() { next } else { best }
        };
        self.front(field).into_iter().reduce(keep)
    }

    pub(super) fn loss(self, loser: &Row, winner: &Row, winner_name: &str) -> (Standing, String) {
        let name = self.name;
        if self.median(loser).is_none() {
            return (Standing::Inconclusive, format!("{name} was not measured"));
        }
        let ratio = row_ratio(loser, winner, self.measure);
        let remedy = match &ratio {
            Err(why) if loser.rounds.min(winner.rounds) > 1 => why.to_string(),
            _ => "run at least 2 rounds".into(),
        };
        let ratio = ratio.ok();
        let found = (self.estimate(loser, winner), ratio.and_then(|it| it.interval));
        let times = with_interval(found.0, found.1);
        let speed = format!("{name} is {times} times that of {winner_name}");
        let (standing, text) = match ratio.map_or(Outcome::NoInterval, |it| it.verdict) {
            Outcome::Lower => (Standing::Slower, format!("slower: {speed}")),
            // It is ahead only of a winner that tied with the fastest.
            Outcome::Tie | Outcome::Higher => {
                let why = tie_break(winner, loser).unwrap_or("was ahead among routes that tie");
                (Standing::Tie, format!("a tie: {speed}, which {why}"))
            }
            Outcome::Inconclusive => {
                let rounds = ratio.and_then(|it| it.rounds_to_settle);
                let settle =
                    rounds.map_or("no practical number of".into(), |n| format!("about {n}"));
                let text = format!("inconclusive: {speed}; {settle} rounds would settle it");
                (Standing::Inconclusive, text)
            }
            Outcome::NoInterval => (
                Standing::Inconclusive,
                format!("inconclusive: {speed}, with no interval; {remedy}"),
            ),
        };
        let doubts = [
            discord::explain((loser, winner), self.measure, found),
            (loser.cell.key.run != winner.cell.key.run).then(|| OTHER_RUN.into()),
            trust::was_slowed(loser).then(|| "it was held back, so run it again".into()),
        ];
        (
            standing,
            Vec::from_iter([text].into_iter().chain(doubts.into_iter().flatten())).join("; "),
        )
    }
}

/// Why `first` is to be preferred, if it is.
fn tie_break(first: &Row, second: &Row) -> Option<&'static str> {
    let (ours, theirs) = (trust::answers_agree(first), trust::answers_agree(second));
    if ours != theirs {
        return ours.then_some("has answers that were checked and agree");
    }
    match row_ratio(first, second, Measure::Prefill).map(|ratio| ratio.verdict) {
        Ok(Outcome::Higher) => Some("has the faster prefill"),
        Ok(Outcome::Lower) => None,
        _ => (memory(first) < memory(second)).then_some("takes less memory"),
    }
}

/// At most. A row that wasn't measured can't win on it.
fn memory(row: &Row) -> u64 {
    let beside = accelerator_memory(row).map_or(0, |bytes| bytes.0);
    row.peak_rss_bytes.map_or(u64::MAX, |rss| rss.0.saturating_add(beside))
}
