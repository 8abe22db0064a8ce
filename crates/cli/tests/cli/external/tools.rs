//! Each tool is played by a script that answers in its format.

use std::fs;

use assert_cmd::assert::OutputAssertExt;
use pocketbench_testkit::pte;
use serde_json::{Value, json};

use crate::fixture::{Fixture, QUICK, assert_refused, stdout};

/// Puts each flag's value in a variable named after it.
const FLAGS: &str = "while [ $# -gt 1 ]; do eval \"flag_${1##*-}=\\$2\"; shift 2; done";

/// It holds 200 MiB, and makes 40 tokens a second for each thread.
const LLAMA_BENCH: &str = r#"[ -f "$flag_m" ] && [ -f "${LD_LIBRARY_PATH%%:*}/libggml.so.0" ] || exit 3
head -c 209715200 /dev/zero | tail -n 1 >/dev/null
echo "load_backend: loaded CPU backend"
echo '[{"build_commit":"abc1234","build_number":7,"cpu_info":"x","gpu_info":"","backends":"CPU",
"model_filename":"m.gguf","model_type":"llama 1B Q4_0","n_gpu_layers":0,"devices":"none",
"n_threads":'$flag_t',"n_prompt":'$flag_p',"n_gen":'$flag_n',"n_depth":'$flag_d',
"avg_ns":1,"avg_ts":'$((flag_p > 0 ? 500 : 40 * flag_t))'}]'"#;

/// It wants its bundle's files where it starts, and the bundle's own context.
const GENIE: &str = r#"[ -f part_1_of_1.bin ] && [ -s "$flag_prompt_file" ] || exit 3
grep -q '"size":512' "$flag_c" || exit 4
echo '{"header":{"artifact_type":"GENIE_PROFILE"},"components":[{"type":"dialog","events":[
{"type":"GenieDialog_create","init-time":{"value":1500000,"unit":"us"}},
{"type":"GenieDialog_query","num-prompt-tokens":{"value":128},"num-generated-tokens":{"value":4},
"prompt-processing-rate":{"value":1280,"unit":"toks/sec"},
"time-to-first-token":{"value":100000,"unit":"us"},
"token-generation-rate":{"value":25,"unit":"toks/sec"}}]}]}' >"$flag_profile""#;

/// It leaves a trace where it starts, as a build with its profiler does. Each thread makes 20 tokens a second.
const LLAMA_MAIN: &str = r#"[ -s "$flag_model_path" ] && [ -s "$flag_tokenizer_path" ] || exit 3
echo >etdump.in
cat "$flag_prompt_file"; echo
steps=$((flag_max_new_tokens - 1))
echo 'PyTorchObserver {"prompt_tokens":16,"generated_tokens":'$steps',"model_load_start_ms":1000,'\
'"model_load_end_ms":1300,"inference_start_ms":2000,"prompt_eval_end_ms":2040,"first_token_ms":2040,'\
'"inference_end_ms":'$((2040 + 50 * steps / flag_cpu_threads))'}'"#;

/// It keeps a cache where it starts, and is slow until it has one.
const LLM_BENCH: &str = r#"[ -s "$flag_m" ] && [ -s parts/llm.mnn ] || exit 3
rate=30; [ -d tmp ] || { mkdir tmp; rate=3; }
echo '| model | modelSize | backend | threads | llm_demo | speed(tok/s) |'
echo "| . | 1.00 MiB | CPU | $flag_t | prompt=$flag_p<br>decode=$flag_n | 90.00 ± 0<br>$rate.00 ± 0 |""#;

/// In `tools/`, with a library in a folder of its own.
fn add_tool(fixture: &Fixture, program: &str, body: &str) {
    fixture.add_runner("tool", &format!("{FLAGS}\n{body}"));
    for folder in ["tools/bin", "tools/lib"] {
        fs::create_dir_all(fixture.path(folder)).unwrap();
    }
    let target = fixture.path(&format!("tools/bin/{program}"));
    fs::rename(fixture.path("runners/pocketbench-tool"), target).unwrap();
    fixture.write("tools/lib/libggml.so.0", "a library");
}

fn add_bundle(fixture: &Fixture) {
    fs::create_dir(fixture.path("my bundle")).unwrap();
    let model = json!({ "binary": { "ctx-bins": ["part_1_of_1.bin"] } });
    let engine = json!({ "backend": { "type": "QnnHtp" }, "model": model });
    let config = json!({ "dialog": { "context": { "size": 512 }, "engine": engine } });
    fixture.write("my bundle/genie_config.json", config.to_string());
    fixture.write("my bundle/part_1_of_1.bin", "weights");
}

fn add_program(fixture: &Fixture, delegate: &str) {
    fs::create_dir_all(fixture.path("export")).unwrap();
    fixture.write("export/small.pte", pte(&[delegate], &[("get_max_context_len", 256)]));
    fixture.write("export/tokenizer.json", "{}");
}

#[track_caller]
fn assert_is_executorch(row: &Value) {
    let fields = ["status", "model", "backend", "context", "decode_tps", "prefill_tps", "ttft_ms"];
    let expected = json!(["ok", "small", "cpu", 256, 20.0, 400.0, 40.0]);
    assert_eq!(json!(fields.map(|field| &row[field])), expected, "{row}");
    assert_eq!(row["real_counts"][0], Value::Null);
}

#[track_caller]
fn assert_is_llama_bench(row: &Value) {
    let figures =
        ["status", "decode_tps", "prefill_tps", "ttft_ms", "rounds"].map(|field| &row[field]);
    assert_eq!(json!(figures), json!(["ok", 40.0, 500.0, null, 2]), "{row}");
    assert_eq!(row["outside"]["timing"], "engine-reported");
    assert!((200..220).contains(&(row["peak_rss_bytes"].as_u64().unwrap() >> 20)), "{row}");
    assert!(row["process_cpu_percent"].as_f64().unwrap() > 0.0);
}

#[track_caller]
fn assert_is_genie(row: &Value) {
    let fields = ["status", "backend", "threads", "context", "decode_tps", "ttft_ms", "load_ms"];
    let expected = json!(["ok", "npu", null, 512, 25.0, 100.0, 1500.0]);
    assert_eq!(json!(fields.map(|field| &row[field])), expected, "{row}");
    assert_eq!(row["real_counts"][0]["prompt_tokens"], json!([128, 128]));
}

#[test]
fn a_tool_takes_turns_with_a_runner_and_is_ranked_beside_it_with_a_mark() {
    let fixture = Fixture::new();
    add_tool(&fixture, "llama-bench", LLAMA_BENCH);
    let run = "run --engine llamacpp,llama-bench --tool tools --model tiny.gguf --rounds 2";
    let table = stdout(&fixture.run(&format!("{run} {QUICK}")).success());
    assert!(
        table.contains("engine-reported: llama-bench: it times") && table.contains("abc1234"),
        "{table}"
    );
    assert_is_llama_bench(&fixture.summary_of("llama-bench"));
    let rounds =
        fixture.records("sample").into_iter().map(|sample| sample["round"].as_u64().unwrap());
    assert_eq!(rounds.collect::<Vec<_>>(), [1, 1, 2, 2]);
    let ranking = stdout(&fixture.run("report out.jsonl --show engines").success());
    assert!(ranking.contains("llamacpp") && ranking.contains("engine-reported"), "{ranking}");
}

#[test]
fn a_run_that_was_cut_short_is_reported_and_resumed() {
    let fixture = Fixture::new();
    add_tool(&fixture, "llama-bench", LLAMA_BENCH);
    let run = format!("run --tool tools --model tiny.gguf --rounds 2 --context 64,99 {QUICK}");
    assert!(stdout(&fixture.run(&run).success()).contains("context 20;"));
    let lines: Vec<_> = fixture.read("out.jsonl").lines().map(|line| format!("{line}\n")).collect();
    fixture.write("out.jsonl", lines[..3].concat());
    assert!(stdout(&fixture.run("report out.jsonl").success()).contains("incomplete"));
    fixture.run("run --resume --out out.jsonl").success();
    assert_eq!(fixture.records("sample").len(), 2);
    assert_is_llama_bench(&fixture.summary_of("llama-bench"));
}

#[test]
fn a_bundle_chooses_its_tool_keeps_its_context_and_is_marked_for_padding() {
    let fixture = Fixture::new();
    add_tool(&fixture, "genie-t2t-run", GENIE);
    add_bundle(&fixture);
    let run = |options: &str| {
        let mut command = fixture.pocketbench(&format!("run --tool tools --rounds 1 {options}"));
        stdout(&command.args(["--model", "my bundle"]).assert().success())
    };
    let table = run(&format!("--context 64 {QUICK}"));
    assert!(table.contains("other lengths") && table.contains("128 in, not 16"), "{table}");
    assert_is_genie(&fixture.summary_of("genie"));
    assert!(run("--dry-run").contains("npu"));
    for (options, reason) in [
        ("--prompt-tokens 512", "fixed at 512"),
        ("--backend cpu --prompt-tokens 8", "no cpu backend"),
        ("--engine genie,llamacpp --prompt-tokens 8", "llamacpp can't read"),
    ] {
        let table = run(&format!("{options} --out out.jsonl"));
        assert!(table.contains("unsupported") && table.contains(reason), "{table}");
    }
}

#[test]
fn a_program_chooses_executorch_and_the_backend_that_it_was_exported_for() {
    let fixture = Fixture::new();
    add_tool(&fixture, "llama_main", LLAMA_MAIN);
    add_program(&fixture, "XnnpackBackend");
    let run = |options: &str| fixture.run(&format!("run --tool tools --rounds 1 {options}"));
    for model in ["export", "export/small.pte"] {
        let table = stdout(&run(&format!("--model {model} {QUICK}")).success());
        assert!(table.contains("executorch: it counts whole milliseconds"), "{table}");
        assert_is_executorch(&fixture.summary_of("executorch"));
    }
    assert!(!fixture.path("export/etdump.in").exists());
    assert_refused(run("--model export --depth 8"), &["only llama-bench takes --depth"]);

    add_program(&fixture, "VulkanBackend");
    assert!(stdout(&run("--model export --dry-run").success()).contains("vulkan"));
    let table = stdout(&run(&format!("--model export --backend cpu {QUICK}")).success());
    assert!(table.contains("no cpu backend, only vulkan"), "{table}");
    fs::remove_file(fixture.path("export/tokenizer.json")).unwrap();
    assert_refused(run("--model export/small.pte"), &["small.pte", "no tokenizer"]);
}

#[test]
fn a_tools_cache_lasts_for_the_run_and_is_not_in_the_users_folder() {
    let fixture = Fixture::new();
    add_tool(&fixture, "llm_bench", LLM_BENCH);
    fs::create_dir_all(fixture.path("my model/parts")).unwrap();
    fixture.write("my model/config.json", r#"{"llm_model":"parts/llm.mnn"}"#);
    fixture.write("my model/llm_config.json", r#"{"tie_embeddings":[1]}"#);
    for name in ["parts/llm.mnn", "llm.mnn.weight", "tokenizer.txt"] {
        fixture.write(&format!("my model/{name}"), "contents");
    }
    let mut run = fixture.pocketbench(&format!("run --tool tools --rounds 1 {QUICK}"));
    run.args(["--model", "my model"]).assert().success();
    assert_eq!(fixture.summary_of("mnn")["decode_tps"], 30.0);
    assert!(!fixture.path("my model/tmp").exists());
    assert_eq!(fixture.read("my model/parts/llm.mnn"), "contents");
    let left = fs::read_dir(fixture.temporary_folder()).unwrap().flatten();
    assert_eq!(left.filter(|entry| entry.path().join("tmp").exists()).count(), 0);
}

#[test]
fn llama_bench_takes_a_depth_and_the_mapping_flag_that_its_usage_lists() {
    for (usage, field, expected) in [
        ("-mmp, --mmap <0|1>", r#""use_mmap":'$flag_mmp',"#, "0"),
        ("-lm, --load-mode <none|mmap>", r#""load_mode":"'$flag_lm'","#, "none"),
    ] {
        let fixture = Fixture::new();
        let tool = LLAMA_BENCH.replace("209715200", "1").replace(r#""n_gpu_layers":0,"#, field);
        let log = "echo $flag_mmp$flag_lm $flag_d >>calls";
        let body = format!("[ \"$1\" != -h ] || {{ echo '{usage}'; exit; }}\n{log}\n{tool}");
        add_tool(&fixture, "llama-bench", &body);
        let run = "run --tool tools --model tiny.gguf --rounds 1 --mmap off --depth 32";
        fixture.run(&format!("{run} {QUICK}")).success();
        let row = fixture.summary_of("llama-bench");
        assert_eq!(json!([row["status"], row["depth"]]), json!(["ok", 32]), "{row}");
        let calls = fixture.read("tools/calls");
        assert!(calls.ends_with(&format!("{expected} 32\n{expected} 48\n")), "{calls}");
    }
}

#[test]
fn each_fault_of_a_tool_is_a_failed_row_with_its_cause() {
    let other_threads = LLAMA_BENCH.replace("'$flag_t'", "8").replace("209715200", "1");
    for (body, cause) in [
        (
            "echo \"cannot open $flag_m\" >&2; exit 1",
            "the tool exited with status 1 and no answer; stderr: cannot open <folder>/tiny.gguf",
        ),
        ("kill -SEGV $$", "SIGSEGV"),
        ("sleep 600", "no result in 3 s"),
        ("echo all is well", "llama-bench gave no results"),
        (&other_threads, "ran 8 threads"),
    ] {
        let fixture = Fixture::new();
        add_tool(&fixture, "llama-bench", body);
        fixture.run(&format!("run --tool tools --model tiny.gguf --timeout 3 {QUICK}")).code(1);
        let row = fixture.summary_of("llama-bench");
        assert_eq!(row["status"], "failed");
        assert!(row["reason"].as_str().unwrap().contains(cause), "{}", row["reason"]);
    }
}

#[test]
fn what_a_tool_needs_is_asked_for() {
    let fixture = Fixture::new();
    add_tool(&fixture, "genie-t2t-run", GENIE);
    for (options, words) in [
        ("--engine mnn", ["llm_bench", "--tool"]),
        ("--tool absent", ["absent", "tool's folder"]),
        ("--tool runners", ["runners", "none of"]),
        ("--engine llamacpp --tool tools", ["tools", "--engine"]),
        ("--engine genie --tool tools", ["bundles", "--model"]),
    ] {
        assert_refused(fixture.run(&format!("run {options}")), &words);
    }
}

#[cfg(target_os = "linux")]
mod on_a_phone {
    use super::*;
    use crate::fake_sensors::FakeSensors;

    const RUN: &str = "\"$PB\" run --device adb --tool tools --rounds 2";

    #[test]
    fn tools_and_bundles_are_pushed_measured_and_cleaned_away() {
        let fixture = Fixture::new();
        add_tool(&fixture, "llama-bench", LLAMA_BENCH);
        add_tool(&fixture, "genie-t2t-run", GENIE);
        add_tool(&fixture, "llama_main", LLAMA_MAIN);
        add_bundle(&fixture);
        add_program(&fixture, "XnnpackBackend");
        let script = format!(
            "{RUN} --model tiny.gguf {QUICK}; {RUN} --model 'my bundle',export {QUICK}; \"$PB\" clean; \
             ls \"$VIRTUAL_PHONE_ROOT/data/local/tmp\" >left"
        );
        FakeSensors::new(&fixture).attach(1, &script).assert().success();
        assert_is_llama_bench(&fixture.summary_of("llama-bench"));
        assert_is_genie(&fixture.summary_of("genie"));
        assert_is_executorch(&fixture.summary_of("executorch"));
        assert_eq!(fixture.read("left"), "");
    }

    #[test]
    fn a_tools_path_may_hold_an_equals_sign() {
        let fixture = Fixture::new();
        add_tool(&fixture, "llama-bench", LLAMA_BENCH);
        fs::rename(fixture.path("tools/bin"), fixture.path("tools/abi=arm64")).unwrap();
        let script = format!("{RUN} --model tiny.gguf {QUICK}");
        FakeSensors::new(&fixture).attach(1, &script).assert().success();
        assert_is_llama_bench(&fixture.summary_of("llama-bench"));
    }

    #[test]
    fn a_tool_does_not_outlive_a_dropped_connection() {
        let fixture = Fixture::new();
        let faults = "echo >>/sensors/runs; n=$(wc -l </sensors/runs)
             [ $n != 3 ] || { echo $$ >/sensors/first; sleep 600; }
             [ $n != 4 ] || ! grep -q '^State:.[RS]' /proc/$(cat /sensors/first)/status || exit 5";
        add_tool(&fixture, "llama-bench", &format!("{faults}\n{LLAMA_BENCH}"));
        let script = format!(
            "{RUN} --model tiny.gguf {QUICK} & run=$!
             until [ -s \"$VIRTUAL_PHONE_ROOT/sensors/first\" ]; do kill -0 $run; sleep 0.05; done
             \"$ADB\" disconnect; wait $run"
        );
        FakeSensors::new(&fixture).attach(1, &script).assert().success();
        assert_eq!(fixture.records("sample")[0]["restart"], "disconnected");
        assert_is_llama_bench(&fixture.summary_of("llama-bench"));
    }

    #[test]
    fn a_throttled_case_is_run_again_and_a_killed_tool_is_started_again() {
        let fixture = Fixture::new();
        // The first try is its first two processes.
        let faults = "echo >>/sensors/runs; n=$(wc -l </sensors/runs)
             [ $n != 3 ] || { echo 1400000 >/sensors/big_cap; sleep 3; echo 2800000 >/sensors/big_cap; }
             [ $n != 7 ] || kill -9 $$";
        add_tool(&fixture, "llama-bench", &format!("{faults}\n{LLAMA_BENCH}"));
        let script = format!("{RUN} --model tiny.gguf {QUICK}");
        FakeSensors::new(&fixture).attach(1, &script).assert().success();
        let samples = fixture.records("sample").into_iter();
        let seen = samples.map(|sample| {
            json!([sample["conditions"]["throttled"], sample["repeat"], sample["restart"]])
        });
        let expected = json!([[true, null, null], [false, 1, null], [false, null, "killed"]]);
        assert_eq!(seen.collect::<Value>(), expected);
        assert_is_llama_bench(&fixture.summary_of("llama-bench"));
    }
}

#[test]
fn a_bundle_that_is_declared_to_be_a_model_has_its_facts_and_can_beat_its_gguf() {
    let fixture = Fixture::new();
    add_tool(&fixture, "genie-t2t-run", &GENIE.replace(":25,", ":2500000,"));
    add_bundle(&fixture);
    let run = |models: &[&str]| {
        let mut command = fixture.pocketbench(&format!("run --tool tools --rounds 2 {QUICK}"));
        command.args(models.iter().flat_map(|model| ["--model", model])).assert().success()
    };
    let weights = fs::File::create(fixture.path("my bundle/part_1_of_1.bin")).unwrap();
    weights.set_len(fs::metadata(fixture.path("tiny.gguf")).unwrap().len()).unwrap();
    run(&["my bundle=tiny.gguf:q4_0", "tiny.gguf:q4_0"]);
    let (bundle, gguf) = (fixture.summary_of("genie"), fixture.summary_of("llamacpp"));
    assert_eq!(bundle["weights"]["declared_from"], "my bundle");
    assert_eq!([&bundle["model"], &bundle["quant"]], [&gguf["model"], &gguf["quant"]]);
    let advice = stdout(&fixture.run("report out.jsonl --recommend --format json").success());
    let advice = &serde_json::from_str::<Value>(&advice).unwrap()["advice"];
    assert_eq!(
        (&advice[0]["ship"]["engine"], &advice[1]),
        (&json!("genie"), &Value::Null),
        "{advice}"
    );

    fs::remove_file(fixture.path("out.jsonl")).unwrap();
    let mut too_small = fixture.pocketbench("run --tool tools --model");
    let said = too_small.arg("my bundle=qwen2.5-3b").assert().code(2).get_output().stderr.clone();
    assert!(String::from_utf8_lossy(&said).contains("too few for 3085.9 million parameters"));
    weights.set_len(480_000_000).unwrap();
    run(&["my bundle=qwen2.5-3b"]);
    assert!(fixture.summary_of("genie")["weights"]["parameters"].as_u64().unwrap() > 3_000_000_000);
    let advice = stdout(&fixture.run("report out.jsonl --recommend").success());
    assert!(advice.contains("doesn't allow commercial use"), "{advice}");
}
