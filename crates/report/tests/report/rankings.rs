//! Engines, accelerators and devices, each against the row at their head.

use pocketbench_report::{Format, Report};
use pocketbench_results::*;
use pocketbench_testkit::records::*;

/// Each round takes so many ms for a token, and ten times that for a prompt of 100.
pub fn timed(engine: &str, steps: &[u64]) -> Summary {
    let mut cell = cell();
    (cell.engine, cell.planned_rounds) = (engine.parse().unwrap(), steps.len() as u32);
    let (mut rounds, mut samples) = (Vec::new(), Vec::new());
    for (number, &step) in (1..).zip(steps) {
        rounds.push(round(number, 100));
        samples.push(sample(number, "a", trace(100, 10 * step, step), 10));
        samples.push(sample(number, "b", trace(200, 20 * step, step), 10));
    }
    summarize(&cell, &rounds, &samples, None)
}

pub fn with(mut row: Summary, change: impl FnOnce(&mut Cell)) -> Summary {
    change(&mut row.cell);
    row
}

pub fn failed(engine: &str) -> Summary {
    let mut row = timed(engine, &[10, 10]);
    (row.status, row.reason) = (Status::Failed, Some("out of memory".into()));
    row
}

pub fn shown(rows: &[Summary], show: &str) -> String {
    Report::new(rows).show(show.parse().unwrap()).render(Format::Markdown).unwrap()
}

#[test]
fn engines_stand_in_order_with_bars_ratios_and_reasons() {
    let rows = [timed("slow", &[40, 40]), failed("broken"), timed("quick", &[10, 10])];
    let text = shown(&rows, "engines");
    assert_has(
        &text,
        "Decode by engine:\n\n\
         | engine | tok/s |  | ratio to leader | verdict | peak RSS MiB |\n\
         | :-- | --: | :-- | --: | :-- | --: |\n\
         | quick | 100 ±&lt;0.1% | ████████████ | 1 | fastest | 10.0 |\n\
         | slow | 25.0 ±&lt;0.1% | ███ | 0.25 (0.25-0.25) | slower | 10.0 |\n\
         | broken | failed (1) |  |  |  |  |\n",
    );
    assert_has(&text, "Prefill by engine:");
    assert_has(&text, "(1) broken failed: out of memory");
}

#[test]
fn a_difference_inside_the_noise_has_no_winner() {
    let cases: [(&[u64], &[u64], &str); 3] = [
        (&[1000, 1001, 1000], &[1001, 1000, 1001], "| tie |"),
        (&[100, 100, 100], &[95, 110, 125], "| too close to call, needs "),
        (&[10], &[40], "| 0.25 | no interval |"),
    ];
    for (first, second, verdict) in cases {
        let text = shown(&[timed("a", first), timed("b", second)], "engines");
        assert_has(&text, verdict);
        assert_has(&text, "| 1 | no clear winner |");
        assert!(!text.contains("fastest") && !text.contains("slower"), "{text}");
    }
}

#[test]
fn rows_that_did_other_work_are_not_ranked_together() {
    let changes: [fn(&mut Summary); 9] = [
        |row| row.cell.workload[0].gen_tokens = 9,
        |row| row.cell.model = "other".into(),
        |row| row.cell.quant = Some("f16".into()),
        |row| row.cell.threads = Some(1),
        |row| row.cell.weights.synthetic = true,
        |row| row.cell.device.id = "d2".into(),
        |row| row.cell.launch.cpus = vec![0, 1],
        |row| row.cell.speculation = Some(Speculation::default()),
        |row| row.cell.media = Some(Media::default()),
    ];
    for change in changes {
        let mut rows = [timed("a", &[10, 10]), timed("b", &[20, 20])];
        assert_has(&shown(&rows, "report"), "ratio to leader");
        change(&mut rows[1]);
        assert!(!shown(&rows, "report").contains("ratio to leader"));
        assert_has(&shown(&rows, "engines"), "No row has figures for this table.");
    }
}

#[test]
fn a_ranked_row_keeps_its_marks() {
    let mut hot = with(timed("b", &[20, 20]), |cell| {
        cell.weights.approximation = Some("requantised".into());
    });
    hot.conditions = Some(ConditionsSummary { samples: 4, throttled: 1, ..Default::default() });
    let text = shown(&[timed("a", &[10, 10]), hot], "engines");
    assert_has(&text, "| slower | 10.0 | other weights, throttled |");
    assert_has(&text, "throttled: b: 1 of 4 samples");
}

#[test]
fn a_repeated_cell_is_ranked_once_by_its_latest_run() {
    let at = |row, time: &str| with(row, |cell| cell.key.run = format!("2026-01-01-{time}-ab"));
    let rows = [
        at(timed("b", &[20, 20]), "120000"),
        at(timed("a", &[10, 10]), "090000"),
        at(timed("b", &[5, 5]), "090000"),
    ];
    let text = shown(&rows, "engines");
    assert_eq!(text.matches("\n| b |").count(), 2, "one for each phase in {text}");
    assert_has(&text, "| 0.50 (0.50-0.50) | slower, other run (1) |");
    assert_has(&text, "(1) not interleaved");
    assert_has(&text, "its latest run");
}

#[test]
fn an_accelerator_is_a_multiple_of_the_cpu() {
    let gpu = with(timed("a", &[10, 10]), |cell| cell.backend = "vulkan".parse().unwrap());
    let text = shown(&[gpu, timed("a", &[30, 30])], "report");
    assert_has(&text, "Decode, accelerator against CPU (engine a):");
    assert_has(&text, "| ████ | 1 |  |  |\n| vulkan | 100 ");
    assert_has(&text, "| 3.00 (3.00-3.00) | faster | unproved |");
}

#[test]
fn devices_are_ranked_on_the_same_cell_and_twins_are_told_apart() {
    let other = with(timed("a", &[10, 10]), |cell| {
        (cell.device.id, cell.device.emulated) = ("d2".into(), true);
    });
    let rows = [timed("a", &[20, 20]), timed("b", &[5, 5]), other];
    let text = shown(&rows, "devices");
    assert_has(&text, "Decode by device (engine a):");
    assert_has(&text, "| fastest | emulated |\n| Téléphone 📱, device d1 | 50.0 ");
    assert_has(&text, "| 0.50 (0.50-0.50) | slower |");
    assert_has(&shown(&rows, "report"), &text);
    assert!(!shown(&rows[..2], "report").contains("Devices"));
    assert_has(&shown(&rows[1..], "devices"), "No cell has figures from several devices.");
}

#[test]
fn summaries_without_rounds_get_a_reason_in_place_of_a_ratio() {
    let rows = [timed("a", &[20, 20]), timed("b", &[10, 10])]
        .map(|row| Summary { by_round: vec![], ..row });
    let text = shown(&rows, "engines");
    assert_has(&text, "| 1 | no clear winner | 10.0 |\n| a | 50.0 ");
    assert_has(&text, "not measured: a row has no figures for its rounds");
}

#[test]
fn devices_are_ranked_only_at_the_same_depth_and_with_the_same_options() {
    let imported = |device: &str, option: &str, value: &str| {
        with(timed("a", &[10, 10]), |cell| {
            let options = [(option.into(), value.into())].into();
            cell.external = Some(External { options, imported: true, ..External::default() });
            (cell.device.id, cell.device.name) = (device.into(), device.into());
        })
    };
    for option in [External::DEPTH, "poll"] {
        let page = |other| {
            shown(&[imported("one", option, "0"), imported("two", option, other)], "devices")
        };
        assert_has(&page("0"), "ratio to leader");
        assert_has(&page("4096"), "No cell has figures from several devices.");
    }
}

#[test]
fn the_order_of_cases_splits_no_ranking() {
    let reversed = with(timed("b", &[20, 20]), |cell| cell.workload.reverse());
    assert_has(
        &shown(&[timed("a", &[10, 10]), reversed], "engines"),
        "| 0.50 (0.50-0.50) | slower |",
    );
}

#[test]
fn a_list_shows_each_of_its_tables_in_the_pages_order() {
    let rows = [timed("slow", &[40, 40]), timed("quick", &[10, 10])];
    let headers = |show| {
        let text = shown(&rows, show);
        Vec::from_iter(text.lines().filter(|line| line.starts_with("| engine ")).map(String::from))
    };
    let both = [headers("summary"), headers("cases")].concat();
    assert_eq!((both.len(), &headers("Cases, summary,cases")), (2, &both));
    assert_has(&shown(&rows, "cases,recommendation"), "Ship");
    let typo = "cases,sumary".parse::<pocketbench_report::Show>().unwrap_err().to_string();
    assert_has(&typo, "cannot show \"sumary\": use summary, ");
}
