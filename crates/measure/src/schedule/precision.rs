//! `--precision`: when a cell has had enough rounds.

use pocketbench_results::{CellLog, Noise};

use crate::rounds::LEAST_ROUNDS;

const ROUNDS_IN_A_ROW: u32 = 3;

/// For a cell that has done its planned rounds.
pub(super) fn is_reached(log: &CellLog) -> bool {
    let noise_after = |rounds| {
        let Noise { decode_tps, prefill_tps, .. } = log.summarize(..=rounds, None).noise;
        // A case of one token has no decoding to be precise about.
        decode_tps.into_iter().chain(prefill_tps).reduce(f64::max)
    };
    log.cell.precision.is_none_or(|target| holds(log.cell.planned_rounds, target, noise_after))
}

fn holds(rounds: u32, target: f64, noise_after: impl Fn(u32) -> Option<f64>) -> bool {
    rounds >= LEAST_ROUNDS
        && (0..ROUNDS_IN_A_ROW)
            .all(|ago| noise_after(rounds - ago).is_none_or(|noise| noise <= target))
}

#[cfg(test)]
mod tests {
    use pocketbench_results::stats::paired_ratio;

    use super::*;

    #[test]
    fn the_interval_must_stay_narrow_for_three_rounds_of_at_least_five() {
        let noise = [9.0, 9.0, 0.01, 0.01, 0.01, 0.03, 0.02, 0.02, 0.02];
        let done =
            (1..=8).filter(|&rounds| holds(rounds, 0.02, |round| Some(noise[round as usize])));
        assert_eq!(done.collect::<Vec<_>>(), [8]);
    }

    #[test]
    fn an_interval_that_was_stopped_at_still_holds_the_truth() {
        const TRIALS: u32 = 1500;
        let mut random = fastrand::Rng::with_seed(1);
        let mut normal = || (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
        // Noise near the target is the worst case.
        let covered = (0..TRIALS).filter(|_| {
            let (mut rounds, mut noise) = (Vec::new(), vec![None]);
            loop {
                rounds.push(((0.03 * normal()).exp(), 1.0));
                let interval = paired_ratio(&rounds).unwrap().interval;
                noise.push(interval.map(|(low, high)| (high / low).ln() / 2.0));
                if holds(rounds.len() as u32, 0.02, |round| noise[round as usize]) {
                    return interval.is_some_and(|(low, high)| low <= 1.0 && 1.0 <= high);
                }
            }
        });
        assert!(covered.count() as f64 / f64::from(TRIALS) >= 0.92);
    }
}
