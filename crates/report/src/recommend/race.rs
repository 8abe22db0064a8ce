//! The best of one model's routes, and why each other one isn't.

use pocketbench_protocol::Row;

use super::{Standing, trust};
use crate::memory::Gauge;
use crate::page::figures::with_interval;
use crate::ratio::{Cases, contrast};
use crate::stats::{Outcome, TIE};
use crate::{Measure, discord, row_ratio};

/// To stop measuring a route early. A 95% test after every round would call equal routes different
/// 12 to 15% of the time.
const EARLY_CONFIDENCE: f64 = 0.995;
/// Two wild rounds can leave any lead inside its interval, but a route that is this far behind is not
/// close.
const FAR_BEHIND: f64 = 1.5;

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
        row_ratio(first, second, self.measure)
            .map_or_else(|_| self.of_medians(first, second), |ratio| ratio.estimate)
    }

    fn of_medians(self, first: &Row, second: &Row) -> f64 {
        self.median(first).unwrap_or(0.0) / self.median(second).unwrap_or(0.0)
    }

    fn leader<'a>(self, field: &[Entrant<'a>]) -> Option<Entrant<'a>> {
        let faster = |best: Entrant<'a>, next: Entrant<'a>| {
            if self.estimate(next.1, best.1) > 1.0 { next } else { best }
        };
        field.iter().copied().reduce(faster)
    }

    /// The routes that more rounds could yet put first, if there are several.
    pub(super) fn contenders<'a>(self, field: &[Entrant<'a>]) -> Vec<Entrant<'a>> {
        let Some(leader) = self.leader(field) else { return Vec::new() };
        let is_open = |other: &Entrant| {
            let lead = contrast(leader.1, other.1, self.measure, Cases::Common).ok();
            let interval = lead.and_then(|it| it.difference.ratio_at(EARLY_CONFIDENCE)?.interval);
            other.0 != leader.0
                && interval.is_some_and(|(low, high)| low <= TIE && (low * TIE < 1.0 || high > TIE))
        };
        let mut open: Vec<_> = field.iter().copied().filter(is_open).collect();
        open.extend((!open.is_empty()).then_some(leader));
        open
    }

    fn outcome(self, first: &Row, second: &Row) -> Outcome {
        row_ratio(first, second, self.measure).map_or(Outcome::NoInterval, |ratio| ratio.verdict)
    }

    /// Whether speed leaves it open which of the two is better.
    fn is_level(self, first: &Row, second: &Row) -> bool {
        let ratios = [self.estimate(first, second), self.of_medians(first, second)];
        let within =
            |factor: f64| ratios.iter().all(|ratio| (factor.recip()..factor).contains(ratio));
        match self.outcome(first, second) {
            Outcome::Tie => true,
            Outcome::Inconclusive => within(FAR_BEHIND),
            Outcome::NoInterval => within(TIE),
            Outcome::Higher | Outcome::Lower => false,
        }
    }

    /// The leader, unless a route that is level with it is to be preferred.
    pub(super) fn winner<'a>(self, field: &[Entrant<'a>]) -> Option<Entrant<'a>> {
        let leader = self.leader(field)?;
        let level: Vec<_> =
            field.iter().copied().filter(|other| self.is_level(leader.1, other.1)).collect();
        // Noise in the leader's rounds can leave it level with a route that a third has beaten.
        let is_beaten =
            |row| field.iter().any(|other| self.outcome(row, other.1) == Outcome::Lower);
        let keep = |best: Entrant<'a>, next: &Entrant<'a>| {
            if self.preference(next.1, best.1).is_some() && !is_beaten(next.1) {
                *next
            } else {
                best
            }
        };
        Some(level.iter().fold(leader, keep))
    }

    /// Why `first` is to be preferred, if it is, where decode doesn't decide.
    fn preference(self, first: &Row, second: &Row) -> Option<&'static str> {
        if self.outcome(first, second) == Outcome::Tie {
            let (ours, theirs) = (trust::answers_agree(first), trust::answers_agree(second));
            if ours != theirs {
                return ours.then_some("has answers that were checked and agree");
            }
            match PREFILL.outcome(first, second) {
                Outcome::Higher => return Some("has the faster prefill"),
                Outcome::Lower => return None,
                _ => {}
            }
        }
        // A row that wasn't measured can't win on it.
        let gauge = Gauge::among([first, second]);
        let memory = |row| gauge.with_accelerator(row).map_or(u64::MAX, |bytes| bytes.0);
        (memory(first) < memory(second)).then_some("takes less memory")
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
        let preferred = self.preference(winner, loser).filter(|_| self.is_level(winner, loser));
        let or_ahead = preferred.unwrap_or("has the higher estimate");
        let (standing, text) = match ratio.map_or(Outcome::NoInterval, |it| it.verdict) {
            Outcome::Lower => (Standing::Slower, format!("slower: {speed}")),
            // It is ahead only of a winner that is level with the fastest.
            Outcome::Tie | Outcome::Higher => {
                let why =
                    self.preference(winner, loser).unwrap_or("was ahead among routes that tie");
                (Standing::Tie, format!("a tie: {speed}, which {why}"))
            }
            Outcome::Inconclusive => {
                let call = if self.is_level(winner, loser) {
                    "too close to call"
                } else {
                    "too noisy to call"
                };
                let rounds = ratio.and_then(|it| it.rounds_to_settle);
                let settle =
                    rounds.map_or("no practical number of".into(), |n| format!("about {n}"));
                let text =
                    format!("{call}: {speed}, which {or_ahead}; {settle} rounds would settle it");
                (Standing::Inconclusive, text)
            }
            Outcome::NoInterval => (
                Standing::Inconclusive,
                format!("inconclusive: {speed}, which {or_ahead}, with no interval; {remedy}"),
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
