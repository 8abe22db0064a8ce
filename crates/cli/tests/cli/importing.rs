//! `pocketbench import`. The formats themselves are tested in the `external` crate.

use serde_json::{Value, json};

use crate::fixture::{Fixture, assert_refused, stdout};

const TABLE: &str = "\
| model | size | params | backend | threads | test | t/s |
| ----- | ---: | -----: | ------- | ------: | ---: | --: |
| llama 1B Q4_0 | 1.50 GiB | 1.24 B | CPU | 4 | pp64 | 300.25 ± 1.00 |
| llama 1B Q4_0 | 1.50 GiB | 1.24 B | CPU | 4 | tg8 | 30.75 ± 0.10 |
";

fn imported(fixture: &Fixture, arguments: &str) -> Vec<Value> {
    let text = stdout(&fixture.run(&format!("import {arguments}")).success());
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_table_becomes_one_summary_with_nulls_for_what_it_lacks() {
    let fixture = Fixture::new();
    fixture.write("a.md", TABLE);
    let [row] = &imported(&fixture, "a.md")[..] else { panic!() };
    assert_eq!([&row["type"], &row["engine"], &row["status"]], ["summary", "llama-bench", "ok"]);
    assert_eq!([&row["prefill_tps"], &row["decode_tps"]], [300.25, 30.75]);
    assert_eq!(
        [&row["outside"]["imported"], &row["outside"]["options"]],
        [&json!(true), &json!({ "depth": "0" })]
    );
    for lacking in [
        "/ttft_ms",
        "/context",
        "/peak_rss_bytes",
        "/noise/decode_tps",
        "/device/os",
        "/weights/sha256",
    ] {
        assert_eq!(row.pointer(lacking), Some(&Value::Null), "{lacking}");
    }

    let windows = format!("\u{feff}loading\n{TABLE}").replace('\n', "\r\n");
    fixture.write("b.txt", windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(&imported(&fixture, "b.txt")[0], row);
}

#[test]
fn two_files_are_of_one_device_only_if_the_user_says_so() {
    let fixture = Fixture::new();
    fixture.write("a.md", TABLE);
    fixture.write("b.md", TABLE.replace("30.75", "31.75"));
    let device = |arguments| imported(&fixture, arguments)[0]["device"].clone();
    assert_eq!(device("a.md")["name"], "unknown device");
    assert_ne!(device("a.md")["id"], device("b.md")["id"]);
    assert_eq!(device("a.md --device-name Pixel"), device("b.md --device-name Pixel"));
}

#[test]
fn a_name_that_the_file_overrules_gets_a_warning() {
    let fixture = Fixture::new();
    fixture.write("a.md", TABLE);
    let done = fixture.run("import a.md --model-name mine").success();
    let warnings = String::from_utf8_lossy(&done.get_output().stderr);
    assert!(warnings.contains("--model-name is not used") && !warnings.contains("--backend"));
}

#[test]
fn a_results_file_that_is_named_like_a_table_gets_a_warning() {
    let fixture = Fixture::new();
    fixture.write("a.md", TABLE);
    for (out, warned) in [("b.CSV", true), ("b.jsonl", false)] {
        let done = fixture.run(&format!("import a.md --out {out}")).success();
        let warnings = String::from_utf8_lossy(&done.get_output().stderr);
        assert_eq!(warnings.contains("will hold JSON lines"), warned, "{warnings}");
    }
}

#[test]
fn out_appends_and_every_format_of_report_reads_it() {
    let fixture = Fixture::new();
    fixture.write("a.md", TABLE);
    fixture.write("b.md", TABLE.replace("30.75", "41.00"));
    fixture.run("import a.md --out out.jsonl").success().stdout("");
    fixture.write("out.jsonl", fixture.read("out.jsonl").trim_end());
    fixture.run("import b.md --out out.jsonl").success();
    assert_eq!(fixture.records("summary").len(), 2);
    for format in ["table", "md", "csv", "json", "html"] {
        let report = stdout(&fixture.run(&format!("report out.jsonl --format {format}")).success());
        assert!(report.contains("41") && report.contains("llama-bench"), "{report}");
    }
    assert_refused(fixture.run("import a.md --out a.md"), &["a.md", "not pocketbench results"]);
    assert_refused(fixture.run("import out.jsonl"), &["pocketbench report"]);
}

#[test]
fn bad_input_is_refused_and_nothing_is_written() {
    let fixture = Fixture::new();
    fixture.write("a.md", TABLE.replace("4 | tg8", "tg8"));
    fixture.write("large.txt", vec![b' '; (16 << 20) + 1]);
    fixture.write("empty.txt", "");
    assert_refused(
        fixture.run("import a.md --out out.jsonl"),
        &["a.md: line 4", "6 values under 7"],
    );
    assert!(!fixture.path("out.jsonl").exists());
    assert_refused(fixture.run("import large.txt"), &["large.txt", "16 MiB"]);
    assert_refused(fixture.run("import empty.txt"), &["no results found"]);
    assert_refused(fixture.run("import absent.json"), &["absent.json"]);
    assert_refused(fixture.run("import runners"), &["folder"]);
}

#[test]
fn two_builds_in_one_file_are_two_rows_that_name_them() {
    let fixture = Fixture::new();
    let faster = TABLE.replace("30.75", "35.50");
    fixture.write("a.md", format!("{TABLE}\nbuild: abc1234 (70)\n{faster}\nbuild: def5678 (71)\n"));
    fixture.run("import a.md --out out.jsonl").success();
    let report = stdout(&fixture.run("report out.jsonl --format csv").success());
    for (version, rate) in [("b70 (abc1234)", "30.75"), ("b71 (def5678)", "35.5")] {
        assert!(report.lines().any(|row| row.contains(version) && row.contains(rate)), "{report}");
    }
}

#[test]
fn litert_lms_own_figures_do_not_pass_for_its_runners() {
    let fixture = Fixture::new();
    fixture.write("log", include_str!("imports/litert_lm.txt"));
    fixture.run("import log --out out.jsonl").success();
    assert_eq!(fixture.records("summary")[0]["engine"], "litertlm-bench");
    let report = stdout(&fixture.run("report out.jsonl").success());
    assert!(
        report.contains("engine-reported: litertlm-bench: it times the first turn"),
        "{report}"
    );
}

/// The files are model-written, in the layouts that each tool has had.
#[test]
fn each_layout_has_the_rates_that_it_prints() {
    let fixture = Fixture::new();
    for (output, backend, expected) in [
        (include_str!("imports/llama-bench-2023.csv"), "cuda", json!([[900.25, 60.5]])),
        (include_str!("imports/llama-bench-2023.md"), "cuda", json!([[880.4, 59.1]])),
        (
            include_str!("imports/llama-bench-depths.md"),
            "cpu",
            json!([[210.3, 31.2], [170.8, 27.6]]),
        ),
        (include_str!("imports/llm_bench.md"), "opencl", json!([[410.5, 42.25], [405.75, 38.5]])),
        (include_str!("imports/llama_main.txt"), "unknown", json!([[250.0, 62.5]])),
        (include_str!("imports/litert_lm.txt"), "gpu", json!([[800.0, 25.6]])),
    ] {
        fixture.write("output", output);
        let rows = imported(&fixture, "output");
        let rates = rows.iter().map(|row| json!([row["prefill_tps"], row["decode_tps"]]));
        assert_eq!(Value::from_iter(rates), expected, "{output}");
        assert!(rows.iter().all(|row| row["backend"] == backend), "{output}");
    }
    fixture.write(
        "output",
        include_str!("imports/llama-bench-2023.csv").replacen(r#""abc1234","#, "", 1),
    );
    assert_refused(fixture.run("import output"), &["line 2", "16 values under 17"]);
}
