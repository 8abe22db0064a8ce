//! A row's own figures, and their intervals.

use pocketbench_report::{Format, Report};
use pocketbench_results::Summary;
use pocketbench_testkit::records::{assert_has, assert_near};
use pocketbench_testkit::rows::*;

fn table(rows: impl IntoIterator<Item = Summary>) -> String {
    Report::new(&run_of("r1", rows))
        .show("summary".parse().unwrap())
        .render(crate::printing::TABLE)
        .unwrap()
}

#[test]
fn a_row_that_wins_every_case_wins_the_headline() {
    // Pooled, these are 128 and 134.
    let first = of_cases("a", &[(64, &[167.0, 170.0, 125.0]), (512, &[119.0, 118.0, 131.0])]);
    let second = of_cases("b", &[(64, &[144.0, 146.0, 138.0]), (512, &[110.0, 109.0, 130.0])]);
    assert_eq!([first, second].map(|row| row.speed.decode_tps.unwrap().round()), [143.0, 127.0]);
}

#[test]
fn a_case_that_is_far_from_the_headline_adds_nothing_to_its_interval() {
    let middle: (u32, &[f64]) = (128, &[99.0, 100.0, 101.0]);
    let row = of_cases("a", &[(64, &[200.0, 900.0, 400.0]), middle, (512, &[10.0, 50.0, 20.0])]);
    assert_near(row.noise.decode_tps, of_cases("a", &[middle]).noise.decode_tps.unwrap());
}

#[test]
fn the_interval_holds_the_true_headline() {
    const TRIALS: u32 = 1500;
    let mut random = fastrand::Rng::with_seed(7);
    let mut luck = |noise: f64| (noise * ((0..12).map(|_| random.f64()).sum::<f64>() - 6.0)).exp();
    for (rounds, speeds) in
        [(3, [50.0, 100.0, 200.0]), (6, [98.0, 100.0, 102.0]), (20, [50.0, 100.0, 200.0])]
    {
        let holds = |_: &u32| {
            let of_round: Vec<_> = (0..rounds).map(|_| luck(0.06)).collect();
            let [a, b, c] = speeds.map(|speed| {
                Vec::from_iter(of_round.iter().map(|shared| speed * shared * luck(0.04)))
            });
            let row = of_cases("a", &[(1, &a), (2, &b), (3, &c)]);
            (row.speed.decode_tps.unwrap() / 100.0).ln().abs() <= row.noise.decode_tps.unwrap()
        };
        let share = (0..TRIALS).filter(holds).count() as f64 / f64::from(TRIALS);
        assert!((0.93..0.98).contains(&share), "{share} in {rounds} rounds");
    }
}

#[test]
fn a_table_says_which_prompt_a_ttft_is_of() {
    let row = |engine, lengths: &[u32]| {
        of_cases(engine, &Vec::from_iter(lengths.iter().map(|&length| (length, &[100.0; 2][..]))))
    };
    assert_has(&table([row("a", &[64, 128, 512])]), "prompts: at 128 tokens in");
    assert_has(&table([row("a", &[128, 512])]), "midway between 128 and 512 tokens");
    assert_has(&table([row("a", &[64, 128, 512]), row("b", &[64, 130, 512])]), "TTFT's tokens in");
}

#[test]
fn a_useless_interval_is_called_too_noisy() {
    let text = table([measured("a", &[10.0, 40.0])]);
    assert_has(&text, "25.0 too noisy");
    assert!(!text.contains("±8"), "{text}");
}

#[test]
fn the_working_set_stands_beside_peak_rss() {
    let rows = [sized(steady("a", 20.0), Some(1041), 1890)];
    let words = table(rows.clone()).split_whitespace().collect::<Vec<_>>().join(" ");
    assert_has(&words, "working set MiB peak RSS MiB");
    assert_has(&words, "1041 1890");
    let csv = Report::new(&rows).render(Format::Csv).unwrap();
    assert_has(&csv, ",working_set_bytes,");
    assert_has(&csv, &format!(",{},", 1041 << 20));
}

/// The `scale` example times this shape.
#[test]
fn as_many_cases_as_a_prompt_file_may_hold_are_reported_whole() {
    let row = |engine, speeds| {
        of_cases(engine, &Vec::from_iter((1..=10_000).map(|tokens| (tokens, speeds))))
    };
    let rows = run_of("r1", [row("a", &[100.0; 2][..]), row("b", &[50.0; 2])]);
    let text = Report::new(&rows).render(crate::printing::TABLE).unwrap();
    assert_has(&text, "midway between 5000 and 5001 tokens");
    assert_has(&text, "0.50 (0.50-0.50)  slower");
    assert_eq!(text.lines().filter(|line| line.starts_with("b ")).count(), 10_000 + 4);
}
