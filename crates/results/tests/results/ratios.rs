use pocketbench_protocol::*;
use pocketbench_results::ratio::RowRatio;
use pocketbench_results::stats::Outcome;
use pocketbench_results::*;
use pocketbench_testkit::records::*;
use pocketbench_testkit::{coverage, jitter};

/// Each round has the decode speeds of cases `a` and `b`.
fn row(run: &str, rounds: &[[f64; 2]]) -> Summary {
    let mut row = changed(|s| (s.cell.key.run, s.by_round) = (run.into(), vec![]));
    for (round, speeds) in (1..).zip(rounds) {
        let cases = ["a", "b"].iter().zip(speeds).map(|(name, &speed)| CaseFigures {
            name: name.to_string(),
            decode_tps: Some(speed),
            prefill_tps: Some(speed.powi(2)),
            ttft_ms: Some(speed.recip()),
        });
        row.by_round.push(RoundFigures {
            round,
            load_ms: Some(speeds[0]),
            peak_rss_bytes: Some(Bytes(speeds[1] as u64)),
            cases: cases.collect(),
            ..Default::default()
        });
    }
    row
}

fn from_logs(run: &str, logs: &[f64]) -> Summary {
    row(run, &Vec::from_iter(logs.iter().map(|log| [log.exp(); 2])))
}

fn decode(first: &Summary, second: &Summary) -> RowRatio {
    ratio::of(first, second, metric::DECODE).unwrap()
}

#[test]
fn each_measure_has_its_own_ratio() {
    let (first, second) = (row("r", &[[20.0, 80.0]]), row("r", &[[10.0, 10.0]]));
    let measures = [metric::DECODE, metric::PREFILL, metric::TTFT, metric::LOAD, metric::PEAK_RSS];
    for (measure, expected) in measures.into_iter().zip([4.0, 16.0, 0.25, 2.0, 8.0]) {
        let ratio = ratio::of(&first, &second, measure).unwrap();
        assert_near(Some(ratio.estimate), expected);
        assert_eq!((ratio.interval, ratio.verdict), (None, Outcome::NoInterval));
    }
}

#[test]
fn one_runs_rows_are_paired_over_their_common_rounds() {
    let ratio = decode(&from_logs("r", &[1.1, 2.2, 3.3, 9.0]), &from_logs("r", &[1.0, 2.0, 3.0]));
    assert!(ratio.paired);
    assert_near(Some(ratio.estimate.ln()), 0.2);
    assert_near(ratio.interval.map(|(_, high)| high.ln()), 0.2 + 0.248414);
    // With four rounds, 3.182446 x 0.1 / 2 is below 0.2.
    assert_eq!((ratio.verdict, ratio.rounds_to_settle), (Outcome::Inconclusive, Some(4)));
}

#[test]
fn rows_of_other_runs_or_devices_get_welchs_interval() {
    let first = from_logs("r", &[1.1, 1.2, 1.3]);
    let mut elsewhere = from_logs("r", &[0.1, 0.2, 0.3]);
    elsewhere.cell.device.id = "d2".into();
    for second in [from_logs("s", &[0.1, 0.2, 0.3]), elsewhere] {
        let ratio = decode(&first, &second);
        assert_eq!((ratio.paired, ratio.verdict), (false, Outcome::Higher));
        // Four degrees of freedom: 2.776445 x sqrt(0.02 / 3).
        assert_near(ratio.interval.map(|(low, _)| low.ln()), 1.0 - 0.226696);
    }
    assert_eq!(decode(&first, &from_logs("s", &[0.0])).verdict, Outcome::NoInterval);
}

#[test]
fn a_tie_lies_within_3_percent_whichever_row_comes_first() {
    let base = from_logs("r", &[0.0; 3]);
    let cases = [
        ([0.0; 3], Outcome::Tie, Outcome::Tie),
        ([-0.01, 0.0, 0.01], Outcome::Tie, Outcome::Tie),
        ([0.0, 0.01, 0.02], Outcome::Inconclusive, Outcome::Inconclusive),
        ([0.010, 0.011, 0.012], Outcome::Higher, Outcome::Lower),
    ];
    for (logs, forth, back) in cases {
        let other = from_logs("r", &logs);
        assert_eq!((decode(&other, &base).verdict, decode(&base, &other).verdict), (forth, back));
    }
}

#[test]
fn only_like_cases_that_every_round_measured_are_compared() {
    let first = row("r", &[[20.0, 80.0]; 2]);
    let (mut longer, mut gappy) = (row("r", &[[10.0; 2]; 2]), row("r", &[[10.0; 2]; 2]));
    longer.cell.workload[1].prompt_tokens += 1;
    gappy.by_round[1].cases[1].decode_tps = None;
    assert_near(Some(decode(&first, &longer).estimate), 2.0);
    assert_near(Some(decode(&first, &gappy).estimate), 2.0);
}

#[test]
fn rows_that_cannot_be_compared_say_why() {
    type Edit = fn(&mut Summary);
    let edits: [(Edit, &str); 4] = [
        (|row| row.status = Status::Failed, "not ok"),
        (|row| row.by_round.clear(), "no figures for its rounds"),
        (|row| row.cell.workload.clear(), "no case in common"),
        (|row| row.by_round[0].cases.clear(), "not measured"),
    ];
    for (edit, reason) in edits {
        let (first, mut second) = (row("r", &[[1.0; 2]]), row("r", &[[1.0; 2]]));
        edit(&mut second);
        assert_has(&ratio::of(&first, &second, metric::DECODE).unwrap_err().to_string(), reason);
    }
}

#[test]
fn intervals_cover_the_true_ratio_in_93_to_97_trials_of_100() {
    let designs = [("r", 2, 2), ("r", 3, 3), ("r", 5, 8), ("s", 3, 3), ("s", 5, 5), ("s", 4, 10)];
    for (run, ours, theirs) in designs {
        let covered = coverage(|rng| {
            // Interleaved rounds share the device's drift; a round's cases share its process.
            let drift =
                Vec::from_iter((0..10).map(|_| jitter(rng, if run == "r" { 0.3 } else { 0.0 })));
            let mut rounds = |count: usize, speed: f64, noise: f64| {
                Vec::from_iter(drift[..count].iter().map(|drift| {
                    let process = speed * drift * jitter(rng, noise);
                    [process * jitter(rng, 0.02), process / 3.0 * jitter(rng, 0.02)]
                }))
            };
            let first = row("r", &rounds(ours, 120.0, 0.1));
            let ratio = decode(&first, &row(run, &rounds(theirs, 100.0, 0.05)));
            ratio.interval.is_some_and(|(low, high)| (low..=high).contains(&1.2))
        });
        println!("run {run}, {ours} and {theirs} rounds: {covered}");
        assert!((0.93..=0.97).contains(&covered), "run {run}, {ours} and {theirs}: {covered}");
    }
}
