use pocketbench_protocol::Bytes;
use pocketbench_report::{CellState, CompareOptions, Comparison, Format, GateVerdict, Judgement};
use pocketbench_results::{Agreement, Check, ConditionsSummary, Results, Summary, Verdict};
use pocketbench_testkit::records::{assert_has, assert_near};
use pocketbench_testkit::rows::*;

pub fn over(limit: f64) -> CompareOptions {
    CompareOptions { fail_over_percent: Some(limit), ..CompareOptions::default() }
}

pub fn compare(
    old: &[Summary],
    new: &[Summary],
    options: &CompareOptions,
) -> anyhow::Result<Comparison> {
    let runs = |rows: &[Summary]| Results { rows: rows.to_vec(), ..Results::default() };
    pocketbench_report::compare(&runs(old), &runs(new), options)
}

pub fn attempt(
    old: &[Summary],
    new: &[Summary],
    options: &CompareOptions,
) -> anyhow::Result<Comparison> {
    compare(&run_of("old", old.to_vec()), &run_of("new", new.to_vec()), options)
}

fn gate(old: &[Summary], new: &[Summary]) -> Comparison {
    attempt(old, new, &over(5.0)).unwrap()
}

fn refusal(old: &[Summary], new: &[Summary]) -> String {
    attempt(old, new, &CompareOptions::default()).unwrap_err().to_string()
}

fn usual() -> Summary {
    steady("a", 20.0)
}

fn regressed(old: Summary, new: Summary) -> Vec<&'static str> {
    let comparison = gate(&[old], &[new]);
    let changes = comparison.cells[0].changes.iter();
    let found =
        changes.filter(|change| change.finding == Judgement::Regressed).map(|change| change.figure);
    let found: Vec<_> = found.collect();
    let verdict = if found.is_empty() { GateVerdict::Passed } else { GateVerdict::Regressed };
    assert_eq!(comparison.verdict, Some(verdict), "{:?}", comparison.failures);
    found
}

fn loading_in(times: [f64; 3]) -> Summary {
    with(usual(), |row| {
        row.load_ms = Some(times[1]);
        row.by_round.iter_mut().zip(times).for_each(|(round, ms)| round.load_ms = Some(ms));
    })
}

fn holding(peak_mib: u64, working_set_mib: Option<u64>) -> Summary {
    with(usual(), |row| {
        row.peak_rss_bytes = Some(Bytes(peak_mib << 20));
        row.by_round.iter_mut().for_each(|round| round.peak_rss_bytes = row.peak_rss_bytes);
        row.cell.working_set_bytes = working_set_mib.map(|mib| Bytes(mib << 20));
    })
}

fn on(id: &str) -> Summary {
    with(usual(), |row| row.cell.device.id = id.into())
}

#[test]
fn a_slowdown_is_a_share_of_the_time_with_holms_one_sided_p_value() {
    let comparison = gate(&[usual()], &[steady("a", 20.0 / 1.1)]);
    let decode = &comparison.cells[0].changes[0];
    assert_near(decode.percent, 10.0);
    // t is 11.67 on 4 degrees of freedom, whose tail is 0.000154; two speeds are gated.
    assert_near(decode.p_value, 0.000308);
    assert_eq!((decode.finding, comparison.failures.len()), (Judgement::Regressed, 3));
}

#[test]
fn half_the_speed_is_shown_as_a_fall_of_fifty_percent() {
    let comparison = gate(&[usual()], &[steady("a", 10.0)]);
    assert_near(comparison.cells[0].changes[0].speed_percent, -50.0);
    assert_has(&comparison.failures[0], "decode regressed: -50.0% (-51.1 to -48.9)");
    assert_has(&comparison.failures[2], "TTFT regressed: +100.0%");
    let text = comparison.render(crate::printing::TABLE).unwrap();
    assert_has(&text, "Failed, with a limit of 5% more time or memory (4.8% less speed)");
}

#[test]
fn a_later_first_token_fails_by_itself() {
    let late = with(usual(), |row| {
        let cases = row.by_round.iter_mut().flat_map(|round| &mut round.cases);
        let times = cases.map(|case| &mut case.ttft_ms).chain([&mut row.speed.ttft_ms]);
        times.flatten().for_each(|ms| *ms *= 7.0);
    });
    assert_eq!(regressed(usual(), late), ["TTFT"]);
}

#[test]
fn a_longer_load_fails_but_its_usual_noise_does_not() {
    let usual = [198.0, 200.0, 203.0];
    assert_eq!(regressed(loading_in(usual), loading_in([255.0, 260.0, 262.0])), ["load"]);
    assert_eq!(regressed(loading_in(usual), loading_in([1900.0, 2000.0, 2300.0])), ["load"]);
    for (old, new) in [
        ([30.0, 30.1, 30.2], [45.0, 45.1, 45.2]),
        ([25.0, 31.0, 44.0], [28.0, 39.0, 52.0]),
        ([2800.0, 3500.0, 4300.0], [3000.0, 3500.0, 3900.0]),
        (usual, [1500.0, 201.0, 199.0]),
    ] {
        assert_eq!(regressed(loading_in(old), loading_in(new)), [""; 0]);
    }
}

#[test]
fn memory_goes_by_the_working_set_if_both_sides_have_one() {
    for (old, new, expected) in [
        (Some(100), holding(200, Some(106)), &["working set"][..]),
        (Some(100), holding(400, Some(104)), &[]),
        (Some(100), holding(400, None), &["peak RSS"]),
        (None, holding(400, Some(100)), &["peak RSS"]),
        (None, holding(200, Some(400)), &[]),
        (Some(0), holding(200, Some(400)), &[]),
    ] {
        assert_eq!(regressed(holding(200, old), new), expected);
    }
}

#[test]
fn answers_fail_when_they_stop_agreeing_or_get_much_further_off() {
    use Verdict::{Agrees, Deviation, Unchecked};
    let checked = |(verdict, error)| {
        let agreement = Some(Agreement { error, steps: 16, same_top: 16 });
        [with(usual(), |row| row.cell.check = Some(Check::new(verdict, agreement, None)))]
    };
    let failures = |old, new| gate(&checked(old), &checked(new)).failures.concat();
    assert_has(&failures((Agrees, 0.0), (Deviation, 0.24)), "went from 0.0% to 24.0%");
    assert_has(&failures((Deviation, 0.12), (Deviation, 0.24)), "much further off");
    assert_has(&failures((Agrees, 0.02), (Agrees, 0.14)), "much further off");
    assert_eq!(failures((Deviation, 0.2), (Deviation, 0.21)), "");
    assert_eq!(failures((Deviation, 0.2), (Agrees, 0.0)), "");
    assert_eq!(failures((Agrees, 0.03), (Agrees, 0.05)), "");
    let unchecked = gate(&checked((Agrees, 0.0)), &checked((Unchecked, 0.0)));
    assert_has(&unchecked.warnings[0], "checked on one side only");
}

#[test]
fn one_outlying_round_neither_hides_a_slowdown_nor_makes_one() {
    let all = ["decode", "prefill", "TTFT"];
    let stalled = |speed: f64| measured("a", &[speed * 0.995, speed / 6.0, speed * 1.005]);
    assert_eq!(regressed(usual(), stalled(10.0)), all);
    assert_eq!(regressed(stalled(20.0), steady("a", 10.0)), all);
    assert_eq!(regressed(stalled(20.0), stalled(10.0)), all);
    assert_eq!(regressed(usual(), measured("a", &[10.0, 10.1, 20.0, 9.9, 10.0])), all);
    assert_eq!(regressed(usual(), stalled(20.0)), [""; 0]);
    assert_has(&gate(&[usual()], &[stalled(20.0)]).notes.concat(), "decode: one round of NEW");
}

#[test]
fn one_slower_case_fails_although_the_mean_of_all_hides_it() {
    let five_cases = |last_speed: f64| {
        with(usual(), |row| {
            for (name, speed) in [("b", 1.0), ("c", 1.0), ("d", 1.0), ("e", last_speed)] {
                let mut case = row.cases[0].clone();
                case.case.name = name.into();
                case.speed.decode_tps = Some(20.0 * speed);
                row.cell.workload.push(case.case.clone());
                row.cases.push(case);
                for round in &mut row.by_round {
                    let mut own = round.cases[0].clone();
                    (own.name, own.decode_tps) =
                        (name.into(), own.decode_tps.map(|tps| tps * speed));
                    round.cases.push(own);
                }
            }
        })
    };
    let failures = gate(&[five_cases(1.0)], &[five_cases(0.8)]).failures;
    assert_eq!(failures.len(), 1, "{failures:?}");
    assert_has(&failures[0], "decode of e regressed: -20.0%");
    assert_eq!(gate(&[five_cases(1.0)], &[five_cases(1.0)]).cells[0].changes.len(), 6);
}

#[test]
fn noise_that_could_hide_twice_the_limit_fails_with_the_rounds_that_are_enough() {
    let noisy = |rounds| {
        let speeds = [18.4, 20.0, 21.6].into_iter().cycle().take(rounds);
        [measured("a", &speeds.collect::<Vec<_>>())]
    };
    let comparison = gate(&noisy(3), &noisy(3));
    assert_eq!(comparison.verdict, Some(GateVerdict::TooNoisy));
    assert_eq!(comparison.cells[0].changes[0].finding, Judgement::TooNoisy);
    // 2 x (8.0% x (2.66 + 2.00) / ln 1.1) squared is 30.6, for TTFT at 0.5%.
    assert_eq!(comparison.rounds_needed, Some(31));
    let text = comparison.render(crate::printing::TABLE).unwrap();
    assert_has(&text, "run both sides with --rounds 31");
    assert!(!text.to_lowercase().contains("regress"), "{text}");
    assert_eq!(gate(&noisy(31), &noisy(31)).verdict, Some(GateVerdict::Passed));
    let far_faster = gate(&noisy(3), &[measured("a", &[37.0, 40.0, 43.0])]);
    assert_eq!(far_faster.verdict, Some(GateVerdict::Passed));
}

#[test]
fn a_slowdown_passes_if_it_is_under_the_limit_or_not_gated() {
    let small = gate(&[usual()], &[steady("a", 20.0 / 1.04)]);
    assert_eq!((small.cells[0].changes[0].finding, small.failures.len()), (Judgement::Worse, 0));
    let report = attempt(&[usual()], &[steady("a", 1.0)], &CompareOptions::default()).unwrap();
    assert!(report.failures.is_empty());
}

#[test]
fn missing_and_broken_cells_fail_and_added_ones_are_listed() {
    let [a, b, c, d, e] = ["a", "b", "c", "d", "e"].map(|engine| steady(engine, 20.0));
    let old = [a.clone(), b, c.clone(), failed(d.clone())];
    let comparison = gate(&old, &[e, d, failed(c), a]);
    let states: Vec<_> = comparison.cells.iter().map(|cell| cell.state).collect();
    use CellState::*;
    assert_eq!(states, [Compared, Missing, NoLongerOk, NowOk, Added]);
    assert_eq!(comparison.failures.len(), 2);
    let text = comparison.render(crate::printing::TABLE).unwrap();
    assert_has(&text, "No longer ok: tiny:q4_k_m on c");
    assert_has(&text, "(out of memory)");
}

#[test]
fn a_gate_that_could_not_have_failed_says_so() {
    assert_has(&gate(&[usual()], &[measured("a", &[20.0])]).failures[0], "no interval");
    let bare = with(usual(), |row| row.by_round.clear());
    assert_has(&gate(&[bare], &[usual()]).failures[0], "no interval");
    let blank = with(usual(), |row| row.speed.decode_tps = None);
    assert_has(&gate(&[usual()], &[blank]).failures[0], "decode is no longer measured");
    assert_has(&gate(&[failed(usual())], &[usual()]).failures[0], "nothing was tested");
    let itself = compare(&[usual()], &[usual()], &over(5.0)).unwrap();
    assert!(itself.failures.is_empty());
    assert_has(&itself.warnings[0], "very same result");
}

#[test]
fn machines_of_one_model_are_alike_unless_a_side_has_two() {
    assert!(gate(&[on("x")], &[on("y")]).failures.is_empty());
    assert!(gate(&[on("x"), on("y")], &[on("y"), on("x")]).failures.is_empty());
    assert_has(&refusal(&[on("x"), on("y")], &[on("z")]), "a side has several");
    let larger = with(usual(), |row| row.cell.device.cores = Some(8));
    assert_has(&refusal(&[usual()], &[larger]), "cores was 4, is 8");
    assert_eq!(gate(&[on("x"), on("y")], &[on("x")]).cells[1].state, CellState::Missing);
}

#[test]
fn unlike_workloads_are_refused_or_else_compared_and_marked() {
    let longer = [with(steady("a", 10.0), |row| {
        row.cell.workload[0].prompt_tokens = 900;
        row.cell.context = Some(1024);
    })];
    assert_has(&refusal(&[usual()], &longer), "only NEW has case a with 900 tokens in");
    let mut options = over(5.0);
    options.allow_other_workload = true;
    let cell = attempt(&[usual()], &longer, &options).unwrap().cells.remove(0);
    assert_eq!(cell.marks, ["other workload"]);
    assert_eq!(cell.changes[0].finding, Judgement::Regressed);
}

#[test]
fn the_latest_run_of_a_cell_counts_and_its_new_build_and_weights_are_shown() {
    let rebuilt = with(steady("a", 10.0), |row| {
        row.cell.weights.sha256 = Some("b".repeat(64));
        row.cell.runner.as_mut().unwrap().version = "b2".into();
    });
    let runs = [run_of("2026-02-01-090000-a", [rebuilt]), run_of("2026-01-01-090000-b", [usual()])];
    let comparison = gate(&[usual()], &runs.concat());
    assert_eq!((comparison.cells.len(), comparison.failures.len()), (1, 3));
    assert_eq!(comparison.cells[0].marks, ["weights changed"]);
    assert_has(&comparison.notes.concat(), "left out of NEW: 1");
    assert_has(&comparison.notes.concat(), "version of a went from b1 to b2");
}

#[test]
fn names_from_files_stay_text() {
    let row = [with(usual(), |row| row.cell.model = "<b>|\u{1b}".into())];
    let comparison = gate(&row, &row);
    assert_has(&comparison.render(Format::Markdown).unwrap(), "&lt;b&gt;\\|");
    assert!(!comparison.render(crate::printing::TABLE).unwrap().contains('\u{1b}'));
}

#[test]
fn a_side_that_was_slowed_throughout_neither_passes_nor_regresses() {
    let disturbed = |count| [with(steady("a", 10.0), |row| row.disturbed = count)];
    let throttled = [with(steady("a", 10.0), |row| {
        row.conditions = Some(ConditionsSummary { throttled: 3, ..Default::default() })
    })];
    let verdict = |old: &[Summary], new: &[Summary]| gate(old, new).verdict.unwrap();
    for slowed in [&disturbed(2), &throttled] {
        assert_eq!(verdict(&[usual()], slowed), GateVerdict::TooNoisy);
        assert_has(&gate(slowed, &[steady("a", 10.0)]).failures[0], "most samples of OLD were");
    }
    assert_eq!(verdict(&[usual()], &disturbed(1)), GateVerdict::Regressed);
    assert_eq!(verdict(&throttled, &throttled), GateVerdict::Passed);
}

#[test]
fn a_side_that_memory_could_not_hold_does_not_pass() {
    let short = [with(usual(), |row| {
        (row.cell.working_set_bytes, row.cell.short_of_memory) = (None, true)
    })];
    assert_has(&gate(&[usual()], &short).failures[0], "NEW was short of memory");
    assert_has(&gate(&short, &[usual()]).failures[0], "OLD was short of memory");
    let slower = [with(steady("a", 10.0), |row| row.cell.short_of_memory = true)];
    assert_eq!(gate(&[usual()], &slower).verdict, Some(GateVerdict::Regressed));
}
