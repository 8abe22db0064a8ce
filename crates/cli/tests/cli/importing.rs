//! `pocketbench import`. The formats themselves are tested in the `peers` crate.

use serde_json::{Value, json};

use crate::bench::{Bench, assert_refused, checkout, stdout};

const TABLE: &str = "\
| model | size | params | backend | threads | test | t/s |
| ----- | ---: | -----: | ------- | ------: | ---: | --: |
| llama 1B Q4_0 | 1.50 GiB | 1.24 B | CPU | 4 | pp64 | 300.25 ± 1.00 |
| llama 1B Q4_0 | 1.50 GiB | 1.24 B | CPU | 4 | tg8 | 30.75 ± 0.10 |
";

fn imported(bench: &Bench, arguments: &str) -> Vec<Value> {
    let text = stdout(&bench.run(&format!("import {arguments}")).success());
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_table_becomes_one_summary_with_nulls_for_what_it_lacks() {
    let bench = Bench::new();
    bench.write("a.md", TABLE);
    let [row] = &imported(&bench, "a.md")[..] else { panic!() };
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
    bench.write("b.txt", windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(&imported(&bench, "b.txt")[0], row);
}

#[test]
fn two_files_are_of_one_device_only_if_the_user_says_so() {
    let bench = Bench::new();
    bench.write("a.md", TABLE);
    bench.write("b.md", TABLE.replace("30.75", "31.75"));
    let device = |arguments| imported(&bench, arguments)[0]["device"].clone();
    assert_eq!(device("a.md")["name"], "unknown device");
    assert_ne!(device("a.md")["id"], device("b.md")["id"]);
    assert_eq!(device("a.md --device-name Pixel"), device("b.md --device-name Pixel"));
}

#[test]
fn a_name_that_the_file_overrules_gets_a_warning() {
    let bench = Bench::new();
    bench.write("a.md", TABLE);
    let done = bench.run("import a.md --model-name mine").success();
    let warnings = String::from_utf8_lossy(&done.get_output().stderr);
    assert!(warnings.contains("--model-name is not used") && !warnings.contains("--backend"));
}

#[test]
fn a_results_file_that_is_named_like_a_table_gets_a_warning() {
    let bench = Bench::new();
    bench.write("a.md", TABLE);
    for (out, warned) in [("b.CSV", true), ("b.jsonl", false)] {
        let done = bench.run(&format!("import a.md --out {out}")).success();
        let warnings = String::from_utf8_lossy(&done.get_output().stderr);
        assert_eq!(warnings.contains("will hold JSON lines"), warned, "{warnings}");
    }
}

#[test]
fn out_appends_and_every_format_of_report_reads_it() {
    let bench = Bench::new();
    bench.write("a.md", TABLE);
    bench.write("b.md", TABLE.replace("30.75", "41.00"));
    bench.run("import a.md --out out.jsonl").success().stdout("");
    bench.write("out.jsonl", bench.read("out.jsonl").trim_end());
    bench.run("import b.md --out out.jsonl").success();
    assert_eq!(bench.records("summary").len(), 2);
    for format in ["table", "md", "csv", "json", "html"] {
        let report = stdout(&bench.run(&format!("report out.jsonl --format {format}")).success());
        assert!(report.contains("41") && report.contains("llama-bench"), "{report}");
    }
    assert_refused(bench.run("import a.md --out a.md"), &["a.md", "not pocketbench results"]);
    assert_refused(bench.run("import out.jsonl"), &["pocketbench report"]);
}

#[test]
fn bad_input_is_refused_and_nothing_is_written() {
    let bench = Bench::new();
    bench.write("a.md", TABLE.replace("4 | tg8", "tg8"));
    bench.write("large.txt", vec![b' '; (16 << 20) + 1]);
    bench.write("empty.txt", "");
    assert_refused(bench.run("import a.md --out out.jsonl"), &["a.md: line 4", "6 values under 7"]);
    assert!(!bench.path("out.jsonl").exists());
    assert_refused(bench.run("import large.txt"), &["large.txt", "16 MiB"]);
    assert_refused(bench.run("import empty.txt"), &["no results found"]);
    assert_refused(bench.run("import absent.json"), &["absent.json"]);
    assert_refused(bench.run("import runners"), &["folder"]);
}

#[test]
fn real_output_has_the_rates_that_it_prints() {
    let captures = checkout().join("../shared/captures");
    if !captures.is_dir() {
        return eprintln!("skipped: there is no {}", captures.display());
    }
    let bench = Bench::new();
    for (name, backend, expected) in [
        ("llama_bench/b1275-2023.csv", "cuda", json!([[2413.341687, 132.052051]])),
        ("llama_bench/b1275-2023.json", "cuda", json!([[2410.974041, 130.965708]])),
        ("llama_bench/b1275-2023.md", "cuda", json!([[2368.8, 131.42]])),
        ("llama_bench/b9222.jsonl", "cpu", json!([[77.360652, 15.014158]])),
        ("llama_bench/b9222.md", "cpu", json!([[118.74, 19.97]])),
        ("llama_bench/readme-current.DOC-EDITED.jsonl", "cuda", json!([[7263.609157, 119.844681]])),
        (
            "llama_bench/readme-current-depth.DOC-EDITED.md",
            "cuda",
            json!([[7340.2, 120.6], [6425.91, 116.71]]),
        ),
        ("mnn/llm_bench-docs-example.md", "metal", json!([[5073.12, 345.85], [5061.44, 293.4]])),
    ] {
        std::fs::copy(captures.join(name), bench.path("capture")).unwrap();
        let rows = imported(&bench, "capture");
        let rates = rows.iter().map(|row| json!([row["prefill_tps"], row["decode_tps"]]));
        assert_eq!(Value::from_iter(rates), expected, "{name}");
        assert!(rows.iter().all(|row| row["backend"] == backend), "{name}");
    }
    let malformed = captures.join("llama_bench/readme-current.DOC-EDITED.csv");
    std::fs::copy(malformed, bench.path("capture")).unwrap();
    assert_refused(bench.run("import capture"), &["line 2", "41 values under 42"]);
}
