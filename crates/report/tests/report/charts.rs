//! Charts as SVG files.

use std::collections::HashSet;

use pocketbench_protocol::Bytes;
use pocketbench_report::{Chart, Report};
use pocketbench_results::{ConditionsSummary, Status, Summary, read};
use pocketbench_testkit::records::{assert_has, summary};
use proptest::prelude::*;
use roxmltree::Document;

pub const HOSTILE: &str = "</svg><i>\"'&amp;";
const ENGINES: [&str; 4] = ["llamacpp", "candle", "mistralrs", "ort"];
const BLUE: &str = "#0072B2";
const GREEN: &str = "#009E73";

pub fn workloads() -> Vec<Summary> {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/schema-1-workloads.jsonl");
    read(&[file.into()]).unwrap().rows
}

pub fn row(engine: &str, decode: f64) -> Summary {
    let mut row = summary();
    row.cell.engine = engine.parse().unwrap();
    row.speed.decode_tps = Some(decode);
    row.noise.decode_tps = Some(0.05);
    row
}

/// Four engines on five models, on each of three devices of one name.
pub fn matrix() -> Vec<Summary> {
    let cell = |index: u32| {
        let mut row = row(ENGINES[index as usize % 4], f64::from(7 + index * 37 % 90));
        row.cell.key.cell = index + 1;
        row.cell.model = format!("model-{}", index / 4 % 5);
        row.cell.device.id = format!("d{}", index / 20);
        row.peak_rss_bytes = Some(Bytes(u64::from(100 + index * 53 % 900) << 20));
        row
    };
    (0..60).map(cell).collect()
}

pub fn hostile() -> Vec<Summary> {
    let names = [HOSTILE, "a\u{202e}\u{1b}[2J\0\n\u{ffff}", &"W".repeat(5000), &"模型".repeat(99)];
    let named = names.iter().flat_map(|name| {
        ["ort", "llamacpp"].map(|engine| {
            let mut row = row(engine, 10.0);
            row.cell.model = name.to_string();
            row.cell.device.name = format!("../{}", names.concat());
            row
        })
    });
    named.collect()
}

fn chart(rows: &[Summary], kind: &str) -> Chart {
    let mut all = Report::new(rows).charts().unwrap().drawn.into_iter();
    all.find(|chart| chart.file_name.ends_with(&format!("-{kind}.svg"))).unwrap()
}

fn texts(chart: &Chart) -> Vec<String> {
    let svg = Document::parse(&chart.svg).unwrap();
    let texts = svg.descendants().filter(|node| node.has_tag_name("text"));
    texts.map(|node| node.text().unwrap().trim().to_owned()).collect()
}

/// The left end and the length of each.
fn bars(chart: &Chart, colour: &str) -> Vec<(f64, f64)> {
    let svg = Document::parse(&chart.svg).unwrap();
    let bars = svg
        .descendants()
        .filter(|node| node.has_tag_name("rect") && node.attribute("fill") == Some(colour));
    bars.map(|node| {
        ["x", "width"].map(|name| node.attribute(name).unwrap().parse().unwrap()).into()
    })
    .collect()
}

#[track_caller]
fn assert_in_order(chart: &Chart, expected: &[&str]) {
    let texts = texts(chart);
    let found = Vec::from_iter(texts.iter().filter(|text| expected.contains(&text.as_str())));
    assert_eq!(found, expected, "{texts:?}");
}

#[test]
fn a_device_gets_only_the_charts_for_which_it_has_data() {
    let all = Report::new(&workloads()).charts().unwrap().drawn;
    let kinds = |device: &str| -> Vec<_> {
        let own = all.iter().filter(|chart| chart.title.contains(&format!("fixture: {device}")));
        own.map(|chart| chart.file_name.splitn(5, '-').last().unwrap().replace(".svg", ""))
            .collect()
    };
    assert_eq!(kinds("sweep"), ["prefill", "ttft", "prefill-by-length", "cpu"]);
    assert_eq!(kinds("long"), ["decode", "prefill", "ttft", "per-token", "cpu", "memory"]);
    assert_eq!(kinds("media"), ["decode", "prefill", "ttft", "ttft-by-phase", "cpu"]);
    assert_in_order(
        &chart(&workloads(), "per-token"),
        &["decode tok/s", "hottest CPU °C", "lowest clock cap %"],
    );
}

#[test]
fn bars_start_at_zero_in_their_engines_colours_with_the_best_first() {
    let mut rows = [row("llamacpp", 20.0), row("ort", 80.0)];
    rows[1].speed.ttft_ms = Some(9000.0);
    let decode = chart(&rows, "decode");
    let (slow, fast) = (bars(&decode, BLUE)[0], bars(&decode, GREEN)[0]);
    assert_eq!(slow.0, fast.0);
    assert!((fast.1 / slow.1 - 4.0).abs() < 0.05, "{slow:?} {fast:?}");
    assert_in_order(&decode, &["80.0 ±5.0%", "ort", "20.0 ±5.0%", "llamacpp", "0", "tok/s"]);
    assert_in_order(&chart(&rows, "ttft"), &["llamacpp", "ort", "ms"]);
    assert_eq!(bars(&chart(&rows[1..], "prefill"), GREEN).len(), 1);
}

#[test]
fn a_whisker_spans_the_interval_on_its_bars_scale() {
    let mut rows = [row("ort", 50.0)];
    rows[0].noise.decode_tps = Some(1.25f64.ln());
    let decode = chart(&rows, "decode");
    let (zero, length) = bars(&decode, GREEN)[0];
    let svg = Document::parse(&decode.svg).unwrap();
    let points = svg.descendants().filter_map(|node| node.attribute("points")).next_back().unwrap();
    let values = points.split_whitespace().map(|point| {
        let x: f64 = point.split_once(',').unwrap().0.parse().unwrap();
        (100.0 * (x - zero) / length).round()
    });
    let ends = values.fold((f64::MAX, 0.0), |(low, high), x| (x.min(low), x.max(high)));
    assert_eq!(ends, (80.0, 125.0));
}

#[test]
fn a_stacked_bar_has_a_part_for_each_phase() {
    let split = chart(&workloads(), "ttft-by-phase");
    assert_in_order(
        &split,
        &["preprocess", "encoder", "decoder", "103", "† media", "11.0 + 42.0 + 50.0"],
    );
    let parts = bars(&split, BLUE);
    assert_eq!(parts.len(), 3);
    assert!(((parts[2].0 - parts[0].0) / parts[2].1 - 53.0 / 50.0).abs() < 0.03, "{parts:?}");
}

#[test]
fn a_failed_cell_gets_no_bar_even_if_it_holds_figures() {
    let mut rows = [row("llamacpp", 20.0), row("ort", 80.0)];
    rows[1].status = Status::WrongOutput;
    assert!(
        Report::new(&rows)
            .charts()
            .unwrap()
            .drawn
            .iter()
            .all(|chart| !texts(chart).contains(&"ort".into()))
    );
    assert_has(&chart(&rows, "decode").svg, "1 cell has no such figure");
    assert_eq!(Report::new(&rows[1..]).charts().unwrap().drawn, []);
}

#[test]
fn other_work_is_ranked_apart_under_a_heading() {
    let mut rows = [row("llamacpp", 20.0), row("ort", 80.0), row("candle", 30.0)];
    rows[1].cell.workload.truncate(1);
    let expected = ["2 x 100-200 in, 3 out", "candle", "llamacpp", "100 in, 3 out", "ort"];
    assert_in_order(&chart(&rows, "decode"), &expected);
}

#[test]
fn a_row_that_is_not_comparable_has_its_mark_in_every_chart() {
    type Change = fn(&mut Summary);
    let changes: [(&str, Change); 5] = [
        ("synthetic", |row| row.cell.weights.synthetic = true),
        ("emulated", |row| row.cell.device.emulated = true),
        ("file bbbbbbbb", |row| row.cell.weights.sha256 = Some("b".repeat(64))),
        ("throttled", |row| {
            let seen = ConditionsSummary { samples: 6, throttled: 2, ..Default::default() };
            row.conditions = Some(seen);
        }),
        ("speculating", |row| {
            let mut all = workloads().into_iter();
            row.cell.speculation = all.find_map(|row| row.cell.speculation);
        }),
    ];
    for (mark, change) in changes {
        let mut rows = [row("llamacpp", 20.0), row("ort", 80.0)];
        change(&mut rows[1]);
        let all = Report::new(&rows).charts().unwrap().drawn;
        assert_eq!(all.len(), 6);
        all.iter().for_each(|chart| assert_has(&chart.svg, &format!("† {mark}")));
    }
}

#[test]
fn file_names_are_safe_and_unique_and_outlive_other_devices() {
    let rows = [matrix(), hostile()].concat();
    let all = Report::new(&rows).charts().unwrap().drawn;
    let names: HashSet<_> = all.iter().map(|chart| &chart.file_name).collect();
    assert_eq!(names.len(), all.len());
    for name in &names {
        let stem = name.strip_suffix(".svg").unwrap();
        assert!(stem.len() < 80 && !stem.starts_with('-'), "{name}");
        assert!(stem.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-')), "{name}");
    }
    let alone = Report::new(&rows[20..40]).charts().unwrap().drawn;
    assert!(!alone.is_empty() && alone.iter().all(|chart| names.contains(&chart.file_name)));
}

#[test]
fn names_stay_text_in_a_chart_of_bounded_size() {
    let decode = chart(&hostile(), "decode");
    assert!(texts(&decode).contains(&HOSTILE.into()));
    assert!(texts(&decode).iter().all(|text| text.chars().count() < 100));
    assert!(!decode.svg.contains("<i>") && !decode.svg.contains('\u{202e}'));
}

fn any_figure() -> impl Strategy<Value = Option<f64>> {
    let odd = vec![0.0, -1.0, f64::NAN, f64::INFINITY, f64::MAX, 5e-324, 1e-9, 9.9e14];
    prop::option::of(prop_oneof![
        prop::sample::select(odd),
        (-12.0..18.0).prop_map(|power| 10f64.powf(power))
    ])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, ..pocketbench_testkit::seeded() })]

    #[test]
    fn any_stored_figures_give_well_formed_charts(
        figures in prop::collection::vec(any_figure(), 1..12),
        whole in prop::sample::select(vec![0, 1, 300, u32::MAX]),
    ) {
        let mut figures = figures.into_iter().cycle();
        let mut next = || figures.next().flatten();
        let mut rows = workloads();
        for row in &mut rows {
            (row.speed.decode_tps, row.noise.decode_tps) = (next(), next());
            (row.speed.ttft_ms, row.noise.ttft_ms) = (next(), next());
            row.peak_rss_bytes = next().map(|bytes| Bytes(bytes as u64));
            row.cases[0].case.prompt_tokens = whole;
            row.cases.iter_mut().for_each(|case| case.speed.prefill_tps = next());
            for window in row.per_token.iter_mut().flat_map(|case| &mut case.windows) {
                (window.decode_tps, window.cpu_temp_c, window.clock_cap) = (next(), next(), next());
                window.last_token = whole;
            }
            if let Some(split) = &mut row.ttft_split {
                (split.encoder_ms, split.decoder_ms) = (next(), next());
            }
        }
        let all = Report::new(&rows).charts().unwrap().drawn;
        prop_assert!(all.len() >= 4);
        for chart in &all {
            prop_assert!(texts(chart).iter().all(|text| !text.contains("NaN") && !text.contains("inf")));
        }
    }
}

#[test]
fn cpu_use_has_a_bar_for_each_phase_of_each_route_and_none_over_the_whole() {
    let mut rows = [row("llamacpp", 20.0), row("ort", 80.0)];
    (rows[0].speed.prefill_cpu_percent, rows[0].speed.decode_cpu_percent) =
        (Some(103.0), Some(50.0));
    rows[1].speed.decode_cpu_percent = None;
    let cpu = chart(&rows, "cpu");
    let (both, one) = (bars(&cpu, BLUE), bars(&cpu, GREEN));
    assert!((both[0].1 / both[1].1 - 2.0).abs() < 0.02 && one.len() == 1, "{both:?} {one:?}");
    assert_in_order(&cpu, &["llamacpp", "prefill", "decode", "ort", "prefill"]);
}

#[test]
fn only_a_name_that_one_of_these_devices_charts_could_have_is_left_over() {
    let charts = Report::new(&[row("ort", 10.0)]).charts().unwrap();
    let stem = charts.drawn[0].file_name.strip_suffix("-decode.svg").unwrap();
    let ends = [
        "-memory.svg",
        "-per-token-2.svg",
        "-decode.svg",
        "-memory-notes.svg",
        "-memory.png",
        "0-memory.svg",
    ];
    let left = ends.map(|end| charts.is_left_over(&format!("{stem}{end}")));
    assert_eq!(left, [true, true, false, false, false, false]);
}
