//! Why a route is not its model's best.

use itertools::Itertools;
use pocketbench_results::stats::Outcome;
use pocketbench_results::{Race, Summary, metric, ratio, trust};

use crate::Standing;
use crate::page::figures::with_interval;
use crate::page::median_note;

const OTHER_RUN: &str =
    "they are of different runs, so the interval leaves out what changed between";

/// A route's standing, and why: in a few words, and in full.
pub(super) type Fate = (Standing, String, String);

pub(super) fn explain(race: Race, loser: &Summary, winner: &Summary) -> Fate {
    let name = race.0.name;
    if race.0.value(loser).is_none() {
        return (
            Standing::Inconclusive,
            format!("{name} unknown"),
            format!("{name} was not measured"),
        );
    }
    if let Some(cause) = trust::handicap(&loser.cell) {
        let times = with_interval(race.estimate(loser, winner), None);
        let text = format!(
            "no fair test: {name} is {times} times that of this model's best route, but {cause}"
        );
        return (Standing::Inconclusive, "no fair test".into(), text);
    }
    let ratio = ratio::of(loser, winner, race.0);
    let remedy = match &ratio {
        Err(why) if loser.rounds.min(winner.rounds) > 1 => why.to_string(),
        _ => "run at least 2 rounds".into(),
    };
    let ratio = ratio.ok();
    let found = (race.estimate(loser, winner), ratio.and_then(|ratio| ratio.interval));
    let times = with_interval(found.0, found.1);
    let speed = format!("{name} is {times} times that of this model's best route");
    let preferred = race.preference(winner, loser).filter(|_| race.is_level(winner, loser));
    let or_ahead = preferred.unwrap_or("has the higher estimate");
    let (standing, gist, text) = match ratio.map_or(Outcome::NoInterval, |ratio| ratio.verdict) {
        Outcome::Lower => (Standing::Slower, "slower", format!("slower: {speed}")),
        // It is ahead only of a winner that is level with the fastest.
        Outcome::Tie | Outcome::Higher => {
            let why = race.preference(winner, loser).unwrap_or("was ahead among routes that tie");
            (Standing::Tie, "tie", format!("a tie: {speed}, which {why}"))
        }
        Outcome::Inconclusive => {
            let call = if race.is_level(winner, loser) {
                "too close to call"
            } else {
                "too noisy to call"
            };
            let rounds = ratio.and_then(|ratio| ratio.rounds_to_settle);
            let settle = rounds.map_or("no practical number of".into(), |n| format!("about {n}"));
            let text =
                format!("{call}: {speed}, which {or_ahead}; {settle} rounds would settle it");
            (Standing::Inconclusive, call, text)
        }
        Outcome::NoInterval => (
            Standing::Inconclusive,
            "needs more rounds",
            format!("inconclusive: {speed}, which {or_ahead}, with no interval; {remedy}"),
        ),
    };
    let prefill = ratio::of(loser, winner, metric::PREFILL).ok();
    let sooner = prefill.filter(|of| race.0 != metric::PREFILL && of.verdict == Outcome::Higher);
    let sooner = sooner.filter(|_| standing == Standing::Inconclusive).map(|of| {
        format!("its prefill is {:.2} times as fast, which --max-ttft would count", of.estimate)
    });
    let doubts = [
        sooner,
        median_note::explain((loser, winner), race.0, found),
        (loser.cell.key.run != winner.cell.key.run).then(|| OTHER_RUN.into()),
        trust::was_slowed(loser).then(|| "it was held back, so run it again".into()),
    ];
    (standing, gist.into(), [text].into_iter().chain(doubts.into_iter().flatten()).join("; "))
}
