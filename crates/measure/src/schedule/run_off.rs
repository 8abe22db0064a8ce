//! More rounds for the cells that could still be their model's best route.

use std::collections::HashMap;
use std::time::Duration;

use pocketbench_results::{Summary, contenders};

/// In all, however long they take. Six settle a lead of 20% at 8% noise, seven times in eight.
const LEAST_ROUNDS: u32 = 6;

/// The time that one device's rounds have taken.
#[derive(Default)]
pub(super) struct RunOff {
    /// What the rounds that every cell had took. `None` until they are over.
    first: Option<Duration>,
    spent: Duration,
    /// Each cell's last round, by its number.
    latest: HashMap<u32, Duration>,
}

impl RunOff {
    pub(super) fn count(&mut self, cell: u32, took: Duration) {
        self.spent += took;
        self.latest.insert(cell, took);
    }

    pub(super) fn has_begun(&self) -> bool {
        self.first.is_some()
    }

    /// The numbers of the cells that get another round. `rows` are of those that have come as far as
    /// this `round`.
    pub(super) fn next(&mut self, round: u32, rows: &[Summary]) -> Vec<u32> {
        let allowed = *self.first.get_or_insert_with(|| std::mem::take(&mut self.spent));
        let open: Vec<_> = contenders(rows).into_iter().map(|row| row.cell.key.cell).collect();
        let another: Duration = open.iter().filter_map(|cell| self.latest.get(cell)).sum();
        let has_time = round < LEAST_ROUNDS || self.spent + another <= allowed;
        if has_time { open } else { Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use pocketbench_results::stats::Outcome;
    use pocketbench_results::{CaseFigures, Race, RoundFigures, metric, ratio};
    use serde_json::json;

    use super::*;

    fn row(cell: usize) -> Summary {
        let row = json!({
            "run": "r", "cell": cell, "engine": format!("e{cell}"), "backend": "cpu", "model": "m",
            "quant": "q4_0", "threads": 1, "context": 16, "planned_rounds": 3, "rounds": 0,
            "workload": [{"name": "p", "prompt_tokens": 8, "gen_tokens": 8}], "status": "ok",
            "device": {"id": "d", "name": "d", "connection": "host", "os": null, "arch": null,
                       "cores": 1, "cpu_features": [], "emulated": false},
            "weights": {"format": "gguf", "sha256": null, "bytes": 1, "architecture": null, "synthetic": false},
            "decode_tps": 1.0,
        });
        serde_json::from_value(row).unwrap()
    }

    /// A default run of cells with these true speeds, whose rounds all take a second.
    fn run(speeds: &[f64], noise: f64, random: &mut fastrand::Rng) -> Vec<Summary> {
        let (mut run_off, mut rows) =
            (RunOff::default(), Vec::from_iter((0..speeds.len()).map(row)));
        let mut open: Vec<u32> = (0..speeds.len() as u32).collect();
        for round in 1.. {
            for &cell in &open {
                let normal = (-2.0 * (1.0 - random.f64()).ln()).sqrt()
                    * (std::f64::consts::TAU * random.f64()).cos();
                let decode_tps = Some(speeds[cell as usize] * (noise * normal).exp());
                let cases =
                    vec![CaseFigures { name: "p".into(), decode_tps, ..Default::default() }];
                let row = &mut rows[cell as usize];
                row.by_round.push(RoundFigures { round, cases, ..Default::default() });
                row.rounds = round;
                run_off.count(cell, Duration::from_secs(1));
            }
            if round >= 3 {
                open = run_off.next(
                    round,
                    &Vec::from_iter(open.iter().map(|&cell| rows[cell as usize].clone())),
                );
            }
            if open.is_empty() {
                break;
            }
        }
        rows
    }

    /// How often the first and the second cell are called slower than the other.
    fn called_slower(speeds: &[f64]) -> [f64; 2] {
        const TRIALS: u32 = 5000;
        let (mut random, mut times) = (fastrand::Rng::with_seed(15), [0.0; 2]);
        for _ in 0..TRIALS {
            let rows = run(speeds, 0.08, &mut random);
            let (race, field) = (Race(metric::DECODE), Vec::from_iter(rows.iter().enumerate()));
            let (_, winner) = race.winner(&field).unwrap();
            for (times, row) in times.iter_mut().zip(&rows) {
                let verdict = ratio::of(row, winner, race.0).unwrap().verdict;
                *times += f64::from(verdict == Outcome::Lower) / f64::from(TRIALS);
            }
        }
        println!("{speeds:?}: {times:.3?}");
        times
    }

    #[test]
    fn a_lead_of_a_fifth_is_settled() {
        for speeds in [&[120.0, 100.0][..], &[120.0, 100.0, 55.0, 40.0]] {
            let [leader, second] = called_slower(speeds);
            assert!(second >= 0.85 && leader < 0.001, "{speeds:?}");
        }
    }

    #[test]
    fn equal_routes_are_seldom_told_apart() {
        for speeds in [&[100.0, 100.0][..], &[100.0, 100.0, 55.0, 40.0]] {
            assert!(called_slower(speeds).iter().sum::<f64>() <= 0.06, "{speeds:?}");
        }
    }

    #[test]
    fn only_open_contests_go_on_for_as_long_again() {
        let rounds = |speeds: &[f64], noise| {
            let rows = run(speeds, noise, &mut fastrand::Rng::with_seed(1));
            Vec::from_iter(rows.iter().map(|row| row.rounds))
        };
        assert_eq!(rounds(&[100.0], 0.08), [3]);
        assert_eq!(rounds(&[100.0, 100.0], 0.0), [3, 3], "a tie");
        assert_eq!(rounds(&[100.0, 100.0], 0.08), [6, 6]);
        assert_eq!(rounds(&[100.0, 100.0, 1.0, 1.0], 0.08), [9, 9, 3, 3]);
    }
}
