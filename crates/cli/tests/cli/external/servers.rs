use std::process::Command;

use assert_cmd::assert::OutputAssertExt;
use serde_json::{Value, json};

use crate::fixture::{Fixture, POCKETBENCH, assert_refused, checkout, stderr, stdout};

const RUN: &str =
    "\"$PB\" run --url \"$URL\" --rounds 2 --prompt-tokens 64,100 --gen-tokens 10 --out out.jsonl";
const KEY: &str = "sk-not-a-real-key-at-all";

/// `launcher`, to run a shell script beside a server in this mode.
fn serving(mut launcher: Command, mode: &str, script: &str) -> Command {
    launcher.arg("python3").arg(checkout().join("crates/cli/tests/cli/external/server.py"));
    launcher.args([mode, "sh", "-ec", script]).env("PB", POCKETBENCH);
    launcher.env("POCKETBENCH_API_KEY", KEY).env("OPENAI_API_KEY", "sk-for-another-server");
    launcher
}

fn served(fixture: &Fixture, mode: &str, script: &str) -> Command {
    serving(fixture.command("env"), mode, script)
}

fn requests(fixture: &Fixture) -> Vec<Value> {
    fixture.read("requests.jsonl").lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn a_server_is_counted_by_its_usage_at_the_lengths_asked_for() {
    let fixture = Fixture::new();
    let table = stdout(&served(&fixture, "plain", RUN).assert().success());
    assert!(table.contains("client-timed") && !table.contains("other lengths"), "{table}");

    let row = fixture.summary_of("openai");
    assert_eq!(
        [&row["status"], &row["model"], &row["rounds"]],
        [&json!("ok"), &json!("ours-q4_0"), &json!(2)]
    );
    assert!(
        ["decode_tps", "prefill_tps", "ttft_ms"]
            .iter()
            .all(|field| row[field].as_f64() > Some(0.0))
    );
    for unknown in ["threads", "context", "quant", "load_ms", "peak_rss_bytes"] {
        assert_eq!(row.get(unknown), Some(&Value::Null), "{unknown}");
    }
    let counts = fixture.records("sample").into_iter().map(|sample| {
        ["prompt_tokens", "gen_tokens"].map(|count| sample["reported"][count].as_u64().unwrap())
    });
    assert_eq!(counts.collect::<Vec<_>>(), [[64, 10], [100, 10], [64, 10], [100, 10]]);

    let requests = requests(&fixture);
    assert!(requests.iter().all(|request| request["key"] == format!("Bearer {KEY}")));
    let mut openings: Vec<_> = requests
        .iter()
        .map(|request| &request["messages"][0]["content"].as_str().unwrap()[..32])
        .collect();
    openings.sort_unstable();
    openings.dedup();
    assert_eq!(openings.len(), requests.len());
    assert!(
        ["someone", KEY, "127.0.0.1"]
            .iter()
            .all(|secret| !fixture.read("out.jsonl").contains(secret))
    );
    assert_eq!(stdout(&fixture.run("report out.jsonl").success()), table);
}

#[test]
fn a_server_takes_turns_with_a_runner_on_the_users_prompts() {
    let fixture = Fixture::new();
    fixture.write("prompts.txt", "Why is that so?\n");
    let run = "\"$PB\" run --engine llamacpp,openai --url \"$URL\" --model tiny.gguf --served-model \
               theirs --prompts prompts.txt --threads 1 --rounds 2 --gen-tokens 4 --out out.jsonl";
    served(&fixture, "plain", run).assert().success();
    let rounds =
        fixture.records("sample").into_iter().map(|sample| sample["round"].as_u64().unwrap());
    assert_eq!(rounds.collect::<Vec<_>>(), [1, 1, 2, 2]);
    // The template's 20, four words against the cache, and the prompt's own four.
    assert_eq!(fixture.summary_of("openai")["workload"][0]["prompt_tokens"], 28);
    assert!(requests(&fixture).iter().all(|request| request["model"] == "theirs"));
}

#[test]
fn a_server_that_takes_only_standard_fields_and_stops_early_is_marked() {
    let fixture = Fixture::new();
    let table = stdout(&served(&fixture, "strict", RUN).assert().success());
    assert!(table.contains("other lengths") && table.contains("6 out, not 10"), "{table}");
}

#[test]
fn each_fault_of_a_server_is_a_failed_row_with_its_cause() {
    for (mode, cause) in [
        ("refusing", "check POCKETBENCH_API_KEY; it said: Bearer <key> is not valid for"),
        ("cut", "was cut"),
        ("stalling", "stalled"),
        ("erring", "out of memory"),
        ("uncounted", "no `usage`"),
        ("whole", "doesn't stream"),
    ] {
        let fixture = Fixture::new();
        let ended = served(&fixture, mode, &format!("{RUN} --timeout 3")).assert().code(1);
        let row = fixture.summary_of("openai");
        assert_eq!((&row["status"], &row["decode_tps"]), (&json!("failed"), &Value::Null));
        assert!(row["reason"].as_str().unwrap().contains(cause), "{mode}: {}", row["reason"]);
        assert!(mode != "refusing" || row["reason"].as_str().unwrap().ends_with("<prompt>"));
        assert!(
            ![stdout(&ended), stderr(&ended), fixture.read("out.jsonl")].concat().contains(KEY)
        );
    }
}

#[test]
fn no_key_but_our_own_is_sent_and_a_refusal_says_so() {
    for mode in ["refusing", "locked"] {
        let fixture = Fixture::new();
        let ended = served(&fixture, mode, RUN).env_remove("POCKETBENCH_API_KEY").assert().code(1);
        assert!(
            stderr(&ended).contains("put its key in POCKETBENCH_API_KEY"),
            "{}",
            stderr(&ended)
        );
        assert_eq!(requests(&fixture)[0]["key"], Value::Null);
    }
}

#[test]
fn part_of_a_key_that_a_server_repeats_is_not_stored() {
    let fixture = Fixture::new();
    served(&fixture, "locked", RUN).assert().code(1);
    let reason = fixture.summary_of("openai")["reason"].to_string();
    assert!(reason.contains("403") && reason.ends_with("no entry for Bearer <key>\""), "{reason}");
}

/// Runs one round, and gives the tokens that each case's rate is of, with those that the server read.
fn counted_and_read(mode: &str, workload: &str) -> Vec<(u64, u64)> {
    let fixture = Fixture::new();
    let system = r#"{"messages":[{"role":"system","content":"Be brief."},{"role":"user","content":"Why?"}]}"#;
    fixture.write("chats.jsonl", format!("{system}\n"));
    let run =
        format!("\"$PB\" run --url \"$URL\" --rounds 1 --gen-tokens 2 {workload} --out out.jsonl");
    served(&fixture, mode, &run).assert().success();
    let read = fixture.read("read.txt");
    let timed = requests(&fixture)
        .into_iter()
        .zip(read.lines())
        .filter(|(request, _)| request["max_tokens"] == 2);
    let counted = fixture.records("sample").into_iter().zip(timed).map(|(sample, (_, read))| {
        let figure = |name| sample["reported"][name].as_f64().unwrap();
        let counted = figure("prefill_tps") * figure("ttft_ms") / 1000.0;
        (counted.round() as u64, read.parse().unwrap())
    });
    counted.collect()
}

#[test]
fn prefill_is_of_the_tokens_that_a_server_read_whether_or_not_it_tells_its_cache() {
    for mode in ["caching", "telling", "uncached"] {
        let found = counted_and_read(mode, "--prompt-tokens 64,128");
        assert_eq!(found.len(), 2);
        for ((counted, read), asked) in found.into_iter().zip([64, 128]) {
            assert!(
                counted.abs_diff(read) <= 3 && read.abs_diff(asked) <= 3,
                "{mode}: {counted}, {read}"
            );
        }
    }
}

#[test]
fn a_system_message_is_not_taken_to_share_the_templates_own() {
    let [(counted, read)] = counted_and_read("caching", "--prompts chats.jsonl")[..] else {
        panic!("not one sample")
    };
    assert!(counted.abs_diff(read) <= 4, "{counted}, {read}");
}

#[test]
fn what_a_server_needs_is_asked_for() {
    let fixture = Fixture::new();
    assert_refused(served(&fixture, "several", RUN).assert(), &["one, two", "--served-model"]);
    served(&fixture, "several", &format!("{RUN} --model two")).assert().success();
    assert_eq!(fixture.summary_of("openai")["model"], "two");
    for (options, word) in [
        ("--engine openai", "--url"),
        ("--engine llamacpp --url localhost:1", "add openai"),
        ("--url localhost:1 --draft mtp", "--draft"),
    ] {
        assert_refused(fixture.run(&format!("run --dry-run {options}")), &[word]);
    }
    assert!(stdout(&fixture.run("run --dry-run --url localhost:1").success()).contains("1 cell"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_server_on_a_phone_is_reached_through_adb_whether_or_not_the_user_forwarded_it() {
    let fixture = Fixture::new();
    let script = format!(
        "{RUN} --device adb; \"$ADB\" forward --list >forwards; \
         \"$ADB\" forward tcp:9000 \"tcp:$PORT\"; URL=localhost:9000; {RUN} --device adb"
    );
    let phone = fixture.command(checkout().join("scripts/virtual-phone.sh"));
    serving(phone, "plain", &script).assert().success();
    let rows = fixture.records("summary");
    assert_eq!(rows.len(), 2);
    assert!(rows.iter().all(|row| row["status"] == "ok" && row["device"]["connection"] == "adb"));
    assert!(fixture.records("sample").iter().all(|sample| sample["conditions"].is_object()));
    assert_eq!(fixture.read("forwards").trim(), "");
}
