//! The best of one model's routes.

use super::trust;
use crate::memory::Yardstick;
use crate::metric::{DECODE, PREFILL};
use crate::ratio::{Cases, contrast};
use crate::requirement::Entrant;
use crate::stats::{Outcome, TIE};
use crate::{Metric, Summary, ratio, requirement};

/// To stop measuring a route early. A 95% test after every round would call equal routes different
/// 12 to 15% of the time.
const EARLY_CONFIDENCE: f64 = 0.995;
/// Two wild rounds can leave any lead inside its interval, but a route that is this far behind is not
/// close.
const FAR_BEHIND: f64 = 1.5;

/// What routes are ranked on.
#[derive(Clone, Copy)]
pub struct Race(pub Metric);

impl Race {
    /// Decode, unless the workload generates too little to have any.
    pub fn among(rows: &[&Summary]) -> Self {
        let has = |metric: Metric| rows.iter().any(|row| metric.value(row).is_some());
        Self(if !has(DECODE) && has(PREFILL) { PREFILL } else { DECODE })
    }

    /// First / second, from rounds where the rows have them.
    pub fn estimate(self, first: &Summary, second: &Summary) -> f64 {
        ratio::of(first, second, self.0)
            .map_or_else(|_| self.of_medians(first, second), |ratio| ratio.estimate)
    }

    fn of_medians(self, first: &Summary, second: &Summary) -> f64 {
        self.0.value(first).unwrap_or(0.0) / self.0.value(second).unwrap_or(0.0)
    }

    /// By the estimate that is printed, as medians can put two close rows the other way round.
    pub fn leader<'a>(self, field: &[Entrant<'a>]) -> Option<Entrant<'a>> {
        let faster = |best: Entrant<'a>, next: Entrant<'a>| {
            if self.estimate(next.1, best.1) > 1.0 { next } else { best }
        };
        field.iter().copied().reduce(faster)
    }

    /// The routes that more rounds could yet put first, if there are several.
    fn contenders<'a>(self, field: &[Entrant<'a>]) -> Vec<Entrant<'a>> {
        let Some(leader) = self.leader(field) else { return Vec::new() };
        let is_open = |other: &Entrant| {
            let lead = contrast(leader.1, other.1, self.0, Cases::Common).ok();
            let interval =
                lead.and_then(|lead| lead.difference.ratio_at(EARLY_CONFIDENCE)?.interval);
            other.0 != leader.0
                && interval.is_some_and(|(low, high)| low <= TIE && (low * TIE < 1.0 || high > TIE))
        };
        let mut open: Vec<_> = field.iter().copied().filter(is_open).collect();
        open.extend((!open.is_empty()).then_some(leader));
        open
    }

    fn outcome(self, first: &Summary, second: &Summary) -> Outcome {
        ratio::of(first, second, self.0).map_or(Outcome::NoInterval, |ratio| ratio.verdict)
    }

    /// Whether speed leaves it open which of the two is better.
    pub fn is_level(self, first: &Summary, second: &Summary) -> bool {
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
    pub fn winner<'a>(self, field: &[Entrant<'a>]) -> Option<Entrant<'a>> {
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
    pub fn preference(self, first: &Summary, second: &Summary) -> Option<&'static str> {
        if self.outcome(first, second) == Outcome::Tie {
            let (ours, theirs) = (trust::answers_agree(first), trust::answers_agree(second));
            if ours != theirs {
                return ours.then_some("has answers that were checked and agree");
            }
            match Self(PREFILL).outcome(first, second) {
                Outcome::Higher => return Some("has the faster prefill"),
                Outcome::Lower => return None,
                _ => {}
            }
        }
        // A row that wasn't measured can't win on it.
        let gauge = Yardstick::among([first, second]);
        let memory = |row| gauge.needed(row).map_or(u64::MAX, |bytes| bytes.0);
        (memory(first) < memory(second)).then_some("takes less memory")
    }
}

/// Of one device's rows from one run, those that more rounds could yet make their model's best route.
/// A model whose best route is settled has none.
pub fn contenders(rows: &[Summary]) -> Vec<&Summary> {
    let mut open = Vec::new();
    for mut group in requirement::by_requirement(&Vec::from_iter(rows)) {
        group.retain(|row| trust::exclusion(row).is_none());
        let (race, entrants) = (Race::among(&group), Vec::from_iter(group.into_iter().enumerate()));
        for model in requirement::by_model(&entrants) {
            open.extend(race.contenders(&model.routes).into_iter().map(|(_, row)| row));
        }
    }
    open
}
