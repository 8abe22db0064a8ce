//! What a terminal gets: an answer at the end, and nothing wider than it is.

use itertools::Itertools;
use pocketbench_report::{Format, Limits, Report, Show, parse_size, plain_table};
use pocketbench_results::{Summary, read};
use pocketbench_testkit::records::assert_has;
use pocketbench_testkit::rows::*;
use proptest::prelude::*;
use unicode_width::UnicodeWidthStr;

use crate::charts::{hostile, workloads};
use crate::recommending::{accelerate, limits, model};

pub fn five_models() -> Vec<Summary> {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../../results/host-five-models.jsonl");
    read(&[file.into()]).unwrap().rows
}

pub fn within(size: &str) -> Limits {
    let (size, size_unit) = parse_size(size).unwrap();
    Limits { max_rss_bytes: Some(size), size_unit, ..Limits::default() }
}

pub fn brief(rows: &[Summary], limits: Option<Limits>, width: Option<u16>) -> String {
    let report = limits.into_iter().fold(Report::new(rows).show(Show::BRIEF), Report::recommend);
    report.render(Format::Table { width }).unwrap()
}

fn widest(text: &str) -> usize {
    text.lines().map(UnicodeWidthStr::width).max().unwrap_or(0)
}

fn tables(text: &str) -> usize {
    text.lines().filter(|line| line.starts_with("---")).count()
}

#[test]
fn a_decision_among_twenty_routes_is_one_table_and_then_the_answer() {
    for width in [80, 100] {
        let text = brief(&five_models(), Some(within("2.2GB")), Some(width));
        assert!(widest(&text) <= width.into() && text.lines().count() <= 80, "{text}");
        assert_eq!(tables(&text), 1, "{text}");
        let answer = text.rsplit("\n\n").next().unwrap();
        assert!(answer.starts_with("Ship smollm2-1.7b:q4_k_m on mistralrs"), "{text}");
        assert_has(answer, "peak RSS of 1.85 GB meets the limit of 2.20 GB, with 16% to spare");
        assert_has(
            &answer.split_whitespace().join(" "),
            "times as fast, which --max-ttft would count",
        );
        assert!(!text.contains("MiB"), "{text}");
    }
}

#[test]
fn a_mark_is_explained_once_and_leaves_the_rows_if_all_or_one_engines_have_it() {
    let text = brief(&five_models(), None, None);
    for (once, note) in [
        ("synthetic", "synthetic (every row): random weights"),
        ("old release", "old release (every mistralrs row): this is"),
        ("deviation:", "steps (and 8 more rows)"),
    ] {
        assert_eq!(text.matches(once).count(), 1, "{text}");
        assert_has(&text, note);
    }
    assert_eq!(text.lines().filter(|line| line.contains("  deviation")).count(), 9, "{text}");
}

#[test]
fn a_route_is_shown_by_the_prompt_that_its_limit_judged() {
    let row = of_cases("a", &[(64, &[30.0; 2]), (128, &[20.0; 2]), (512, &[8.0; 2])]);
    let text = brief(&[row], Some(limits(|limits| limits.min_decode_tps = Some(10.0))), None);
    let line = text.lines().find(|line| line.starts_with("a ")).unwrap();
    assert!(line.contains(" 8.00 ") && line.ends_with("decode 20% under"), "{text}");
    assert_has(&text, "Nothing meets the limits. Closest is tiny:q4_k_m on a");
    assert_has(&text, "decode of 8.00 tok/s on a prompt of 512 tokens is 20% under");
}

#[test]
fn a_reason_that_no_figure_shows_is_one_note() {
    let rows = run_of("r1", [steady("a", 9.0), steady("b", 20.0), failed(steady("c", 1.0))]);
    let text = brief(&rows, Some(limits(|limits| limits.max_kl = Some(0.1))), None);
    assert_eq!(text.matches("KL unknown (1)").count(), 2, "{text}");
    assert_has(&text, "\n(1) KL divergence was not measured (run it with --quality)\n");
    assert_has(&text, "\n(2) c failed: out of memory\n");
}

#[test]
fn several_decisions_are_listed_again_at_the_end() {
    let elsewhere =
        with(model("big", 900, steady("b", 9.0)), |row| row.cell.device.id = "d2".into());
    let text = brief(&run_of("r1", [steady("a", 20.0), elsewhere]), Some(within("1GB")), None);
    let last = text.rsplit("\n\n").next().unwrap().lines().collect_vec();
    assert!(
        last.len() == 3 && last[2].contains("device d2, for a context of 256: Ship big"),
        "{text}"
    );
}

#[test]
fn a_table_in_parts_keeps_every_figure_whole() {
    let rows = five_models();
    let figures = |width| {
        let text = Report::new(&rows).render(Format::Table { width }).unwrap();
        let words =
            text.split_whitespace().filter(|word| word.contains(|c: char| c.is_ascii_digit()));
        words.map(String::from).counts()
    };
    for width in [60, 80, 100] {
        let narrow = figures(Some(width));
        for (word, count) in figures(None) {
            assert!(narrow.get(&word) >= Some(&count), "{word} at {width}");
        }
    }
}

#[test]
fn no_page_is_wider_than_its_terminal() {
    for rows in [five_models(), workloads(), hostile()] {
        for (show, width) in
            [Show::BRIEF, Show::REPORT].into_iter().cartesian_product([20, 57, 100])
        {
            let report = Report::new(&rows).show(show).recommend(within("2GB"));
            let text = report.render(Format::Table { width: Some(width) }).unwrap();
            assert!(widest(&text) <= width.into(), "{text}");
        }
    }
}

#[test]
fn a_commands_own_tables_give_memory_in_the_unit_of_its_limit() {
    let rows = [with(steady("a", 20.0), |row| {
        row.cell.working_set_bytes = Some(pocketbench_protocol::Bytes(534_000_000));
    })];
    let text = Report::new(&rows).show(Show::BRIEF).tables(within("1GB").size_unit, None);
    assert!(text.contains("set GB") && text.contains(" 0.534 ") && !text.contains("MiB"), "{text}");
}

#[test]
fn cpu_use_is_at_most_all_of_it() {
    let row = with(steady("a", 20.0), |row| {
        (row.speed.prefill_cpu_percent, row.speed.decode_cpu_percent) = (Some(101.2), Some(100.6));
    });
    let shown = |table: &str| {
        let report = Report::new(std::slice::from_ref(&row)).show(table.parse().unwrap());
        report.render(Format::Markdown).unwrap()
    };
    assert_has(&shown("summary"), "| 100/100 |");
    assert_has(&shown("cpu"), "| 100 | 4.00 | 100 | 4.00 |");
}

#[test]
fn all_layers_are_shown_as_all() {
    let on_gpu = |layers| {
        with(steady("a", 20.0), |row| {
            accelerate(row, false);
            row.cell.settings.gpu_layers = layers;
        })
    };
    let rows = run_of("r1", [on_gpu(None), on_gpu(Some(14)), steady("a", 9.0)]);
    let text = Report::new(&rows).show(Show::BRIEF).render(Format::Markdown).unwrap();
    for cells in ["| vulkan | all |", "| vulkan | 14 |", "| cpu | - |"] {
        assert_has(&text, cells);
    }
}

#[test]
fn the_table_of_engines_has_their_memory() {
    let rows = run_of("r1", [sized(steady("a", 20.0), Some(321), 900), steady("b", 10.0)]);
    let text =
        Report::new(&rows).show("engines".parse().unwrap()).render(Format::Markdown).unwrap();
    assert_has(&text, "| verdict | working set MiB |");
    assert_has(&text, "| fastest | 321 |");
}

proptest! {
    #![proptest_config(pocketbench_testkit::seeded())]

    #[test]
    fn any_table_fits_and_loses_no_letter(
        rows in prop::collection::vec(prop::collection::vec("[a-c 電]{0,50}", 0..9), 1..4),
        width in 20..120_u16,
    ) {
        let text = plain_table(&["x y", "z"], &rows, Some(width));
        prop_assert!(widest(&text) <= width.into(), "{}", text);
        for letter in ['a', '電'] {
            let given = rows.iter().flatten().map(|cell| cell.matches(letter).count()).sum::<usize>();
            prop_assert!(text.matches(letter).count() >= given, "{}", text);
        }
    }
}
