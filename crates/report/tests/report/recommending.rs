use pocketbench_protocol::*;
use pocketbench_report::{Advice, Licence, Limits, Route, Standing, parse_size, recommend};
use pocketbench_results::*;
use pocketbench_testkit::records::assert_has;
use pocketbench_testkit::rows::*;
use proptest::prelude::*;

type Edit = fn(&mut Summary);

pub fn model(name: &str, millions: u64, row: Summary) -> Summary {
    let (name, quant) = name.split_once(':').unwrap_or((name, "q4_0"));
    with(row, |row| {
        let cell = &mut row.cell;
        (cell.model, cell.quant) = (name.into(), Some(quant.into()));
        cell.weights.parameters = Some(millions * 1_000_000);
    })
}

pub fn limits(set: impl FnOnce(&mut Limits)) -> Limits {
    let mut limits = Limits::default();
    set(&mut limits);
    limits
}

pub fn advice(rows: impl IntoIterator<Item = Summary>, limits: &Limits) -> Advice {
    let mut all = recommend(&Vec::from_iter(&run_of("r1", rows)), limits, &[]).advice;
    assert_eq!(all.len(), 1);
    all.remove(0)
}

pub fn unlimited(rows: impl IntoIterator<Item = Summary>) -> Advice {
    advice(rows, &Limits::default())
}

pub fn route<'a>(advice: &'a Advice, engine: &str) -> &'a Route {
    advice.routes.iter().find(|route| route.engine.as_str() == engine).unwrap()
}

pub fn shipped(advice: &Advice) -> &str {
    advice.ship.as_ref().unwrap().engine.as_str()
}

fn ladder() -> [Summary; 4] {
    [
        model("small", 100, steady("a", 90.0)),
        model("medium", 1000, steady("b", 12.0)),
        model("medium", 1000, steady("c", 20.0)),
        model("large", 3000, steady("d", 5.0)),
    ]
}

#[test]
fn the_largest_model_within_the_limits_ships_on_its_fastest_route() {
    let advice = advice(ladder(), &limits(|limits| limits.min_decode_tps = Some(10.0)));
    assert_eq!(shipped(&advice), "c");
    assert_eq!(advice.runner_up.as_ref(), Some(route(&advice, "b")));
    assert_has(&route(&advice, "a").reason, "medium:q4_0 has more parameters");
    assert_has(&route(&advice, "b").reason, "slower: decode is 0.60");
    assert_has(&route(&advice, "d").reason, "5.00 tok/s is 50% under the limit of 10.0 tok/s");
    assert!(advice.caveats.is_empty(), "{:?}", advice.caveats);
    assert_eq!(shipped(&unlimited(ladder())), "d");
}

#[test]
fn the_more_precise_quantisation_wins_even_if_another_stores_its_embedding_twice() {
    let rows = [model("m:q4_k_m", 752, steady("a", 30.0)), model("m:q8_0", 596, steady("b", 20.0))];
    let advice = unlimited(rows);
    assert_eq!(shipped(&advice), "b");
    assert_has(&route(&advice, "a").reason, "quantised more precisely");
}

#[test]
fn with_nothing_to_ship_the_closest_is_named_with_its_shortfall() {
    let advice = advice(ladder(), &limits(|limits| limits.min_decode_tps = Some(100.0)));
    assert_eq!((&advice.ship, &advice.runner_up), (&None, &None));
    assert_has(&advice.closest.unwrap().reason, "90.0 tok/s is 10% under");
}

#[test]
fn a_tie_goes_to_checked_answers_and_then_to_less_memory() {
    let ahead = || measured("a", &[20.1, 20.0, 20.1]);
    let behind = || measured("b", &[20.0, 20.1, 20.0]);
    let lean = sized(behind(), Some(1), 500);
    let unchecked = with(ahead(), |row| row.cell.check = None);
    for (rows, why) in [([ahead(), lean], "less memory"), ([unchecked, behind()], "checked")] {
        let advice = unlimited(rows);
        assert_eq!((shipped(&advice), route(&advice, "a").standing), ("b", Standing::Tie));
        assert_has(&route(&advice, "a").reason, why);
    }
}

#[test]
fn a_lead_inside_the_noise_is_too_close_to_call_with_the_rounds_that_would_settle_it() {
    let advice = unlimited([steady("a", 20.0), measured("b", &[18.0, 25.0, 22.0])]);
    assert_eq!((shipped(&advice), route(&advice, "a").standing), ("b", Standing::Inconclusive));
    assert_has(&route(&advice, "a").reason, "rounds would settle it");
    let advice = unlimited([measured("a", &[20.0]), measured("b", &[40.0])]);
    assert_has(&route(&advice, "a").reason, "no interval");
    assert_has(&advice.caveats.concat(), "One round");
}

#[test]
fn a_limit_inside_the_interval_is_borderline_on_either_side() {
    for (limit, ships) in [(19.9, true), (20.1, false)] {
        let advice =
            advice([steady("a", 20.0)], &limits(|limits| limits.min_decode_tps = Some(limit)));
        assert_eq!(advice.ship.is_some(), ships);
        assert_has(&advice.caveats.concat(), "Borderline");
    }
}

#[test]
fn each_limit_holds_its_own_figure_and_a_null_figure_meets_none() {
    let blank = with(steady("a", 20.0), |row| {
        row.speed = Speed { decode_tps: Some(20.0), ..Speed::default() };
        row.peak_rss_bytes = None;
        row.cell.working_set_bytes = None;
    });
    let sets: [fn(&mut Limits, f64); 3] = [
        |limits, slack| limits.max_rss_bytes = Some(Bytes(((500 << 20) as f64 * slack) as u64)),
        |limits, slack| limits.min_prefill_tps = Some(200.0 / slack),
        |limits, slack| limits.max_ttft_ms = Some(500.0 * slack),
    ];
    for set in sets {
        let (loose, tight) = (limits(|limits| set(limits, 1.1)), limits(|limits| set(limits, 0.9)));
        assert!(advice([steady("a", 20.0)], &loose).ship.is_some());
        assert!(advice([steady("a", 20.0)], &tight).ship.is_none());
        assert_has(&advice([blank.clone()], &loose).closest.unwrap().reason, "not measured");
    }
}

#[test]
fn commercial_use_needs_a_licence_that_is_known_to_allow_it() {
    let licence = |model: &str, commercial_use| Licence {
        model: model.into(),
        licence: "terms".into(),
        commercial_use,
    };
    let known = [licence("LARGE", Some(false)), licence("Small", Some(true))];
    let all = recommend(
        &Vec::from_iter(&run_of("r1", ladder())),
        &limits(|limits| limits.commercial = true),
        &known,
    );
    let advice = &all.advice[0];
    assert_eq!(shipped(advice), "a");
    assert_has(&route(advice, "d").reason, "doesn't allow commercial use");
    assert_has(&route(advice, "c").reason, "catalog.toml");
}

pub fn accelerate(row: &mut Summary, emulated: bool) {
    row.cell.backend = "vulkan".parse().unwrap();
    let weights = Some(Share { on_device: 1, total: 1 });
    let memory_bytes = Some(Bytes(400 << 20));
    row.cell.evidence = Some(Evidence { emulated, weights, memory_bytes, ..Evidence::default() });
}

#[test]
fn a_row_whose_speed_is_not_true_never_ships() {
    let faults: [Edit; 6] = [
        |row| *row = failed(row.clone()),
        |row| row.status = Status::WrongOutput,
        |row| row.cell.device.emulated = true,
        |row| row.cell.backend = "vulkan".parse().unwrap(),
        |row| accelerate(row, true),
        |row| {
            row.cell.weights.synthetic = true;
            row.cell.speculation = Some(Speculation::default());
        },
    ];
    for fault in faults {
        let advice = unlimited([steady("a", 20.0), with(steady("b", 99.0), fault)]);
        assert_eq!((shipped(&advice), route(&advice, "b").standing), ("a", Standing::Excluded));
    }
}

#[test]
fn a_limit_on_memory_also_holds_what_the_samples_were_seen_to_keep() {
    let row = with(steady("a", 20.0), |row| {
        (row.cell.working_set_bytes, row.anon_bytes) =
            (Some(Bytes(281 << 20)), Some(Bytes(326 << 20)));
    });
    let advice = advice([row], &limits(|limits| limits.max_rss_bytes = Some(Bytes(300 << 20))));
    assert!(advice.closest.unwrap().reason.starts_with("memory of 326 MiB"));
}

#[test]
fn a_limit_on_memory_holds_for_the_round_that_kept_the_most() {
    // Its summary has only the median of 272 MiB, and a working set of 281.
    let published = concat!(env!("CARGO_MANIFEST_DIR"), "/../../results/host-smollm2-135m.jsonl");
    let rows = read(&[published.into()]).unwrap().rows;
    let row = rows.into_iter().find(|row| row.cell.engine.as_str() == "candle").unwrap();
    let advice = advice([row], &limits(|limits| limits.max_rss_bytes = Some(Bytes(300 << 20))));
    assert!(advice.closest.unwrap().reason.starts_with("memory of 331 MiB"));
}

#[test]
fn a_doubtful_row_ships_with_its_caveat() {
    let doubts: [(&str, Edit); 7] = [
        ("Random weights", |row| row.cell.weights.synthetic = true),
        ("no advice for a phone", |row| row.cell.device.connection = Connection::Host),
        ("disturbed", |row| row.disturbed = 1),
        ("its peak RSS on these prompts", |row| row.cell.working_set_bytes = None),
        ("unchecked", |row| row.cell.check.as_mut().unwrap().verdict = Verdict::Unchecked),
        ("the accelerator's (400 MiB)", |row| accelerate(row, false)),
        ("throttled", |row| {
            row.conditions =
                Some(ConditionsSummary { samples: 3, throttled: 1, ..Default::default() });
        }),
    ];
    let limits = limits(|limits| limits.max_rss_bytes = Some(Bytes(900 << 20)));
    for (caveat, doubt) in doubts {
        let advice = advice([with(steady("a", 20.0), doubt)], &limits);
        assert_eq!(shipped(&advice), "a");
        assert_has(&advice.caveats.concat(), caveat);
    }
}

#[test]
fn unlike_devices_and_workloads_are_advised_apart() {
    let longer = with(steady("b", 9.0), |row| row.cell.workload[0].prompt_tokens = 900);
    let elsewhere = with(steady("c", 9.0), |row| row.cell.device.id = "d2".into());
    let rows = run_of("r1", [steady("a", 20.0), longer, elsewhere]);
    let all = recommend(&Vec::from_iter(&rows), &Limits::default(), &[]).advice;
    assert_eq!(all.iter().map(shipped).collect::<Vec<_>>(), ["a", "b", "c"]);
}

#[test]
fn one_runs_prompts_under_two_tokenizers_are_ranked_with_a_caveat() {
    let other = with(steady("b", 9.0), |row| row.cell.workload[0].prompt_tokens = 104);
    let advice = unlimited([steady("a", 20.0), model("large", 900, other)]);
    assert_has(&advice.caveats.concat(), "different numbers of tokens");
}

#[test]
fn of_one_cells_runs_only_the_latest_counts_wherever_it_is_in_the_files() {
    let late = run_of("2026-02-01-090000-aaaaaa", [steady("a", 10.0)]);
    let early = run_of("2026-01-01-090000-bbbbbb", [steady("a", 50.0), steady("b", 20.0)]);
    let all = recommend(&Vec::from_iter(&[late, early].concat()), &Limits::default(), &[]);
    assert_eq!((all.superseded, all.advice[0].routes.len(), shipped(&all.advice[0])), (1, 2, "b"));
}

#[test]
fn sizes_are_decimal_unless_their_unit_has_an_i() {
    let sizes = ["1.5GB", " 1.5 GiB", "800mb", "2g", "1Ki", "7 B"]
        .map(|text| parse_size(text).unwrap().0.0);
    assert_eq!(sizes, [1_500_000_000, 3 << 29, 800_000_000, 2_000_000_000, 1024, 7]);
    for bad in ["", "1500", "GB", "-1GB", "0MB", "1,5GB", "1e99GB", "nan GB", "inf gb", "2ib"] {
        assert!(parse_size(bad).is_err(), "{bad}");
    }
}

#[test]
fn a_time_is_in_milliseconds_unless_it_says_seconds() {
    let times =
        ["1500", "1500 ms", "1.5S"].map(|text| pocketbench_report::parse_millis(text).unwrap());
    assert_eq!(times, [1500.0; 3]);
    for bad in ["", "s", "0ms", "2m", "inf", "1e308s"] {
        assert!(pocketbench_report::parse_millis(bad).is_err(), "{bad}");
    }
}

proptest! {
    #![proptest_config(pocketbench_testkit::seeded())]

    #[test]
    fn what_ships_is_the_largest_model_that_meets_the_limit(
        cells in prop::collection::vec((1..5_u64, 1.0..50.0), 1..7),
        limit in 1.0..50.0,
    ) {
        let rows = cells.iter().enumerate().map(|(index, &(size, speed))| {
            model(&format!("m{size}"), size, steady(&format!("e{index}"), speed))
        });
        let advice = advice(rows, &limits(|limits| limits.min_decode_tps = Some(limit)));
        let largest = cells.iter().filter(|cell| cell.1 >= limit).map(|cell| cell.0).max();
        prop_assert_eq!(advice.routes.len(), cells.len());
        prop_assert_eq!(advice.ship.map(|ship| ship.model), largest.map(|size| format!("m{size}")));
    }
}

#[test]
fn an_accelerator_whose_build_is_slow_is_never_called_beaten() {
    let gpu = |slow_kernels: &[&str]| {
        let row = with(steady("gpu", 10.0), |row| {
            let cell = &mut row.cell;
            let weights = Some(Share { on_device: 1, total: 1 });
            cell.backend = "vulkan".parse().unwrap();
            cell.evidence = Some(Evidence { weights, ..Evidence::default() });
            cell.runner.as_mut().unwrap().slow_kernels =
                slow_kernels.iter().map(|&cause| cause.into()).collect();
        });
        unlimited([steady("cpu", 20.0), row])
    };
    let (fair, unfair) = (gpu(&[]), gpu(&["it has no shaders"]));
    assert_eq!((route(&fair, "gpu").standing, fair.caveats.len()), (Standing::Slower, 0));
    assert_eq!(route(&unfair, "gpu").standing, Standing::Inconclusive);
    assert!(route(&unfair, "gpu").marks.contains(&"slow kernels".into()));
    assert_has(&route(&unfair, "gpu").reason, "no fair test");
    assert_has(&unfair.caveats.concat(), "may be better, as it has no shaders");
}
