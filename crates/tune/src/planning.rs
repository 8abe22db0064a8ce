//! Who takes part in a confirmation, and for how long.

use crate::figures::{PHASES, TIE};
use crate::lineup::OTHERS_ROUNDS;
use crate::{Lineup, Search};

/// With fewer than four pairs, Student's t makes an interval too wide to show much. Sixteen show a
/// tie at 3% noise more often than not.
const LEAST_ROUNDS: u32 = 4;
const MOST_ROUNDS: u32 = 16;

/// The expected gap should be this many standard errors, to be found about four times in five.
const STANDARD_ERRORS: f64 = 3.0;

/// Steps take longer than expected as often as not.
const MARGIN: f64 = 1.2;

/// A long confirmation is no use to a search that had no time to find anything.
const GREATEST_SHARE: f64 = 0.5;

impl Search {
    /// The seconds that the search must leave, of those `left`.
    pub(crate) fn reserve(&self, left: f64) -> f64 {
        let Some(wanted) = self.wanted_lineup() else { return 0.0 };
        let seconds = match wanted.challenger {
            Some(_) => self.seconds_of(&wanted),
            // One will be found, and may cost as much.
            None => 2.0 * self.seconds_of(&Lineup { rounds: LEAST_ROUNDS, ..wanted }),
        };
        (MARGIN * seconds).min(GREATEST_SHARE * (self.spent + left))
    }

    /// Even a route that has no rival must be held to the limits in fresh rounds.
    pub(crate) fn reserve_for_limits(&self) -> f64 {
        let lineup =
            self.wanted_lineup().filter(|_| self.brief.has_limits || self.brief.quality_tokens > 0);
        lineup.map_or(0.0, |lineup| MARGIN * self.seconds_of(&lineup))
    }

    /// As much of what is wanted as fits.
    pub(crate) fn plan_lineup(&self, left: f64) -> Option<Lineup> {
        let mut lineup = self.wanted_lineup()?;
        while self.seconds_of(&lineup) >= left {
            lineup.hurried = true;
            if lineup.rounds > LEAST_ROUNDS || lineup.others.pop().is_none() {
                lineup.rounds = Some(lineup.rounds - 1).filter(|&rounds| rounds > 0)?;
            }
        }
        Some(lineup)
    }

    fn wanted_lineup(&self) -> Option<Lineup> {
        let ranking = self.ranking(self.brief.goal);
        let default = ranking.iter().find(|&&route| self.is_default(route));
        let baseline = *default.or(ranking.get(1)).or(ranking.first())?;
        let challenger = ranking.iter().copied().find(|&route| route != baseline);
        let rounds = challenger.map_or(OTHERS_ROUNDS, |challenger| {
            let gap = self.lead(self.brief.goal, challenger, baseline).abs().max(TIE);
            let rounds = 2.0 * (STANDARD_ERRORS * self.noise() / gap).powi(2);
            // Even, so that each of the two goes first equally often.
            (rounds.ceil() as u32).clamp(LEAST_ROUNDS, MOST_ROUNDS).next_multiple_of(2)
        });
        let mut lineup =
            Lineup { baseline, challenger, others: Vec::new(), rounds, hurried: false };
        for phase in PHASES {
            let best = self.ranking(phase).first().copied();
            let new = best.filter(|best| lineup.routes().all(|route| route != *best));
            lineup.others.extend(new);
        }
        Some(lineup)
    }

    fn seconds_of(&self, lineup: &Lineup) -> f64 {
        let of = |route| {
            self.check_seconds(route)
                + f64::from(lineup.rounds_of(route)) * self.round_seconds(route)
        };
        lineup.routes().map(of).chain(lineup.pair().map(|route| self.quality_seconds(route))).sum()
    }
}
