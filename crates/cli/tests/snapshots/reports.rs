//! Each table and each format, of stored results.

use std::fs;

use serde_json::Value;

use crate::folder::{Folder, without};
use crate::pin;

const FIXTURES: &str = "checkout/crates/report/tests/schema-1.jsonl \
    checkout/crates/report/tests/schema-1-details.jsonl \
    checkout/crates/report/tests/schema-1-workloads.jsonl";
const ENGINES: &str = "checkout/results/host-smollm2-1.7b.jsonl";
const ACCELERATOR: &str = "checkout/results/gpu-vulkan-h200.jsonl";
const TABLES: &str = "summary cases prefill latency position slowdown speculation media models engines \
    sizes accelerators cpu energy bandwidth devices recommendation brief all report";

#[test]
fn each_table() {
    let folder = Folder::new();
    let measured = format!("{ENGINES} {ACCELERATOR}");
    for (name, files) in [("tables-of-fixtures", FIXTURES), ("tables-of-results", &measured)] {
        let show =
            |table| folder.show(&format!("report {files} --show {table}")).replace(files, "FILES");
        pin(name, &TABLES.split_whitespace().map(show).collect::<String>());
    }
}

#[test]
fn each_format() {
    let folder = Folder::new();
    let report =
        |files: &str, options: &str| folder.run(&format!("report {files} {options}")).stdout;
    let all = format!("{FIXTURES} {ENGINES} {ACCELERATOR}");
    pin("markdown", &report(&all, "--format md"));
    pin("csv", &report(&all, "--format csv"));
    pin("html", &report(ENGINES, "--format html"));

    let summaries: Vec<Value> = serde_json::from_str(&report(FIXTURES, "--format json")).unwrap();
    pin("json", &without(&[], &summaries.iter().map(Value::to_string).collect::<String>()));
    let limits = "--max-rss 1.5GB --min-decode 5 --min-prefill 20 --max-ttft 9000 --commercial";
    let arguments = format!("report {ENGINES} {limits}");
    pin("advice", &folder.run_with(&[("COLUMNS", "100")], &arguments).stdout);
    pin("advice-json", &report(ENGINES, &format!("{limits} --format json")));
}

#[test]
fn a_comparison() {
    let folder = Folder::new();
    let slower = folder.read(ENGINES).replace(r#""decode_tps":1"#, r#""decode_tps":"#);
    fs::write(folder.path("slower.jsonl"), slower).unwrap();
    let compare = |format| {
        folder.show(&format!("compare {ENGINES} slower.jsonl --fail-over 5 --format {format}"))
    };
    pin("comparison", &["table", "md", "json"].map(compare).concat());
}

#[test]
fn an_import() {
    let folder = Folder::new();
    let table = "\
| model | size | params | backend | threads | test | t/s |
| --- | --: | --: | --- | --: | --: | --: |
| llama 1B Q4_0 | 727.75 MiB | 1.24 B | CPU | 4 | pp512 | 120.50 ± 1.00 |
| llama 1B Q4_0 | 727.75 MiB | 1.24 B | CPU | 4 | tg128 | 30.25 ± 0.50 |
| llama 1B Q4_0 | 727.75 MiB | 1.24 B | CPU | 4 | tg128 @ d4096 | 20.75 ± 0.50 |
";
    fs::write(folder.path("bench.md"), table).unwrap();
    assert_eq!(folder.run("import bench.md --device-name Pixel --out out.jsonl").code, 0);
    pin(
        "import",
        &(without(&["run"], &folder.read("out.jsonl"))
            + &folder.show("report out.jsonl --recommend")),
    );
}
