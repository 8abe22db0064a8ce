//! What measured quality does to the advice, the gate and the table of unbeaten routes.

use pocketbench_report::{GateVerdict, Limits, Report, Standing};
use pocketbench_results::*;
use pocketbench_testkit::rows::*;

use crate::comparing::{compare, over};
use crate::recommending::{advice, limits, model};

/// Against its own model's f16.
fn diverging(name: &str, millions: u64, kl: f64, row: Summary) -> Summary {
    with(model(name, millions, row), |row| {
        let fingerprint = row.cell.model.clone();
        let reference = Some(Reference { fingerprint, perplexity: 9.0, ..Reference::default() });
        let mut quality =
            Quality { kl_divergence: Some(kl), tokens: 2000, reference, ..Quality::default() };
        quality.intervals.kl_divergence = Some((0.95 * kl, 1.05 * kl));
        row.cell.quality = Some(quality);
    })
}

fn meeting(passed: u32, total: u32, row: Summary) -> Summary {
    with(row, |row| row.cell.expected = Some(Expected { passed, total }))
}

fn screened(perplexity: f64, row: Summary) -> Summary {
    with(row, |row| {
        row.cell.screening = Some(Screening { perplexity: Some(perplexity), hole_bytes: None })
    })
}

fn plain() -> Summary {
    steady("a", 20.0)
}

fn shipped(rows: impl IntoIterator<Item = Summary>, limits: &Limits) -> Option<String> {
    advice(rows, limits).ship.map(|route| format!("{}:{}", route.model, route.quant))
}

#[test]
fn divergence_is_a_limit_and_ranks_quantisations_but_never_unlike_models() {
    let rows = || {
        [("big:q8_0", 900, 0.3), ("big:q4_0", 900, 0.2), ("small:q8_0", 100, 0.01)]
            .map(|(name, millions, kl)| diverging(name, millions, kl, plain()))
    };
    let within = |kl| limits(|limits| limits.max_kl = Some(kl));
    assert_eq!(shipped(rows(), &Limits::default()).unwrap(), "big:q4_0");
    assert_eq!(shipped(rows(), &within(0.1)).unwrap(), "small:q8_0");
    assert_eq!(shipped(rows(), &within(0.001)), None);
    assert!(
        advice([plain()], &within(9.0)).closest.unwrap().reason.contains("run it with --quality")
    );
}

#[test]
fn a_divergence_of_too_few_tokens_for_an_interval_meets_no_limit() {
    let row = with(diverging("a", 900, 0.01, plain()), |row| {
        row.cell.quality.as_mut().unwrap().intervals.kl_divergence = None;
    });
    let closest = advice([row], &limits(|limits| limits.max_kl = Some(1.0))).closest;
    assert!(closest.unwrap().reason.contains("too few tokens"));
}

#[test]
fn the_same_expectations_rank_models_ahead_of_size() {
    let rows = |total| {
        [meeting(3, 9, model("big", 900, plain())), meeting(5, total, model("small", 100, plain()))]
    };
    assert_eq!(shipped(rows(9), &Limits::default()).unwrap(), "small:q4_0");
    assert_eq!(shipped(rows(40), &Limits::default()).unwrap(), "big:q4_0");
}

#[test]
fn a_file_far_worse_than_one_of_its_shape_is_excluded_unless_it_is_close_to_its_own_original() {
    let standing = |suspect: Summary| {
        let routes =
            advice([suspect, screened(10.0, model("base", 900, plain()))], &Limits::default())
                .routes;
        routes.into_iter().find(|route| route.model == "ours").unwrap().standing
            == Standing::Excluded
    };
    let (ours, tuned) =
        (|millions| model("ours", millions, plain()), || diverging("ours", 900, 0.1, plain()));
    assert!(standing(screened(25.0, ours(900))) && standing(screened(60.0, tuned())));
    assert!(!standing(screened(19.0, ours(900))) && !standing(screened(25.0, tuned())));
    assert!(!standing(screened(900.0, ours(100))));
}

#[test]
fn only_a_real_loss_of_quality_fails_the_gate() {
    let kl = |kl| diverging("m", 900, kl, plain());
    let lost = with(kl(0.0), |row| row.cell.quality = Some(Quality::lacking("it crashed")));
    let bundle = |perplexity, of_reference| {
        let reference = Some(Reference { perplexity: of_reference, ..Reference::default() });
        let quality = Quality { perplexity: Some(perplexity), reference, ..Quality::default() };
        with(plain(), |row| row.cell.quality = Some(quality))
    };
    let cases = [
        (bundle(10.0, 9.0), bundle(14.0, 9.0), true),
        (bundle(10.0, 9.0), bundle(14.0, 12.6), false),
        (kl(0.2), kl(0.22), false),
        (kl(0.2), kl(0.24), true),
        (kl(0.001), kl(0.004), false),
        (kl(0.2), lost, true),
        (meeting(18, 20, plain()), meeting(16, 20, plain()), false),
        (meeting(18, 20, plain()), meeting(15, 20, plain()), true),
        (screened(10.0, plain()), screened(12.0, plain()), false),
        (screened(10.0, plain()), screened(13.0, plain()), true),
    ];
    for (place, (old, new, fails)) in cases.into_iter().enumerate() {
        let gate = compare(&run_of("r1", [old]), &run_of("r2", [new]), &over(50.0)).unwrap();
        assert_eq!(
            gate.verdict == Some(GateVerdict::Regressed),
            fails,
            "{place}: {:?}",
            gate.failures
        );
    }
}

#[test]
fn a_route_is_unbeaten_if_none_is_as_good_in_all_three_and_better_in_one() {
    let route = |engine, quant: &str, kl, speed, mib| {
        diverging(&format!("m:{quant}"), 900, kl, sized(steady(engine, speed), Some(mib), mib))
    };
    let rows = run_of(
        "r1",
        [
            route("fast", "q4_0", 0.2, 30.0, 600),
            route("slow", "q4_0", 0.195, 20.0, 600),
            route("lean", "q4_0", 0.2, 20.0, 500),
            route("true", "q8_0", 0.01, 10.0, 900),
        ],
    );
    let table =
        Report::new(&rows).show("quality".parse().unwrap()).render(crate::printing::TABLE).unwrap();
    let unbeaten = table.lines().filter(|line| line.contains(" yes")).map(|line| &line[..4]);
    assert_eq!(Vec::from_iter(unbeaten), ["fast", "lean", "true"], "{table}");
}

#[test]
fn a_row_of_a_search_is_never_shipped_and_replaces_no_other() {
    let search = run_of("2027-01-02-000000-a-search", [steady("a", 50.0), steady("b", 90.0)]);
    let rows = [run_of("2027-01-01-000000-a", [plain()]), search].concat();
    let all = pocketbench_report::recommend(&Vec::from_iter(&rows), &Limits::default(), &[]).advice;
    assert_eq!(all[0].ship.as_ref().unwrap().decode_tps, Some(20.0));
}
