use pocketbench_report::{Format, plain_table};
use pocketbench_results::*;
use pocketbench_testkit::records::*;

use crate::printing::render;

fn markdown(summaries: &[Summary]) -> String {
    render(summaries, Format::Markdown).unwrap()
}

fn beside(change: impl FnOnce(&mut Summary)) -> String {
    markdown(&[summary(), changed(change)])
}

#[test]
fn shared_settings_are_stated_once_and_varying_ones_are_columns() {
    let text = beside(|s| s.cell.threads = Some(4));
    let shared = "backend cpu; model tiny; quant q4_k_m; context 256; workload 2 x 100-200 in, 3 out; rounds 3\n";
    assert_has(&text, shared);
    assert_has(&text, "| engine | threads | decode tok/s |");
    assert_has(&text, "| llamacpp | 4 | 37.5 too noisy | 750 ±");
    assert!(!text.contains("marks"));
}

#[test]
fn rows_that_would_look_alike_name_their_run_or_cell() {
    assert_has(&beside(|s| s.cell.key.run = "r2".into()), "| llamacpp | r2 | 37.5");
    assert_has(&beside(|s| s.cell.key.cell = 2), "| engine | cell |");
}

#[test]
fn workloads_with_the_same_outline_are_told_apart() {
    assert_has(&beside(|s| s.cell.workload[0].name = "c".into()), "3 out, set 2 |");
}

#[test]
fn two_builds_of_an_engine_are_tied_to_their_runs() {
    let text = beside(|s| {
        (s.cell.key.run, s.cell.threads) = ("r2".into(), Some(1));
        s.cell.runner.as_mut().unwrap().kernels.clear();
    });
    assert_has(&text, "| llamacpp | 1 | r2 |");
    assert_has(&text, "- llamacpp b1, kernels: neon (run r1)\n");
    assert_has(&text, "- llamacpp b1, kernels: none named (run r2)\n");
}

#[test]
fn two_devices_of_one_model_have_a_section_each() {
    let text = beside(|s| s.cell.device.id = "d2".into());
    assert_has(&text, "### Téléphone 📱 (Android 14, 4 cores, adb), device d1\n");
    assert_has(&text, "adb), device d2\n");
}

fn check(verdict: Verdict) -> Option<Check> {
    let agreement = Some(Agreement { error: 0.0234, steps: 16, same_top: 15 });
    Some(Check::new(verdict, agreement, Some("why".into())))
}

#[test]
fn two_files_with_one_fingerprint_are_the_same_weights() {
    let row = |sha256: &str| {
        let mut row = changed(|s| s.cell.check = check(Verdict::Agrees));
        row.cell.weights.fingerprint = Some("c".repeat(16));
        row.cell.weights.sha256 = Some(sha256.into());
        row
    };
    let text = markdown(&[row("a"), row("b")]);
    assert_has(&text, "weights cccccccc;");
    assert_has(&text, "| 2.3% |\n");
    assert!(!text.contains("marks"), "{text}");
}

#[test]
fn rows_that_are_not_comparable_or_whole_are_marked_and_explained() {
    type Change = fn(&mut Summary);
    let changes: [(Change, &str); 9] = [
        (|s| s.cell.check = check(Verdict::Deviation), "deviation"),
        (|s| s.cell.check = check(Verdict::Unchecked), "unchecked"),
        (|s| s.cell.weights.fingerprint = Some("c".repeat(16)), "weights cccccccc"),
        (|s| s.cell.weights.approximation = Some("requantised".into()), "other weights"),
        (|s| s.cell.weights.synthetic = true, "synthetic"),
        (|s| s.cell.device.emulated = true, "emulated"),
        (|s| s.rounds = 2, "incomplete"),
        (|s| s.cell.threads = Some(5), "oversubscribed"),
        (|s| s.cell.weights.sha256 = Some("b".repeat(64)), "file bbbbbbbb"),
    ];
    for (change, mark) in changes {
        let text = beside(change);
        // Its row in the summary table, and two in the table of cases.
        assert_eq!(text.matches(&format!("| {mark} |\n")).count(), 3, "{text}");
        assert_has(&text, &format!("\n- {mark}: "));
    }
}

#[test]
fn a_row_that_is_not_ok_shows_its_status_and_reason_but_no_figure() {
    for status in [Status::Failed, Status::Unsupported, Status::WrongOutput] {
        let name = serde_json::to_value(status).unwrap().as_str().unwrap().to_owned();
        let text = markdown(&[changed(|s| (s.status, s.reason) = (status, Some("why".into())))]);
        assert_has(&text, &format!("| llamacpp | {name} (1) |  |"));
        assert_has(&text, &format!("- (1) llamacpp {name}: why\n"));
        assert!(!text.contains("750"));
    }
}

#[test]
fn one_round_of_one_case_has_no_interval_and_no_second_table() {
    let mut cell = Cell { planned_rounds: 1, ..cell() };
    cell.workload.truncate(1);
    let text = markdown(&[summarize(&cell, &rounds(), &samples()[..1], None)]);
    assert_has(&text, "| llamacpp | 100 | 1000 | 101 | 400 | 10.0 | 50/25 |");
    assert_has(&text, "one round gives no interval");
    assert!(!text.contains('±') && !text.contains("by case"));
}

#[test]
fn a_plain_table_is_aligned_and_escaped() {
    let rows = [vec!["a\x1b".into(), "b".into()], vec!["電話".into()]];
    let expected = "name     state\n--------------\na\\u{1b}  b\n電話\n";
    assert_eq!(plain_table(&["name", "state"], &rows, None), expected);
}

#[test]
fn a_name_wider_than_any_terminal_still_prints() {
    let wide = changed(|s| s.cell.model = "m".repeat(70_000));
    assert_has(&render(&[summary(), wide], crate::printing::TABLE).unwrap(), "37.5");
}
