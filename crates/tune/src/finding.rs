//! What a search comes to.

use pocketbench_results::stats::{Outcome, Ratio, paired_ratio};
use serde::Serialize;

use crate::confirmation::Confirmation;
use crate::figures::{PHASES, TIE};
use crate::{Crossing, Figures, Goal, Search, Shortfall};

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// The route to use; `None` if none has passed its check and been timed within the limits. Only a
    /// comparison can show that it is better than another.
    pub winner: Option<usize>,
    /// With no winner: the route that missed the limits by the least.
    pub nearest: Option<(usize, Shortfall)>,
    pub comparison: Option<HeadToHead>,
    pub prefill: Option<Best>,
    pub decode: Option<Best>,
    pub crossing: Option<Crossing>,
    /// Where those three are `None`: the search's own leaders for prefill and for decode, which no
    /// fresh round has confirmed.
    pub unconfirmed: Option<[usize; 2]>,
    /// One for each route.
    pub fates: Vec<Fate>,
    /// No route is still open, and the confirmation had all the rounds that it wanted.
    pub settled: bool,
}

impl Finding {
    /// Each phase's `unconfirmed` leader, but for a winner whose comparison was of that phase, the `goal`.
    pub fn likeliest(&self, goal: Goal) -> Vec<(Goal, usize)> {
        let confirmed = self.comparison.as_ref().and(self.winner).map(|winner| (goal, winner));
        let leaders = PHASES.into_iter().zip(self.unconfirmed.into_iter().flatten());
        leaders.filter(|leader| Some(*leader) != confirmed).collect()
    }
}

/// The best route but the baseline, against that.
#[derive(Clone, Debug, PartialEq)]
pub struct HeadToHead {
    pub challenger: usize,
    /// The default or, if that is out, the second best.
    pub baseline: usize,
    /// Above 1 if the challenger is better.
    pub ratio: Ratio,
    pub rounds: usize,
    pub verdict: Advantage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Advantage {
    Better,
    Worse,
    /// The interval includes 1 and lies within 3% of it.
    Tie,
    Inconclusive,
}

/// The best of the routes that were tried, for one phase.
#[derive(Clone, Debug, PartialEq)]
pub struct Best {
    pub route: usize,
    pub figures: Figures,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(tag = "fate", content = "reason", rename_all = "snake_case")]
pub enum Fate {
    /// The winner, or the route that it was compared with.
    Finalist,
    /// Its answers were wrong, it failed, or it is unfit to win.
    Dropped(String),
    /// Timed, and no better than the leader.
    Beaten,
    /// In these ways.
    MissesLimits(String),
    /// A better model has a route within the limits.
    Outranked,
    /// Timed, and could still be the best.
    Undecided,
    /// Could be the best, but its step overran and was cut.
    Cut,
    /// Could be the best, but there was no time for it.
    Untried,
    /// It lost, but for this reason its figures can't show it at its best.
    NoFairTest(String),
}

impl Fate {
    /// More time could make it the winner.
    pub fn is_open(&self) -> bool {
        matches!(self, Self::Undecided | Self::Cut | Self::Untried)
    }
}

impl Finding {
    /// A win over a route that had no fair test is no proof.
    pub(crate) fn doubt_loss_of(&mut self, route: usize, cause: String) {
        self.fates[route] = Fate::NoFairTest(cause);
        let is_in = |pair: &&mut HeadToHead| [pair.challenger, pair.baseline].contains(&route);
        if let Some(pair) = self.comparison.as_mut().filter(is_in) {
            pair.verdict = Advantage::Inconclusive;
        }
    }
}

impl Advantage {
    pub fn of(ratio: &Ratio) -> Self {
        match ratio.outcome() {
            Outcome::Higher => Self::Better,
            Outcome::Lower => Self::Worse,
            Outcome::Tie => Self::Tie,
            Outcome::Inconclusive | Outcome::NoInterval => Self::Inconclusive,
        }
    }
}

impl Search {
    /// What is known so far.
    pub fn finding(&self) -> Finding {
        let confirmation = (self.confirmation.as_ref()).filter(|confirmation| {
            confirmation.lineup.pair().all(|route| self.is_contender(route))
        });
        let comparison = confirmation.and_then(|confirmation| self.compare(confirmation));
        // Once there is a lineup, a route outside it has nothing to show for itself.
        let in_pair = |route: &usize| {
            confirmation
                .is_none_or(|confirmation| confirmation.lineup.pair().any(|other| other == *route))
        };
        let likeliest = self.ranking(self.brief.goal).into_iter().find(in_pair);
        let winner = match &comparison {
            Some(HeadToHead { verdict: Advantage::Better, challenger, .. }) => Some(*challenger),
            Some(pair @ HeadToHead { verdict: Advantage::Worse | Advantage::Tie, .. }) => {
                Some(pair.baseline)
            }
            Some(pair) if pair.ratio.estimate > 1.0 => Some(pair.challenger),
            Some(pair) => Some(pair.baseline),
            None => likeliest,
        };
        let (prefill, decode) =
            confirmation.and_then(|confirmation| self.bests(confirmation, winner?)).unzip();
        let crossing = (prefill.as_ref().zip(decode.as_ref()))
            .and_then(|(a, b)| Crossing::of((a.route, &a.figures), (b.route, &b.figures)));

        let leaders = |winner| PHASES.map(|phase| self.leader(phase, winner));
        let unconfirmed = winner.filter(|_| prefill.is_none()).map(leaders);

        let fates = self.fates(confirmation, winner);
        let misses = self.standings.iter().enumerate().filter(|(_, own)| own.dropped.is_none());
        let misses = misses.filter_map(|(route, standing)| Some((route, standing.miss()?.clone())));
        // What one that was never timed would have missed is unknown.
        let nearer = |a: &(usize, Shortfall), b: &(usize, Shortfall)| {
            let [a_untimed, b_untimed] =
                [a.0, b.0].map(|route| self.standings[route].rounds.is_empty());
            a_untimed.cmp(&b_untimed).then(a.1.factor.total_cmp(&b.1.factor))
        };
        let nearest = misses.min_by(nearer).filter(|_| winner.is_none());
        let confirmed = |confirmation: &Confirmation| {
            !confirmation.lineup.hurried && confirmation.is_finished(&self.standings)
        };
        let settled =
            !fates.iter().any(Fate::is_open) && confirmation.map_or(winner.is_none(), confirmed);
        Finding {
            winner,
            nearest,
            comparison,
            prefill,
            decode,
            crossing,
            unconfirmed,
            fates,
            settled,
        }
    }

    fn compare(&self, confirmation: &Confirmation) -> Option<HeadToHead> {
        let (challenger, baseline) =
            (confirmation.lineup.challenger?, confirmation.lineup.baseline);
        let scores =
            |(a, b): (&Figures, &Figures)| a.score(self.brief.goal).zip(b.score(self.brief.goal));
        let pairs = confirmation.pairs(challenger, baseline).into_iter().map(scores);
        let pairs: Vec<_> = pairs.collect::<Option<_>>()?;
        let ratio = paired_ratio(&pairs)?;
        let verdict = Advantage::of(&ratio);
        Some(HeadToHead { challenger, baseline, ratio, rounds: pairs.len(), verdict })
    }

    /// The route that the search takes for the best at a phase.
    fn leader(&self, phase: Goal, winner: usize) -> usize {
        // A second route is only worth naming for a real difference.
        let best = self.ranking(phase).first().copied().filter(|_| phase != self.brief.goal);
        best.filter(|&best| self.lead(phase, best, winner) > TIE).unwrap_or(winner)
    }

    /// For prefill and for decode, with figures from the rounds that both were in, if there are any.
    fn bests(&self, confirmation: &Confirmation, winner: usize) -> Option<(Best, Best)> {
        let [prefill, decode] = PHASES.map(|phase| self.leader(phase, winner));
        let (first, second): (Vec<_>, Vec<_>) =
            confirmation.pairs(prefill, decode).into_iter().unzip();
        Some((
            Best { route: prefill, figures: Figures::mean(&first)? },
            Best { route: decode, figures: Figures::mean(&second)? },
        ))
    }

    fn fates(&self, confirmation: Option<&Confirmation>, winner: Option<usize>) -> Vec<Fate> {
        // A route that joins the confirmation for one phase can't win it, so its fate is the search's.
        let pair = confirmation.into_iter().flat_map(|confirmation| confirmation.lineup.pair());
        let finalists: Vec<_> = pair.chain(winner).collect();
        let (rivals, in_play) = (self.rivals(), Vec::from_iter(self.in_play()));
        let fates = self.standings.iter().enumerate().map(|(route, standing)| {
            match (&standing.dropped, standing.miss(), rivals.contains(&route)) {
                (Some(reason), ..) => Fate::Dropped(reason.clone()),
                (_, Some(miss), false) => Fate::MissesLimits(miss.text.clone()),
                _ if finalists.contains(&route) => Fate::Finalist,
                _ if !in_play.contains(&route) => Fate::Outranked,
                (.., false) => Fate::Beaten,
                _ if !standing.rounds.is_empty() => Fate::Undecided,
                _ if standing.cut => Fate::Cut,
                _ => Fate::Untried,
            }
        });
        fates.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tie_is_the_reports_whichever_route_is_the_numerator() {
        for (low, high, expected) in
            [(0.9705, 1.01, Advantage::Inconclusive), (0.972, 1.029, Advantage::Tie)]
        {
            for interval in [(low, high), (1.0 / high, 1.0 / low)] {
                assert_eq!(
                    Advantage::of(&Ratio { estimate: 1.0, interval: Some(interval) }),
                    expected
                );
            }
        }
    }
}
