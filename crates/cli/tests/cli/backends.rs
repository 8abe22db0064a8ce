//! A row names an accelerator only on the engine's evidence, and an absent one is never a CPU number.

use std::path::Path;

use assert_cmd::assert::{Assert, OutputAssertExt};
use serde_json::{Value, json};

use crate::fixture::{ENGINES, Fixture, POCKETBENCH, QUICK, assert_refused, stderr, stdout};

const ACCELERATORS: &str = "vulkan,opencl,hexagon,cuda,metal,qnn,xnnpack";

/// pocketbench with only the CPU runners, whatever else has been built beside the real one.
fn with_cpu_runners_only(fixture: &Fixture, arguments: &str) -> Assert {
    let beside = |name: &str| Path::new(POCKETBENCH).with_file_name(name);
    for name in ENGINES.map(|engine| format!("pocketbench-{engine}")) {
        std::os::unix::fs::symlink(beside(&name), fixture.path("runners").join(name)).unwrap();
    }
    fixture.command("cp").args([POCKETBENCH, "."]).assert().success();
    fixture.command(fixture.path("pocketbench")).args(arguments.split_whitespace()).assert()
}

#[test]
fn every_absent_backend_is_an_unsupported_row_with_no_figure() {
    let fixture = Fixture::new();
    let run = format!("run --model tiny.gguf --engine all --backend {ACCELERATORS} {QUICK}");
    with_cpu_runners_only(&fixture, &run).success();
    let rows = fixture.records("summary");
    assert_eq!(rows.len(), 4 * 7);
    for row in rows {
        assert_eq!((&row["status"], &row["decode_tps"]), (&"unsupported".into(), &Value::Null));
        let (reason, backend) = (row["reason"].as_str().unwrap(), row["backend"].as_str().unwrap());
        assert!(reason.to_lowercase().contains(backend), "{backend}: {reason}");
    }
    assert!(fixture.records("round").is_empty());
}

#[test]
fn a_known_limit_is_explained_before_any_runner_is_started() {
    let fixture = Fixture::new();
    let run = format!("run --model smollm2-135m:q4_k_m --synthetic --backend hexagon {QUICK}");
    let said = stderr(&with_cpu_runners_only(&fixture, &run).success());
    let (limit, row) =
        (said.find("llamacpp hexagon on smollm2-135m:q4_k_m"), said.find("has no hexagon"));
    assert!(limit.is_some() && limit < row, "{said}");
}

/// The engine `toy`, which answers a load on any backend with these further fields. They may use
/// `$settings`, which are those of the job, and `$load`, which counts loads from 1.
fn toy(fixture: &Fixture, details: &str) {
    let body = r#"echo '{"type":"hello","protocol":1,"engine":{"name":"toy","version":"0","backends":["cpu","npu"],"formats":["gguf"]}}'
read -r job || exit
echo "$job" >>loads; load=$(wc -l <loads)
backend=${job#*'"backend":"'}; backend=${backend%%'"'*}
settings='{}'; case $job in *settings*) settings=${job#*'"settings":'}; settings=${settings%?} ;; esac
[ $backend = cpu ] && on=0 || on=100
echo '{"type":"loaded","load_ns":5,"placement":{"backend":"'$backend'"}DETAILS}'
while read -r job; do
    echo '{"type":"generated","output_ids":[1,2,3,4],"trace":{"prompt_tokens":16,"prefill_ns":1,"token_ns":[2,3,4,5]}}'
done"#;
    fixture.add_runner("toy", &body.replace("DETAILS", details));
}

fn evidence(on_device: &str) -> String {
    format!(
        r#","evidence":{{"device":"Acme NPU","weights":{{"on_device":{on_device},"total":100}},"graph_splits":3,"memory_bytes":7340032}}"#
    )
}

fn run(fixture: &Fixture, options: &str) -> Assert {
    fixture
        .run(&format!("run --model tiny.gguf --engine toy --no-check --rounds 2 {QUICK} {options}"))
}

fn reason(fixture: &Fixture, status: &str) -> String {
    let row = fixture.summary_of("toy");
    assert_eq!((&row["status"], &row["decode_tps"]), (&status.into(), &Value::Null));
    row["reason"].as_str().unwrap().into()
}

#[test]
fn a_partial_placement_shows_its_share_device_and_memory() {
    let fixture = Fixture::new();
    toy(&fixture, &evidence("40"));
    let table = stdout(&run(&fixture, "--backend npu").success());
    for words in [
        "40% offloaded",
        "ran on Acme NPU: 40% of the weights, 3 graph splits",
        "accel. MiB",
        "7.00",
    ] {
        assert!(table.contains(words), "no {words} in {table}");
    }
    assert_eq!(fixture.summary_of("toy")["evidence"]["device"], "Acme NPU");
    assert_eq!(stdout(&fixture.run("report out.jsonl").success()), table);
}

#[test]
fn a_fallback_to_the_cpu_is_a_failure_with_its_cause() {
    let fixture = Fixture::new();
    toy(&fixture, &evidence("0"));
    run(&fixture, "--backend npu").code(1);
    assert!(
        reason(&fixture, "failed")
            .contains("fell back to the CPU: none of the work is on Acme NPU")
    );

    // Here the weights are on the device, which computes none of it.
    toy(
        &fixture,
        &evidence("100").replace(r#""graph"#, r#""nodes":{"on_device":0,"total":9},"graph"#),
    );
    run(&fixture, "--backend npu").code(1);
    assert!(reason(&fixture, "failed").contains("fell back"));
}

#[test]
fn a_cpu_row_that_touches_an_accelerator_is_a_failure() {
    let fixture = Fixture::new();
    toy(&fixture, &evidence("1"));
    run(&fixture, "").code(1);
    assert!(reason(&fixture, "failed").contains("put work on Acme NPU"));
}

#[test]
fn rounds_that_ran_in_different_places_are_not_pooled() {
    let fixture = Fixture::new();
    toy(&fixture, &evidence("'$((load < 3 ? 100 : 50))'"));
    run(&fixture, "--backend npu").code(1);
    assert!(reason(&fixture, "failed").contains("was 100.0% on Acme NPU, and is now 50.0%"));
}

#[test]
fn a_runner_that_knows_nothing_of_evidence_or_settings_is_marked_and_claims_no_setting() {
    let fixture = Fixture::new();
    toy(&fixture, "");
    assert!(stdout(&run(&fixture, "--backend npu").success()).contains("unproved:"));
    run(&fixture, "--mmap off").success();
    assert!(reason(&fixture, "unsupported").contains("ignores the mmap setting"));
}

#[test]
fn settings_are_axes_and_the_cpu_has_no_layers_to_offload() {
    let fixture = Fixture::new();
    toy(&fixture, &format!(r#","settings":'$settings'{}"#, evidence("'$on'")));
    let options = "--backend cpu,npu --gpu-layers 1,all --kv-type auto,Q8_0 --flash-attention on";
    let table = stdout(&run(&fixture, options).success());
    assert!(
        table.contains("flash attention on") && table.contains("gpu layers  KV type"),
        "{table}"
    );

    let mut rows = fixture.records("summary");
    rows.sort_by_key(|row| row["cell"].as_u64());
    let outline =
        |row: &Value| json!([row["backend"], row["gpu_layers"], row["kv_type"], row["status"]]);
    let expected = json!([
        ["cpu", null, null, "ok"],
        ["cpu", null, "q8_0", "ok"],
        ["npu", 1, null, "ok"],
        ["npu", 1, "q8_0", "ok"],
        ["npu", null, null, "ok"],
        ["npu", null, "q8_0", "ok"],
    ]);
    assert_eq!(rows.iter().map(outline).collect::<Value>(), expected);
    let cache = |row: &Value| row["memory_need"]["kv_cache_bytes"].as_u64().unwrap();
    assert_eq!(cache(&rows[1]) * 64, cache(&rows[0]) * 34);
}

#[test]
fn a_setting_that_an_engine_lacks_is_a_row_and_a_bad_one_is_refused() {
    for (engine, option, name) in [
        ("candle", "--flash-attention on", "flash attention"),
        ("mistralrs", "--kv-type f16", "KV type"),
        ("ort", "--flash-attention off", "flash attention"),
        ("ort", "--batch 4 --mmap on", "mmap"),
    ] {
        let fixture = Fixture::new();
        fixture.run(&format!("run --model tiny.gguf --engine {engine} {option} {QUICK}")).success();
        let row = fixture.summary_of(engine);
        assert_eq!(row["status"], "unsupported");
        assert_eq!(row["reason"], format!("this engine has no {name} setting"));
    }
    let fixture = Fixture::new();
    assert_refused(fixture.run("run --gpu-layers 0"), &["add cpu to --backend"]);
    assert_refused(fixture.run("run --kv-type q5"), &["q8_0"]);
    assert_refused(fixture.run("run --mmap maybe"), &["on, off or auto"]);
}
