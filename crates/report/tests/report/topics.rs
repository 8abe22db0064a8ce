//! `schema-1-workloads.jsonl` stands for users' files of sweeps, long cases, speculation and media.
//! Never edit it to pass a test.

use pocketbench_protocol::*;
use pocketbench_report::Format;
use pocketbench_results::*;
use pocketbench_testkit::records::*;
use pocketbench_testkit::workloads::*;

use crate::printing::{render, update_document};

const FIXTURE: &str = include_str!("../schema-1-workloads.jsonl");

fn markdown(rows: &[Summary]) -> String {
    render(rows, Format::Markdown).unwrap()
}

fn shown(table: &str, rows: &[Summary]) -> String {
    let block = format!("<!-- pocketbench:table show={table} -->\n<!-- /pocketbench:table -->\n");
    update_document(&block, rows).unwrap()
}

fn usual() -> Summary {
    let samples: Vec<Sample> = samples();
    summarize(&cell(), &rounds(), &samples, None)
}

fn sweep() -> Summary {
    let mut cell = cell();
    cell.workload.iter_mut().for_each(|case| case.gen_tokens = 1);
    let mut samples: Vec<Sample> = samples();
    samples.iter_mut().for_each(|sample| sample.trace.token_ns.truncate(1));
    summarize(&cell, &rounds(), &samples, None)
}

/// A plain row at 100 tok/s, and its twin with these gaps in ms.
fn pair(gaps: &[f64], past_end: u32) -> [Summary; 2] {
    let plain = gaps.iter().map(|_| traced(paced(&[(19, 10.0)])));
    let fast = gaps.iter().map(|&gap| {
        let mut sample = drafted(paced(&[(19, gap)]), 20, 12, past_end);
        sample.memory.peak_rss_bytes = Some(Bytes(150 << 20));
        sample
    });
    [row_of(cell(), plain.collect()), row_of(speculating(), fast.collect())]
}

fn speculation(row: &mut Summary) -> &mut Speculation {
    row.cell.speculation.as_mut().unwrap()
}

#[test]
fn a_sweep_has_its_lengths_as_columns_and_no_note_about_decode() {
    let text = markdown(&[sweep()]);
    assert_has(&text, "| engine | prefill tok/s | TTFT ms |");
    assert_has(&text, "| engine | 100 | 200 |\n| :-- | --: | --: |\n| llamacpp | 1000 ±");
    assert!(!text.contains("not measured") && !text.contains("by case"), "{text}");
    let mixed = markdown(&[usual(), sweep()]);
    assert_has(&mixed, " 1 out | - | 750 ±");
    assert_has(&mixed, "by tokens in (workload 2 x 100-200 in, 1 out):");
    assert!(!mixed.contains("not measured"), "{mixed}");
    assert_eq!(shown("prefill", &[usual(), sweep()]).matches("| llamacpp |").count(), 1);
}

#[test]
fn short_cases_have_these_tables_only_if_asked_for() {
    let rows = [usual()];
    let titles = [("prefill", "by tokens in"), ("latency", "| p50 |"), ("position", "by position")];
    for (table, title) in titles {
        assert!(!markdown(&rows).contains(title));
        assert_has(&shown(table, &rows), title);
        assert!(!shown(table, &rows).contains("load ms"));
    }
    assert_has(&shown("latency", &rows), "| llamacpp | 35.0 | 20.0 | 80.0 | - (1) | 12 |");
    for table in ["slowdown", "speculation", "media"] {
        assert_has(&shown(table, &rows), "No row has figures for this table.");
    }
}

#[test]
fn a_long_case_has_its_cause_in_plain_words() {
    let rounds = |control: f64| [0.99, 1.0, 1.01].map(|off| long(10.0, 20.0, control * off));
    let text = |samples: Vec<Sample>| markdown(&[row_of(cell(), samples)]);
    let host = text(rounds(20.0).into());
    assert_has(
        &host,
        "| 100 | 50.0 | 0.50 (0.50-0.50) | 0.50 (0.49-0.51) | 1.00 (0.98-1.03) | heat or load |",
    );
    assert_has(&host, "Slowdown of llamacpp: heat or other load slowed it.");
    assert_has(&host, "| llamacpp | 100 | 100 | 100 | 100 | 50.0 | 50.0 | 50.0 | 50.0 |");
    let readings = [(200, 40.0, 1.0), (3900, 80.0, 0.5)];
    let phone = text(rounds(20.0).map(|sample| heated(sample, &readings)).into());
    assert_has(
        &phone,
        ": heat slowed it; the CPU went from 40 °C to 80 °C, which agrees; the clock",
    );
    assert_has(&phone, "| lowest clock cap | 100% | - | - | - | - | - | - | 50% |");
    let once = text(vec![long(10.0, 20.0, 10.0)]);
    assert_has(&once, "| suggests context |");
    assert_has(&once, "one round suggests that the growing context slowed it.");
}

#[test]
fn a_speculating_rows_percentiles_point_to_a_warning() {
    let text = shown("latency", &pair(&[5.0], 0));
    assert_has(&text, "| MTP heads | 3 | 5.00 | 5.00 (2) | 5.00 (2) |");
    assert_has(&text, "- (2) speculation gives tokens in bursts");
}

#[test]
fn speculation_is_set_against_its_twin() {
    let mut rows = pair(&[4.9, 5.0, 5.1], 0);
    speculation(&mut rows[1]).fidelity = Some(Fidelity { tokens: 20, ..Default::default() });
    let text = markdown(&rows);
    assert_has(&text, "| llamacpp | none | - | 100 ±");
    assert_has(&text, "| llamacpp | MTP heads | 3 | 200 ±");
    assert_has(&text, "| llamacpp | 200 | 100 | 2.00 (1.90-2.10) | faster | 60.0% | 1.00 ±");
    assert_has(
        &text,
        "MTP heads; 36 of 60 drafted tokens accepted; peak RSS +50.0 MiB; all 20 tokens",
    );
    assert_has(&markdown(&pair(&[7.0, 8.0, 9.9], 0)), "rounds would settle the speed-up");
    rows[0].conditions = Some(ConditionsSummary { throttled: 1, ..Default::default() });
    assert_has(&shown("speculation", &rows), "the row without it was throttled");
}

#[test]
fn a_row_that_differs_in_anything_else_is_no_twin() {
    let edits: [fn(&mut Summary); 5] = [
        |row| row.cell.key.run = "r2".into(),
        |row| row.cell.threads = Some(1),
        |row| row.cell.settings.batch = Some(8),
        |row| row.cell.media = with_image().media,
        |row| row.status = Status::Failed,
    ];
    for edit in edits {
        let mut rows = pair(&[5.0; 2], 0);
        edit(&mut rows[0]);
        let text = shown("speculation", &rows);
        assert_has(&text, "| llamacpp | 200 | - (1) | - (1) | - | 60.0% |");
        assert_has(&text, "no ok row of the same cell without speculation");
    }
}

#[test]
fn whatever_flatters_acceptance_is_marked() {
    let mut rows = pair(&[5.0; 2], 4);
    let weights = ModelInfo { synthetic: true, ..cell().weights };
    let own = speculation(&mut rows[1]);
    own.drafter = Some(Drafter { model: "wee".into(), quant: "q4_0".into(), weights });
    own.fidelity = Some(Fidelity { tokens: 20, differing: 1, largest_gap: 0.02 });
    own.sized_prompts = true;
    let text = markdown(&rows);
    assert_has(&text, "| wee:q4_0 | 3 |");
    assert_has(&text, "| meaningless |");
    assert_has(&text, "| synthetic drafter, past end, repeated text |");
    assert_has(&text, "8 of 40 tokens, in 2 of 2 samples, came after end-of-sequence");
    assert_has(&text, "1 of 20 tokens checked differ from plain decoding, by up to 0.0200");
}

#[test]
fn media_tell_rows_apart_and_split_ttft() {
    let image = || row_of(with_image(), vec![staged(10, 40, 100)]);
    let plain = row_of(cell(), vec![traced(trace(100, 100, 10))]);
    let text = markdown(&[plain, image()]);
    assert_has(&text, "| llamacpp | none | 100 |");
    assert_has(&text, "| llamacpp | image 768x512 | 100 |");
    assert_has(&text, "| llamacpp | 64 | 10.0 | 40.0 | 51.0 | 101 | 2000 | 100 | 25/75/35/25 |");

    let mut other = image();
    let media = other.cell.media.as_mut().unwrap();
    media.sha256 = "2".repeat(64);
    media.projector = Some(ProjectorInfo { synthetic: true, ..Default::default() });
    let text = markdown(&[image(), other]);
    assert_has(&text, "| image 768x512 11111111 |");
    assert_has(&text, "| synthetic projector |");
}

#[test]
fn a_row_says_if_it_fell_short_of_its_precision_and_how_many_rounds_it_took() {
    let text = |precision| {
        let mut row = usual();
        (row.cell.precision, row.cell.planned_rounds) = (Some(precision), 2);
        markdown(&[row])
    };
    assert_has(&text(0.02), "- imprecise: llamacpp: ±2% was asked for, but decode is ±172.2%\n");
    assert_has(&text(0.02), "; rounds 3\n");
    assert!(!text(2.0).contains("imprecise"));
}

#[test]
fn no_field_of_these_workloads_is_lost() {
    for line in FIXTURE.lines() {
        let written = Record::from_line(line).unwrap().to_line().unwrap();
        assert!(holds(&written.parse().unwrap(), &line.parse().unwrap()), "{line}");
    }
}

#[test]
fn stored_summaries_alone_give_their_tables() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/schema-1-workloads.jsonl");
    let table = render(&read(&[path.into()]).unwrap().rows, crate::printing::TABLE).unwrap();
    assert_eq!(table, include_str!("../schema-1-workloads-table.txt"));
}
