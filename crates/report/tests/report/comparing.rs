use pocketbench_protocol::Row;
use pocketbench_report::{CellState, CompareOptions, Comparison, Finding, Format, compare};

use crate::measured::*;
use crate::records::{assert_has, assert_near};

pub fn over(limit: f64) -> CompareOptions {
    let mut options = CompareOptions::default();
    options.fail_over_percent = Some(limit);
    options
}

fn attempt(old: &[Row], new: &[Row], options: &CompareOptions) -> anyhow::Result<Comparison> {
    compare(&run_of("old", old.to_vec()), &run_of("new", new.to_vec()), options)
}

fn gate(old: &[Row], new: &[Row]) -> Comparison {
    attempt(old, new, &over(5.0)).unwrap()
}

fn refusal(old: &[Row], new: &[Row]) -> String {
    attempt(old, new, &CompareOptions::default()).unwrap_err().to_string()
}

fn usual() -> Row {
    steady("a", 20.0)
}

fn on(id: &str) -> Row {
    with(usual(), |row| row.core.cell.device.id = id.into())
}

#[test]
fn a_slowdown_is_a_share_of_the_time_with_holms_one_sided_p_value() {
    let comparison = gate(&[usual()], &[steady("a", 20.0 / 1.1)]);
    let decode = &comparison.cells[0].changes[0];
    assert_near(decode.percent, 10.0);
    // t is 11.67 on 4 degrees of freedom, whose tail is 0.000154; two figures are gated.
    assert_near(decode.p_value, 0.000308);
    assert_eq!((decode.finding, comparison.failures.len()), (Finding::Regressed, 2));
}

#[test]
fn a_slowdown_passes_if_it_is_under_the_limit_or_not_significant_or_not_gated() {
    let small = gate(&[usual()], &[steady("a", 20.0 / 1.04)]);
    assert_eq!((small.cells[0].changes[0].finding, small.failures.len()), (Finding::Worse, 0));
    let noisy = gate(&[usual()], &[measured("a", &[14.0, 18.0, 22.0])]);
    assert!(noisy.failures.is_empty());
    assert_has(&noisy.warnings.concat(), "over the limit but not significant");
    assert_has(&noisy.warnings.concat(), "too noisy to fail near the limit");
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
    let text = comparison.render(Format::Table).unwrap();
    assert_has(&text, "No longer ok: tiny:q4_k_m on c");
    assert_has(&text, "(out of memory)");
}

#[test]
fn a_gate_that_could_not_have_failed_says_so() {
    assert_has(&gate(&[usual()], &[measured("a", &[20.0])]).failures[0], "no interval");
    let bare = with(usual(), |row| row.details.by_round.clear());
    assert_has(&gate(&[bare], &[usual()]).failures[0], "no interval");
    let blank = with(usual(), |row| row.core.speed.decode_tps = None);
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
    let larger = with(usual(), |row| row.core.cell.device.cores = 8);
    assert_has(&refusal(&[usual()], &[larger]), "cores was 4, is 8");
    assert_eq!(gate(&[on("x"), on("y")], &[on("x")]).cells[1].state, CellState::Missing);
}

#[test]
fn unlike_workloads_are_refused_or_else_compared_and_marked() {
    let longer = [with(steady("a", 10.0), |row| {
        row.core.cell.workload[0].prompt_tokens = 900;
        row.core.cell.context = 1024;
    })];
    assert_has(&refusal(&[usual()], &longer), "only NEW has case a with 900 tokens in");
    let mut options = over(5.0);
    options.allow_other_workload = true;
    let cell = attempt(&[usual()], &longer, &options).unwrap().cells.remove(0);
    assert_eq!(cell.marks, ["other workload"]);
    assert_eq!(cell.changes[0].finding, Finding::Regressed);
}

#[test]
fn the_latest_run_of_a_cell_counts_and_its_new_build_and_weights_are_shown() {
    let rebuilt = with(steady("a", 10.0), |row| {
        row.core.cell.weights.sha256 = "b".repeat(64);
        row.core.cell.runner.as_mut().unwrap().version = "b2".into();
    });
    let runs = [run_of("2026-02-01-090000-a", [rebuilt]), run_of("2026-01-01-090000-b", [usual()])];
    let comparison = gate(&[usual()], &runs.concat());
    assert_eq!((comparison.cells.len(), comparison.failures.len()), (1, 2));
    assert_eq!(comparison.cells[0].marks, ["weights changed"]);
    assert_has(&comparison.notes.concat(), "left out of NEW: 1");
    assert_has(&comparison.notes.concat(), "version of a went from b1 to b2");
}

#[test]
fn names_from_files_stay_text() {
    let row = [with(usual(), |row| row.core.cell.model = "<b>|\u{1b}".into())];
    let comparison = gate(&row, &row);
    assert_has(&comparison.render(Format::Markdown).unwrap(), "&lt;b&gt;\\|");
    assert!(!comparison.render(Format::Table).unwrap().contains('\u{1b}'));
}
