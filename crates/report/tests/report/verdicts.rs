//! Advice that an engineer could not sign if it were otherwise.

use pocketbench_protocol::*;
use pocketbench_report::{Limits, Report, Standing, recommend};
use pocketbench_results::*;
use pocketbench_testkit::records::assert_has;
use pocketbench_testkit::rows::*;

use crate::recommending::{accelerate, advice, limits, model, route, shipped, unlimited};

fn at_most(mib: u64) -> Limits {
    limits(|limits| limits.max_rss_bytes = Some(Bytes(mib << 20)))
}

fn deviating(row: Summary) -> Summary {
    with(row, |row| row.cell.check.as_mut().unwrap().verdict = Verdict::Deviation)
}

#[test]
fn memory_is_held_to_the_working_set_or_else_to_peak_rss() {
    let mapped = || sized(steady("mapped", 30.0), Some(1040), 1890);
    let growing = || sized(steady("growing", 40.0), Some(2200), 1400);
    let advice_now = advice([mapped(), growing()], &at_most(1500));
    assert_eq!(shipped(&advice_now), "mapped");
    assert_has(&route(&advice_now, "growing").reason, "working set of 2200 MiB is 47% over");
    let older = advice([sized(mapped(), None, 1890)], &at_most(1500));
    assert_has(&older.closest.unwrap().reason, "peak RSS of 1890 MiB");
}

#[test]
fn an_accelerators_memory_counts_towards_the_limit() {
    let advice = advice([with(steady("a", 20.0), |row| accelerate(row, false))], &at_most(600));
    assert_has(&advice.closest.unwrap().reason, "accelerator's memory of 900 MiB is 50% over");
}

#[test]
fn a_row_whose_answers_deviate_is_no_route_at_all() {
    let rows = run_of(
        "r1",
        [
            steady("a", 20.0),
            deviating(steady("b", 99.0)),
            model("large", 900, deviating(steady("c", 9.0))),
        ],
    );
    let advice = unlimited(rows.clone());
    assert_eq!((shipped(&advice), &advice.runner_up), ("a", &None));
    for other in [route(&advice, "b"), route(&advice, "c")] {
        assert_eq!((other.standing, other.best_of_model), (Standing::Excluded, false));
    }
    let tables = Report::new(&rows).render(crate::printing::TABLE).unwrap();
    assert_has(&tables, "99.0 ±");
    assert!(!tables.contains("fastest"), "{tables}");
    assert!(
        contenders(&run_of(
            "r1",
            [measured("a", &[18.0, 25.0, 22.0]), deviating(steady("b", 20.0))]
        ))
        .is_empty()
    );
}

#[test]
fn the_published_matrix_ships_an_engine_that_agrees() {
    let file = std::path::Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../results/host-five-models.jsonl");
    let rows = read(&[file]).unwrap().rows;
    let all = recommend(
        &Vec::from_iter(&rows),
        &limits(|limits| limits.max_rss_bytes = Some(Bytes(4_000_000_000))),
        &[],
    );
    let ship = all.advice[0].ship.as_ref().unwrap();
    let row = rows.iter().find(|row| row.cell.key == ship.key).unwrap();
    assert_eq!(row.cell.check.as_ref().unwrap().verdict, Verdict::Agrees);
}

#[test]
fn a_limit_holds_for_every_prompt() {
    let row = || {
        of_cases(
            "a",
            &[(10, &[100.0; 3]), (50, &[90.0; 3]), (248, &[80.0, 100.0, 101.0]), (20, &[60.0; 3])],
        )
    };
    let slow = advice([row()], &limits(|limits| limits.max_ttft_ms = Some(700.0))).closest.unwrap();
    assert_has(&slow.reason, "TTFT of 2480 ms on a prompt of 248 tokens is 254% over");
    assert!(slow.borderline.is_empty(), "{:?}", slow.borderline);
    for set in [
        |limits: &mut Limits| limits.min_decode_tps = Some(70.0),
        |limits: &mut Limits| limits.min_prefill_tps = Some(70.0),
    ] {
        assert_has(
            &advice([row()], &limits(set)).closest.unwrap().reason,
            "60.0 tok/s on a prompt of 20",
        );
    }
    let near = advice([row()], &limits(|limits| limits.max_ttft_ms = Some(2600.0)));
    assert_has(&near.ship.unwrap().borderline[0], "interval on a prompt of 248 tokens");
}

#[test]
fn an_interval_that_holds_anything_makes_nothing_borderline() {
    let wild = || [measured("a", &[5.0, 20.0, 80.0])];
    let missed = advice(wild(), &limits(|limits| limits.min_decode_tps = Some(46.0)));
    assert!(missed.closest.unwrap().borderline.is_empty() && missed.caveats.is_empty());
    let met = advice(wild(), &limits(|limits| limits.min_decode_tps = Some(10.0)));
    assert_eq!(
        met.caveats,
        ["Run more rounds: decode is too noisy to be sure of the limit of 10.0 tok/s."]
    );
}

#[test]
fn each_context_and_depth_gets_its_own_advice() {
    let in_context = |tokens, row| with(row, |row| row.cell.context = tokens);
    let at_depth = |tokens: u32, row| {
        let options = [(External::DEPTH.into(), tokens.to_string())].into();
        with(in_context(None, row), |row| {
            row.cell.external = Some(External { options, ..External::default() })
        })
    };
    let rows = run_of(
        "r1",
        [
            in_context(Some(512), steady("a", 30.0)),
            in_context(Some(4096), steady("a", 10.0)),
            in_context(Some(4096), steady("b", 20.0)),
            at_depth(0, steady("c", 50.0)),
            at_depth(4096, steady("c", 5.0)),
        ],
    );
    let all = recommend(&Vec::from_iter(&rows), &Limits::default(), &[]).advice;
    let found: Vec<_> =
        all.iter().map(|advice| (advice.context, advice.depth, shipped(advice))).collect();
    assert_eq!(
        found,
        [
            (Some(512), None, "a"),
            (Some(4096), None, "b"),
            (None, Some(0), "c"),
            (None, Some(4096), "c")
        ]
    );
    let page =
        Report::new(&rows).recommend(Limits::default()).render(crate::printing::TABLE).unwrap();
    assert_has(&page, "for a context of 4096");
    assert_has(&page, "at a depth of 4096");
}

#[test]
fn one_runs_default_contexts_are_one_requirement() {
    let fitted = |prompt: u32, row| {
        with(row, |row| {
            (row.cell.workload[0].prompt_tokens, row.cell.context) = (prompt, Some(prompt + 3))
        })
    };
    let advice = unlimited([
        fitted(100, steady("a", 20.0)),
        fitted(104, model("large", 900, steady("b", 9.0))),
    ]);
    assert_eq!((shipped(&advice), advice.context), ("b", Some(107)));
}

#[test]
fn size_wins_only_from_four_bits_up_and_requantising_gains_none() {
    let crushed = model("large:iq1_s", 1710, steady("a", 30.0));
    let advice = unlimited([crushed, model("small:q8_0", 1540, steady("b", 20.0))]);
    assert_eq!(shipped(&advice), "b");
    assert_has(&route(&advice, "a").reason, "has more bits");

    let again = with(model("m:int8", 100, steady("a", 30.0)), |row| {
        row.cell.weights.approximation = Some("requantised".into())
    });
    let advice = unlimited([again, model("m:q5_k_m", 100, steady("b", 20.0))]);
    assert_has(&route(&advice, "a").reason, "m:q5_k_m is not requantised");
}

#[test]
fn what_is_too_close_to_call_goes_to_the_smaller_working_set() {
    let ahead = || sized(measured("ahead", &[18.0, 25.0, 22.0]), Some(300), 200);
    let rows = run_of("r1", [ahead(), sized(steady("lean", 20.0), Some(200), 400)]);
    let advice = unlimited(rows.clone());
    assert_eq!(shipped(&advice), "lean");
    assert_has(&route(&advice, "ahead").reason, "too close to call");
    assert_has(&route(&advice, "ahead").reason, "takes less memory");
    assert_has(&crate::terminals::brief(&rows, None, None), "Best route: tiny:q4_k_m on lean");

    let mut hoarding = rows;
    hoarding[1].most_anon_bytes = Some(Bytes(350 << 20));
    assert_eq!(shipped(&unlimited(hoarding)), "ahead", "by what a limit would be held to");

    let older = sized(steady("lean", 20.0), None, 400);
    assert_eq!(shipped(&unlimited([ahead(), older])), "ahead", "by peak RSS on both sides");
    let far = [
        sized(measured("ahead", &[40.0, 80.0]), Some(300), 300),
        sized(measured("lean", &[20.0; 2]), Some(1), 1),
    ];
    let advice = unlimited(far);
    assert_eq!(shipped(&advice), "ahead");
    assert_has(&route(&advice, "lean").reason, "too noisy to call");
}

#[test]
fn a_route_that_is_shown_slower_than_another_does_not_win_on_memory() {
    let leader = sized(measured("leader", &[19.0, 30.0, 22.0, 24.0, 24.0, 24.0]), Some(300), 1);
    let second = sized(measured("second", &[23.0; 6]), Some(400), 1);
    let dropped = sized(steady("dropped", 19.0), Some(100), 1);
    assert_eq!(shipped(&unlimited([leader, second, dropped])), "leader");

    let noisy = sized(measured("noisy", &[80.0, 103.0, 133.0]), Some(300), 1);
    let [steady, slow] = [("steady", 100.0, 200), ("slow", 85.0, 100)]
        .map(|(name, speed, mib)| sized(steady(name, speed), Some(mib), 1));
    assert_eq!(shipped(&unlimited([noisy, steady, slow])), "steady");
}

#[test]
fn one_stalled_round_does_not_hand_the_lead_to_a_slower_route() {
    let lean = || sized(measured("lean", &[100.0, 101.0, 99.0, 100.0, 101.0, 99.0]), Some(100), 1);
    let fast = |speeds: &[f64]| sized(measured("fast", speeds), Some(110), 1);
    let advice = unlimited([lean(), fast(&[130.0, 65.0, 132.0, 131.0, 129.0, 131.0])]);
    assert_has(&route(&advice, "lean").reason, "slower: decode is 0.76");
    let twice = unlimited([lean(), fast(&[197.0, 20.0, 202.0, 201.0, 90.0, 201.0])]);
    assert_eq!(shipped(&twice), "fast", "its median is twice the other's");
}
