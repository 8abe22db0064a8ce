//! `tune`, mostly on runners whose logits are llama.cpp's and whose times are scripted.

mod limits;
#[cfg(target_os = "linux")]
mod on_a_phone;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use assert_cmd::assert::{Assert, OutputAssertExt};
use pocketbench_models::Quant;
use pocketbench_models::synthetic::write_tiny;
use serde_json::{Value, json};

use crate::fixture::{Fixture, POCKETBENCH, assert_refused, stderr, stdout};

const TUNE: &str = "tune --model tiny.gguf --prompt-tokens 16 --gen-tokens 4 --out out.jsonl";

const RUNNER: &str = r#"echo '{"type":"hello","protocol":1,"engine":{"name":"toy","version":"0","backends":[BACKENDS],"formats":["gguf"]}}'
read -r load || exit
backend=${load#*'"backend":"'}; backend=${backend%%'"'*}
threads=${load#*'"threads":'}; threads=${threads%%,*}
model=${load#*'"model":'}; model=${model%%,*}
settings='{}'; case $load in *gpu_layers*) settings='{"gpu_layers":1}' ;; esac
prefill=160 step=100 evidence=null deviations= spoil= more= real='REAL'
before_case() { :; }
SCRIPT
echo '{"type":"loaded","load_ns":5,"placement":{"backend":"'$backend'","deviations":['"$deviations"']},"settings":'$settings',"evidence":'"$evidence"'}'
n=0
while read -r job; do
    case $job in *'"score"'*)
        load='{"type":"load","model":'$model',"backend":"cpu","threads":1,"context":20}'
        { echo "$load"; echo "$job"; cat; } | "$real" | {
            while read -r line; do case $line in *'"loaded"'*) break ;; esac; done
            if [ -z "$spoil" ]; then cat; else while read -r line; do echo "$line" | sed "$spoil"; done; fi
        }
        exit ;;
    esac
    [ $n = 0 ] || before_case
    n=1 ms=000000
    times=$prefill$ms,$((prefill + step))$ms,$((prefill + 2 * step))$ms,$((prefill + 3 * step))$ms
    echo '{"type":"generated",'"$more"'"output_ids":[1,2,3,4],"trace":{"prompt_tokens":16,"prefill_ns":'$prefill$ms',"token_ns":['$times']}}'
done"#;

const WRONG: &str = r#"spoil='s/"top":[0-9]*/"top":null/g'"#;
const PROVED: &str = r#"evidence='{"device":"Acme NPU","weights":{"on_device":9,"total":9}}'"#;

fn llamacpp() -> PathBuf {
    Path::new(POCKETBENCH).with_file_name("pocketbench-llamacpp")
}

/// `script` runs at each load. It may set `prefill` and `step`, in milliseconds.
fn add(fixture: &Fixture, engine: &str, backends: &str, script: &str) {
    let backends: Vec<_> = backends.split(',').map(|name| format!("\"{name}\"")).collect();
    let runner = RUNNER.replace("BACKENDS", &backends.join(",")).replace("SCRIPT", script);
    fixture.add_runner(engine, &runner.replace("REAL", llamacpp().to_str().unwrap()));
}

fn object(assert: &Assert) -> Value {
    serde_json::from_str(&stdout(assert)).unwrap()
}

/// The fates and reasons of an engine's routes on a backend.
fn fates(tuning: &Value, engine: &str, backend: &str) -> String {
    let routes = tuning["routes"].as_array().unwrap().iter();
    let routes = routes.filter(|route| route["engine"] == engine && route["backend"] == backend);
    let fate = |route: &Value| format!("{} {}", route["fate"], route["reason"]).replace('"', "");
    routes.map(fate).collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>().join("\n")
}

#[track_caller]
fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "no {phrase:?} in {text}");
    }
}

#[test]
fn a_route_whose_answers_deviate_never_wins() {
    let fixture = Fixture::new();
    add(&fixture, "a", "cpu", "");
    add(&fixture, "b", "cpu", r#"step=10 deviations='"ignores biases"'"#);
    let tuning = object(&fixture.run(&format!("{TUNE} --engine a,b --json")).success());
    assert_eq!(tuning["winner"]["engine"], "a");
    assert_says(&fates(&tuning, "b", "cpu"), &["dropped", "its answers deviate: ignores biases"]);
}

#[test]
fn the_fastest_correct_route_wins_and_its_ratio_is_the_confirmations() {
    let fixture = Fixture::new();
    add(&fixture, "a", "cpu", "");
    // It is twice as fast as the default, but only 1.25 times once the search is over.
    add(&fixture, "b", "cpu", "prefill=320 step=50; grep -q -e -confirm out.jsonl && step=80");
    add(&fixture, "c", "cpu", &format!("step=10 {WRONG}"));
    add(&fixture, "d", "cpu", "kill -SEGV $$");
    let tuned = fixture.run(&format!("{TUNE} --engine a,b,c,d")).success();
    let phrases = [
        "Winner for decode: b cpu",
        "1.250x the decode speed of the default, a cpu",
        "95% interval 1.250 to 1.250",
        "wrong output: some logits are NaN",
        "SIGSEGV",
        "Best for prefill, of those timed: a cpu",
        // 60 ms less for the output, and 10 ms more for each token of the prompt.
        "sooner on prompts of over about 6 tokens",
        "outside the measured lengths",
        "    backend = cpu\n    threads = ",
        "no advice for a phone",
    ];
    assert_says(&stdout(&tuned), &phrases);

    let runs = fixture.records("run");
    let ids: Vec<_> = runs.iter().map(|run| run["run"].as_str().unwrap()).collect();
    assert!(matches!(ids[..], [a, b] if a.ends_with("-search") && b.ends_with("-confirm")));
    let rounds = fixture.records("round");
    let confirming = rounds.iter().filter(|round| round["run"] == ids[1]);
    // The best for prefill may be a third route, which joins only the first two rounds.
    let confirming = confirming.filter(|round| round["round"].as_u64() > Some(2));
    let order: Vec<_> = confirming.map(|round| round["cell"] == 1).take(4).collect();
    assert_eq!(order, [true, false, false, true]);
    let summaries = fixture.records("summary");
    let wrong = summaries.iter().find(|row| row["engine"] == "c").unwrap();
    assert_eq!((&wrong["status"], &wrong["decode_tps"]), (&"wrong_output".into(), &Value::Null));

    let report = fixture.run("report out.jsonl").success().stderr("");
    let report = stdout(&report);
    assert!(!report.contains("incomplete") && !report.contains("unchecked"), "{report}");

    // A tuning that is done is only printed again.
    let before = fixture.read("out.jsonl");
    assert_says(
        &stdout(&fixture.run("tune --resume --out out.jsonl --budget 1h").success()),
        &phrases,
    );
    assert_eq!(fixture.read("out.jsonl"), before);
}

#[test]
fn a_route_that_was_paging_is_not_called_beaten() {
    let fixture = Fixture::new();
    add(&fixture, "a", "cpu", r#"step=900 more='"paging":{"major_faults":9000},'"#);
    add(&fixture, "b", "cpu", "");
    let said = stdout(&fixture.run(&format!("{TUNE} --engine a,b")).success());
    let phrases = [
        "Inconclusive, but the likeliest for decode: b cpu",
        "No fair test, so could still be the best",
        "most samples were paging",
    ];
    assert_says(&said, &phrases);
    let tuning = object(&fixture.run("tune --resume --out out.jsonl --json").success());
    assert_says(&fates(&tuning, "a", "cpu"), &["no_fair_test most samples were paging"]);
    assert_eq!(tuning["settled"], false);
}

#[test]
fn a_tie_keeps_the_default_and_only_a_tie_is_no_real_difference() {
    let fixture = Fixture::new();
    add(&fixture, "a", "cpu", "");
    let said = stdout(&fixture.run(&format!("{TUNE} --engine a --for latency")).success());
    if fixture.summary_of("a")["device"]["cores"] != 1 {
        assert_says(&said, &["no real difference", "(the default)", "Best for both"]);
    }

    // In the confirmation, this one is slower and faster by turns.
    let swing = "before_case() { if grep -q -e -confirm out.jsonl; then \
                 if [ -e odd ]; then rm odd; step=125; else touch odd; step=80; fi; fi; }";
    add(&fixture, "b", "cpu", &format!("step=80; {swing}"));
    std::fs::remove_file(fixture.path("out.jsonl")).unwrap();
    let said = stdout(&fixture.run(&format!("{TUNE} --engine a,b")).success());
    assert!(said.contains("Inconclusive") && !said.contains("no real difference"), "{said}");
}

#[test]
fn only_an_accelerator_that_is_real_and_proved_can_win() {
    let fixture = Fixture::new();
    let script = format!(
        r#"case $backend in
        npu) {PROVED} step=60; [ $settings = '{{}}' ] || step=40 ;;
        soft) step=5 evidence='{{"device":"llvmpipe","emulated":true,"weights":{{"on_device":9,"total":9}}}}' ;;
        silent) step=5 ;;
        absent) echo '{{"type":"error","kind":"unsupported","message":"no such chip"}}'; exit ;;
        esac"#
    );
    add(&fixture, "a", "cpu,npu,soft,silent,absent", &script);
    let no_logits = r#"echo '{"type":"loaded","load_ns":5,"placement":{"backend":"cpu"}}'; read -r job
        echo '{"type":"error","kind":"unsupported","message":"no logits"}'; cat; exit"#;
    add(&fixture, "b", "cpu", no_logits);

    let tuning = object(&fixture.run(&format!("{TUNE} --engine a,b --json")).success());
    let (winner, comparison) = (&tuning["winner"], &tuning["comparison"]);
    assert_eq!(json!([winner["backend"], winner["gpu_layers"]]), json!(["npu", 1]), "{tuning}");
    assert!((comparison["ratio"].as_f64().unwrap() - 2.5).abs() < 1e-9, "{comparison}");
    assert_says(tuning["settings"].as_str().unwrap(), &["backend = npu", "gpu_layers = 1"]);
    for (engine, backend, reason) in [
        ("a", "soft", "it can't win, as llvmpipe is emulated on the CPU"),
        ("a", "silent", "it can't win, as the runner gave no evidence that it used this backend"),
        ("a", "absent", "no such chip"),
        ("b", "cpu", "it can't win, as its answers could not be checked: no logits"),
    ] {
        assert_eq!(fates(&tuning, engine, backend), format!("dropped {reason}"));
    }
}

#[test]
fn with_no_correct_route_nothing_wins() {
    let fixture = Fixture::new();
    add(&fixture, "a", "cpu", WRONG);
    let said = stdout(&fixture.run(&format!("{TUNE} --engine a")).code(1));
    assert!(said.contains("No winner") && !said.contains("Settings"), "{said}");
}

#[test]
fn a_step_that_overruns_the_budget_is_cut_and_a_new_budget_goes_on() {
    let fixture = Fixture::new();
    add(&fixture, "a", "cpu", "before_case() { [ -e quick ] || sleep 3600; }");
    add(&fixture, "b", "cpu", "step=50");
    let cut = fixture.run(&format!("{TUNE} --engine a,b --budget 2s --json")).code(1);
    assert_says(&stderr(&cut), &["Cut short", "tune --resume --out out.jsonl --budget"]);
    let tuning = object(&cut);
    assert_says(&fates(&tuning, "a", "cpu"), &["cut"]);
    assert_eq!(fates(&tuning, "b", "cpu"), "untried null");

    fixture.write("quick", "");
    let before = fixture.read("out.jsonl");
    let spent = stdout(&fixture.run("tune --resume --out out.jsonl").code(1));
    assert_says(&spent, &["Left untried, for lack of time"]);
    assert_eq!(fixture.read("out.jsonl"), before);

    let tuning = object(&fixture.run("tune --resume --out out.jsonl --budget 1h --json").success());
    assert_eq!(json!([tuning["winner"]["engine"], tuning["settled"]]), json!(["b", true]));
    assert_eq!(fixture.records("run").len(), 2);
}

#[test]
fn ctrl_c_in_the_search_or_the_confirmation_loses_and_repeats_nothing() {
    let fixture = Fixture::new();
    add(&fixture, "a", "cpu", "");
    let stall = "before_case() { \
        stage=search; ! grep -q -e -confirm out.jsonl || stage=confirm; \
        [ -e $stage ] || { touch $stage; sleep 3600; }; }";
    add(&fixture, "b", "cpu", &format!("step=50; {stall}"));

    let mut kept = String::new();
    let resume = "tune --resume --out out.jsonl";
    for (command, stage) in
        [(&*format!("{TUNE} --engine a,b --resume"), "search"), (resume, "confirm")]
    {
        let mut tune = fixture.pocketbench(command);
        let mut child = tune.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        while !fixture.path(stage).exists() {
            assert!(child.try_wait().unwrap().is_none(), "it ended before the {stage}");
            sleep(Duration::from_millis(20));
        }
        fixture.command("sh").args(["-c", &format!("kill -INT {}", child.id())]).assert().success();
        let said = stdout(&child.wait_with_output().unwrap().assert().code(130));
        assert!(said.contains("Not confirmed") && !said.contains("Winner"), "{said}");
        assert!(fixture.read("out.jsonl").starts_with(&kept));
        kept = fixture.read("out.jsonl");
    }

    for (options, cause) in [
        ("--engine a,b --for prefill", "another goal"),
        ("--engine a", "other routes"),
        ("--engine a,b --prompt-tokens 8", "prompts"),
    ] {
        let refused = stderr(&fixture.run(&format!("{TUNE} --resume {options}")).code(2));
        assert_says(&refused, &["can't resume", cause]);
    }
    assert_eq!(fixture.read("out.jsonl"), kept);

    fixture.write("out.jsonl", format!("{kept}{{\"schema\":1,\"type\":\"sam"));
    assert_says(&stdout(&fixture.run(resume).success()), &["Winner for decode: b cpu", "2.000x"]);
    assert!(fixture.read("out.jsonl").starts_with(&kept));
    let samples = fixture.records("sample");
    let keys = samples
        .iter()
        .map(|sample| json!([sample["run"], sample["cell"], sample["round"]]).to_string());
    assert_eq!(keys.collect::<BTreeSet<_>>().len(), samples.len());
    assert!(!stdout(&fixture.run("report out.jsonl").success().stderr("")).contains("incomplete"));

    std::fs::remove_dir_all(fixture.path("home/runs")).unwrap();
    assert_refused(fixture.run(resume), &["POCKETBENCH_HOME", "leave out --resume"]);
}

#[test]
fn a_tuning_is_resumed_only_with_the_runners_that_it_can_prove_the_same() {
    let fixture = Fixture::new();
    add(&fixture, "a", "cpu", "");
    let (plan, resume) = (format!("{TUNE} --engine a --resume"), "tune --resume --out out.jsonl");
    let searches = || fixture.read("out.jsonl").matches("-search\",\"started").count();
    fixture.run(&plan).success();
    add(&fixture, "a", "cpu", "step=50");
    assert_refused(fixture.run(resume), &["can't resume", "the runner's build"]);

    // With a plan, one that has ended gives way to a new one.
    fixture.run(&plan).success();
    assert_eq!((searches(), &fixture.summary_of("a")["decode_tps"]), (2, &json!(20.0)));

    // The last release's journal had no seal, and neither of these.
    for entry in std::fs::read_dir(fixture.path("home/runs/v1")).unwrap() {
        let path = entry.unwrap().path();
        let sealed: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        let mut kept = sealed["value"].clone();
        kept.as_object_mut().unwrap().retain(|key, _| key != "identities" && key != "stage");
        std::fs::write(path, kept.to_string()).unwrap();
    }
    add(&fixture, "a", "cpu", "step=25");
    assert_says(&stderr(&fixture.run(resume).success()), &["starts afresh"]);
    assert_eq!((searches(), &fixture.summary_of("a")["decode_tps"]), (3, &json!(40.0)));
    fixture.run(resume).success();
    assert_eq!(searches(), 3);
}

#[test]
fn bad_input_is_refused_before_anything_is_stored() {
    let fixture = Fixture::new();
    for budget in ["10", "0s", "=-5m", "soon", "9999h", "1e400s"] {
        let space = if budget.starts_with('=') { "" } else { " " };
        assert_refused(fixture.run(&format!("{TUNE} --budget{space}{budget}")), &["such as 90s"]);
    }
    assert_refused(fixture.run(&format!("{TUNE} --for speed")), &["decode, prefill, latency"]);
    assert_refused(fixture.run(&format!("{TUNE} --for energy")), &["gauge", "--device"]);
    assert_refused(fixture.run(&format!("{TUNE} --engine nope")), &["unknown engine"]);
    assert_refused(fixture.run("tune --resume --budget 1m"), &["no tuning to resume"]);
    assert_refused(fixture.run("tune --gen-tokens 1"), &["at least 2"]);
    assert_refused(fixture.run("tune --model missing.gguf"), &["missing.gguf"]);
    assert_refused(
        fixture.run("tune --model tiny.gguf --out tiny.gguf"),
        &["not pocketbench results"],
    );
    assert!(!fixture.path("out.jsonl").exists() && !fixture.path("results").exists());
}

#[test]
fn the_real_engines_are_tuned_on_the_host() {
    let fixture = Fixture::new();
    let tune = "tune --model tiny.gguf --prompt-tokens 8,16 --gen-tokens 4 --budget 40s --json";
    let mut tuning = object(&fixture.run(tune));
    // On a busy machine, threads that spin can use up any budget.
    for _ in 0..5 {
        if tuning["comparison"].is_null() {
            tuning = object(&fixture.run("tune --resume --budget 2m --json"));
        }
    }
    assert_eq!(tuning["default"]["engine"], "llamacpp");
    for engine in crate::fixture::ENGINES {
        let fates = fates(&tuning, engine, "cpu");
        assert!(!fates.is_empty() && !fates.contains("dropped"), "{engine}: {fates}");
    }
    assert!(tuning["comparison"]["ratio"].as_f64().unwrap() > 0.0, "{tuning}");
    assert!(tuning["settings"].as_str().unwrap().to_lowercase().contains("threads"));
    let rows = tuning["confirmation"].as_array().unwrap();
    assert!(rows.len() >= 2 && rows.iter().all(|row| row["check"]["verdict"] == "agrees"));
    assert_says(&stdout(&fixture.run("report results").success()), &["-search", "-confirm"]);
}

#[test]
fn another_quantisation_wins_only_if_there_is_no_other_route() {
    let fixture = Fixture::new();
    write_tiny(&fixture.path("tiny.gguf"), Quant::Q4KM).unwrap();
    add(&fixture, "a", "cpu", "");
    let tune =
        |engines| object(&fixture.run(&format!("{TUNE} --engine {engines} --json")).success());
    assert_says(&fates(&tune("a,ort"), "ort", "cpu"), &["outranked"]);
    assert_eq!(tune("ort")["winner"]["engine"], "ort");
}

#[test]
fn a_setting_that_is_faster_is_found_and_printed() {
    let fixture = Fixture::new();
    let script =
        r#"case $load in *'"kv_type":"q8_0"'*) step=50 settings='{"kv_type":"q8_0"}' ;; esac"#;
    add(&fixture, "toy", "cpu", script);
    let tuning = object(&fixture.run(&format!("{TUNE} --engine toy --json")).success());
    assert_eq!(tuning["winner"]["kv_type"], "q8_0");
    assert_says(tuning["settings"].as_str().unwrap(), &["kv_type = q8_0"]);
}

#[test]
fn a_loser_is_named_with_its_speeds() {
    let fixture = Fixture::new();
    let one_route = r#"[ $threads = 2 ] || exit; case $load in *kv_type* | *flash*) exit ;; esac"#;
    for (engine, step) in [("a", 100), ("b", 50), ("c", 500)] {
        add(&fixture, engine, "cpu", &format!("{one_route}; step={step}"));
    }
    let said = stdout(&fixture.run(&format!("{TUNE} --engine a,b,c")).success());
    assert_says(&said, &["no better: c cpu, 2 threads (decode 2.0, prefill 100.0 tok/s)"]);
}
