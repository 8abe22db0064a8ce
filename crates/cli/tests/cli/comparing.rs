//! `compare`, on a real run's summary with chosen speeds.

use serde_json::{Value, json};

use crate::fixture::{Fixture, QUICK, assert_refused, stderr, stdout};

/// Holds `old.jsonl`, and returns its summary.
fn measured() -> (Fixture, Value) {
    let fixture = Fixture::new();
    fixture.run(&format!("run --model tiny.gguf --rounds 3 {QUICK}")).success();
    let summary = fixture.summary_of("llamacpp");
    fixture.write("old.jsonl", format!("{}\n", at_speed(&summary, "old", 100.0)));
    (fixture, summary)
}

fn at_speed(summary: &Value, run: &str, speed: f64) -> Value {
    let mut summary = summary.clone();
    summary["run"] = json!(run);
    summary["decode_tps"] = json!(speed);
    let rounds = summary["by_round"].as_array_mut().unwrap();
    for (round, factor) in rounds.iter_mut().zip([0.99, 1.0, 1.01]) {
        round["cases"][0]["decode_tps"] = json!(speed * factor);
        // What was really measured may be too noisy to pass.
        for figure in ["prefill_tps", "ttft_ms"] {
            round["cases"][0][figure] = json!(100.0 * factor);
        }
        (round["load_ms"], round["peak_rss_bytes"]) = (json!(10.0), json!(1 << 20));
    }
    summary
}

#[test]
fn a_slowdown_fails_only_a_gate_whose_limit_it_passes() {
    let (fixture, summary) = measured();
    std::fs::create_dir(fixture.path("new")).unwrap();
    fixture.write("new/a.jsonl", format!("{}\n", at_speed(&summary, "new", 80.0)));
    let report = stdout(&fixture.run("compare old.jsonl new --format md").success());
    assert!(report.contains("| decode tok/s | 100 | 80.0 | -20.0% (-21."), "{report}");
    fixture.run("compare old.jsonl new --fail-over 30%").success();
    fixture.run("compare new old.jsonl --fail-over 5").success();

    let failed = fixture.run("compare old.jsonl new --fail-over 5 --format json").code(1);
    assert!(stderr(&failed).contains("on llamacpp: decode regressed"), "{}", stderr(&failed));
    let comparison: Value = serde_json::from_str(&stdout(&failed)).unwrap();
    assert_eq!(comparison["cells"][0]["changes"][0]["finding"], "regressed");
    assert_eq!(comparison["verdict"], "regressed");
}

#[test]
#[cfg(target_os = "linux")]
fn a_run_that_was_killed_at_any_line_fails_until_a_later_one_has_finished() {
    let fixture = Fixture::new();
    crate::scripted::add(&fixture, "");
    fixture
        .run(&format!("run --engine toy --model tiny.gguf --no-check --rounds 3 {QUICK}"))
        .success();
    let (whole, id) = (fixture.read("out.jsonl"), fixture.records("run")[0]["run"].clone());
    let on_day = |day| whole.replace(id.as_str().unwrap(), &format!("2020-01-0{day}-000000-a"));
    std::fs::create_dir(fixture.path("new")).unwrap();
    fixture.write("old.jsonl", on_day(1));
    fixture.write("new/yesterday.jsonl", on_day(2));
    let last_sample = whole
        .lines()
        .collect::<Vec<_>>()
        .iter()
        .rposition(|line| line.contains(r#""type":"sample""#));
    for lines in 1..=last_sample.unwrap() {
        let killed: String = on_day(3).split_inclusive('\n').take(lines).collect();
        fixture.write("new/today.jsonl", killed);
        for new in ["new", "new/today.jsonl"] {
            let failed =
                fixture.run(&format!("compare old.jsonl {new} --fail-over 5 --format json"));
            let comparison: Value = serde_json::from_str(&stdout(&failed.code(1))).unwrap();
            assert_eq!(comparison["verdict"], "incomplete", "{lines} lines in {new}");
        }
        fixture.write("new/a-retry.jsonl", on_day(4));
        fixture.run("compare old.jsonl new --fail-over 5").success();
        std::fs::remove_file(fixture.path("new/a-retry.jsonl")).unwrap();
    }
}

#[test]
fn unlike_results_and_bad_limits_are_refused_with_the_way_out() {
    let (fixture, summary) = measured();
    let mut other = at_speed(&summary, "new", 100.0);
    other["device"]["name"] = json!("Other phone");
    other["workload"][0]["gen_tokens"] = json!(9);
    fixture.write("new.jsonl", format!("{other}\n"));
    let compare = |flags: &str| fixture.run(&format!("compare old.jsonl new.jsonl {flags}"));
    assert_refused(compare(""), &["Other phone", "--allow-other-device"]);
    assert_refused(compare("--allow-other-device"), &["9 out", "--allow-other-workload"]);
    let allowed = stdout(&compare("--allow-other-device --allow-other-workload").success());
    assert!(allowed.contains("other device, other workload"), "{allowed}");
    for limit in ["-5", "nan", "much"] {
        assert_refused(compare(&format!("--fail-over {limit}")), &["percentage"]);
    }
    assert_refused(fixture.run("compare old.jsonl absent.jsonl"), &["absent.jsonl"]);
}

#[test]
fn filters_a_suites_limits_and_a_new_name_are_taken() {
    let (fixture, mut summary) = measured();
    summary["model"] = json!("tuned");
    fixture.write("new.jsonl", format!("{}\n", at_speed(&summary, "new", 80.0)));
    fixture.write("app.toml", "min-decode = 90\n");
    let compare =
        "compare old.jsonl new.jsonl --rename tiny=tuned --engine llamacpp --suite app.toml";
    let failed = stderr(&fixture.run(compare).code(1));
    assert!(failed.contains("tuned:f16 on llamacpp no longer meets the limits"), "{failed}");
    fixture.run(&format!("{compare} --min-decode 70")).success();
    assert_refused(
        fixture.run("compare old.jsonl new.jsonl --engine ort"),
        &["choose from llamacpp"],
    );
}
