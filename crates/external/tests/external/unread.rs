//! Output that is named, and not read.

use pocketbench_external::import;

use crate::outputs::*;
use crate::reading::{found, refused};

const SQL: &str =
    "INSERT INTO test (n_prompt, n_gen, avg_ts, stddev_ts) VALUES ('0', '8', '2.5', '0');";
const RESULTS: [(&str, &str); 8] = [
    (SQL, "llama-bench's SQL, which is not read: run it with `-o json`"),
    ("| PP | TG |  B | N_KV | S_PP t/s | S_TG t/s |", "llama-batched-bench"),
    (r#"{"pp": 8, "tg": 4, "pl": 2, "speed_tg": 3.5}"#, "llama-batched-bench"),
    ("| PP | TG | N_KV | S_PP t/s | S_TG t/s |", "llama-sweep-bench"),
    (r#"{"pp": 8, "tg": 4, "n_kv": 0, "speed_tg": 3.5}"#, "llama-sweep-bench"),
    (
        "| Model | Test | t/s | t/s new |\n|-|-|-|-|\n| m | tg8 | 1 ± 0 | 2 ± 0 |",
        "a table with other",
    ),
    ("model\tsize\ttest\tt/s\nm\t1 GiB\ttg8\t2.5", "a table that has lost"),
    ("| slab | qairt | npu | ok | 9.0 | 80.0 | 8.0 | 4 |", "an early geniex-bench"),
];
const LOGS: [(&str, &str); 2] = [
    ("[ok  ] a  plugin=qairt ttft=9.0ms prefill=80.0tps decode=8.0tps", "geniex-bench's log"),
    ("perf: eval time = 500.00 ms / 4 runs (8.00 tokens per second)", "the log of a llama.cpp"),
];

#[test]
fn alone_it_is_refused_by_name() {
    for (text, name) in RESULTS.into_iter().chain(LOGS) {
        refused(&format!("loading\n{text}\n"), &format!("line 2: this is {name}"));
    }
}

#[test]
fn beside_results_it_gets_a_warning_unless_it_is_a_log() {
    for (text, name) in RESULTS {
        let imported = import(&format!("{text}\n{LLAMA_TABLE}")).unwrap();
        assert_eq!(imported.tests, found(LLAMA_TABLE));
        assert!(matches!(&imported.warnings[..], [one] if one.contains(name)), "{imported:?}");
    }
    for (text, _) in LOGS {
        assert_eq!(import(&format!("{text}\n{LLAMA_TABLE}")).unwrap().warnings, [""; 0]);
    }
}

#[test]
fn rows_without_their_header_are_refused_wherever_they_are() {
    let missing = |text: &str, line: usize| {
        let message = import(text).unwrap_err().to_string();
        let named = message.starts_with(&format!("line {line}: this is a row"));
        assert!(named && message.contains("header line is missing"), "{message}");
    };
    let row = LLAMA_TABLE.lines().nth(6).unwrap();
    missing(&format!("log\n{row}"), 2);
    missing(&format!("{}|\n{row}", "|--".repeat(8)), 2);
    missing(&format!("{row}\n{LLAMA_TABLE}"), 1);
    missing(&format!("{LLAMA_TABLE}{row}"), 13);
    for table in [GENIEX_TABLE, LLAMAFILE_TABLE, &mnn_table("CPU", "9.50")] {
        missing(table.lines().last().unwrap(), 1);
    }
    let values = r#""2030-01-02T03:04:05Z","900","0","2.5","0.0""#;
    missing(&format!("log\n{}{values}", "\"1\",".repeat(20)), 2);
}

#[test]
fn a_rule_between_two_rows_hides_neither() {
    let ruled = LLAMA_TABLE.replace("warning: something", &("|--".repeat(8) + "|"));
    assert_eq!(found(&ruled), found(LLAMA_TABLE));
}
