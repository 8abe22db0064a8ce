//! True figures that would mislead without a word more.

use pocketbench_report::{CompareOptions, Limits, Report, Show};
use pocketbench_results::*;
use pocketbench_testkit::records::*;
use pocketbench_testkit::rows::{failed, run_of, steady};

use crate::comparing::compare;

/// Three cases of growing prompts, with so many ms for a token in each.
fn by_case(engine: &str, steps: [u64; 3]) -> Summary {
    let mut cell = cell();
    let case = |name: &str, prompt_tokens| Case {
        name: name.into(),
        prompt_tokens,
        gen_tokens: 3,
        cached_tokens: 0,
    };
    cell.workload = vec![case("short", 10), case("medium", 20), case("long", 80)];
    (cell.engine, cell.planned_rounds) = (engine.parse().unwrap(), 3);
    let mut samples = Vec::new();
    for number in 1..=3 {
        for (case, step) in cell.workload.iter().zip(steps) {
            let trace = trace(case.prompt_tokens, 10 * u64::from(case.prompt_tokens), step);
            samples.push(sample(number, &case.name, trace, 10));
        }
    }
    summarize(&cell, &[], &samples, None)
}

fn page(rows: &[Summary], show: Show, limits: Limits) -> String {
    Report::new(rows).show(show).recommend(limits).render(crate::printing::TABLE).unwrap()
}

#[test]
fn a_ratio_that_contradicts_the_medians_names_the_case_that_does_it() {
    let (even, uneven) = (by_case("a", [50; 3]), by_case("b", [40, 40, 200]));
    let rows = run_of("r", [even, uneven]);
    let why =
        "the medians give 1.25, but the ratio weighs every case, and they run from 0.25 (long)";
    assert_eq!(page(&rows, "engines".parse().unwrap(), Limits::default()).matches(why).count(), 3);

    let (old, new) =
        (run_of("1", [by_case("a", [50; 3])]), run_of("2", [by_case("a", [50, 50, 100])]));
    let text =
        compare(&old, &new, &CompareOptions::default()).unwrap().render(crate::printing::TABLE);
    assert!(text.unwrap().contains("from 0.50 (long)"));
}

#[test]
fn a_limit_that_the_median_meets_and_one_case_misses_is_missed() {
    let limits = Limits { max_ttft_ms: Some(300.0), ..Limits::default() };
    let page = page(&[by_case("a", [50; 3])], Show::RECOMMENDATION, limits);
    assert!(
        page.contains("Nothing meets") && page.contains("801 ms on a prompt of 80 tokens"),
        "{page}"
    );
}

#[test]
fn a_loss_to_a_row_of_another_run_says_so() {
    let rows = [run_of("1", [steady("a", 20.0)]), run_of("2", [steady("b", 10.0)])].concat();
    assert!(page(&rows, Show::RECOMMENDATION, Limits::default()).contains("different runs"));
}

#[test]
fn a_cell_that_has_since_failed_is_in_no_chart() {
    let earlier = run_of("1", [steady("kept", 20.0), steady("gone", 30.0)]);
    let rows = [earlier, run_of("2", [failed(steady("gone", 30.0))])].concat();
    let charts = Report::new(&rows).charts().unwrap().drawn;
    assert!(
        charts[0].svg.contains("kept") && charts.iter().all(|chart| !chart.svg.contains("gone"))
    );
}
