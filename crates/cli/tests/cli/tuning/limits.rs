//! `tune` under an app's limits, and the gate that it prints.

use super::*;

/// On `tiny.gguf` in three quantisations, each of which decodes twice as fast as the one before.
fn tune_quantisations(fixture: &Fixture, options: &str) -> Assert {
    add(fixture, "toy", "cpu", "case $model in *q8_0*) step=50 ;; *q4_0*) step=25 ;; esac");
    fixture.run(&format!("{TUNE} --engine toy --quant f16,q8_0,q4_0 {options}"))
}

#[test]
fn the_most_precise_model_within_a_suites_limits_wins() {
    let fixture = Fixture::new();
    fixture.write("budget.toml", "min-decode = 15\nbudget = '5m'\nrounds = 3");
    let tuning = object(&tune_quantisations(&fixture, "--suite budget.toml --json").success());
    assert_eq!([&tuning["winner"]["model"], &tuning["winner"]["quant"]], ["tiny", "q8_0"]);
    assert_eq!([&tuning["within_limits"], &tuning["settled"]], [true, true]);
    assert_eq!(tuning["budget_s"], 300.0);
    let [file] = &tuning["model_files"].as_array().unwrap()[..] else { panic!("{tuning}") };
    let header = pocketbench_models::gguf::open(Path::new(file.as_str().unwrap())).unwrap();
    assert_eq!(header.quant(), "q8_0");
    let caveats = tuning["caveats"].to_string();
    assert_says(&caveats, &["no advice for a phone", "Random weights"]);
    assert!(!caveats.contains("not checked"), "{caveats}");
    assert_says(
        &fates(&tuning, "toy", "cpu"),
        &["outranked", "misses_limits", "decode of 10.0 tok/s"],
    );
    let advice =
        object(&fixture.run("report out.jsonl --suite budget.toml --format json").success());
    assert_eq!(advice["advice"][0]["ship"]["quant"], "q8_0");
}

#[test]
fn with_nothing_within_the_limits_the_nearest_miss_is_named() {
    let said = stdout(&tune_quantisations(&Fixture::new(), "--min-decode 50").code(1));
    assert_says(&said, &["Nearest is tiny:q4_0 on toy cpu", "40.0 tok/s is 20% under"]);
}

#[test]
fn a_model_that_cannot_fit_is_left_out_before_anything_is_timed() {
    let fixture = Fixture::new();
    let said = stdout(&tune_quantisations(&fixture, "--max-rss 1kB").code(1));
    assert_says(&said, &["Left out: tiny:f16: at best, working set", "Nearest is tiny:q4_0:"]);
    assert!(!fixture.path("out.jsonl").exists());
}

#[test]
fn a_spoilt_first_look_rules_a_route_out_by_its_memory_but_not_by_its_speed() {
    let fixture = Fixture::new();
    let paging = r#""paging":{"major_faults":9000},"#;
    let large = r#""memory":{"anon_bytes":2000000000},"#;
    add(&fixture, "large", "cpu", &format!("more='{paging}{large}'"));
    add(
        &fixture,
        "slow",
        "cpu",
        &format!(r#"step=900 more='{paging}"memory":{{"peak_rss_bytes":9}},'"#),
    );
    let limits = "--max-rss 1GB --min-decode 5";
    let tuning =
        object(&fixture.run(&format!("{TUNE} --engine large,slow {limits} --json")).code(1));
    assert_says(&fates(&tuning, "large", "cpu"), &["even on a short prompt alone, working set"]);
    let slow = fates(&tuning, "slow", "cpu");
    assert!(slow.contains("decode of") && !slow.contains("short prompt"), "{slow}");
}

#[test]
fn the_command_that_a_tuning_ends_with_holds_its_winner_to_its_limits() {
    let fixture = Fixture::new();
    add(&fixture, "toy", "cpu", "[ ! -e slow ] || step=500");
    std::fs::rename(fixture.path("tiny.gguf"), fixture.path("it's $mine.gguf")).unwrap();
    let suite = "model = \"./it's $mine.gguf\"\nquant = ['q4_0', 'q8_0']\nengine = 'toy'\n\
                 prompt-tokens = 16\ngen-tokens = 4\nmin-decode = 5\nbudget = '5m'\nthreads = [1, 2]";
    fixture.write("app.toml", suite);
    let text = stdout(
        &fixture.pocketbench("tune --suite app.toml").env("COLUMNS", "80").assert().success(),
    );
    assert!(
        text.trim_end().ends_with("meets the limit of 5.00 tok/s, with 100% to spare"),
        "{text}"
    );
    let gate = text.split_once("misses a limit:\n").unwrap().1.split("\n\n").next().unwrap();
    let run = || fixture.command("sh").args(["-c", &format!("{gate} --out out.jsonl")]).assert();
    run().success();
    let [row] = &fixture.records("summary")[..] else { panic!("{gate} is not one row") };
    assert_eq!([&row["engine"], &row["quant"]], ["toy", "q8_0"]);
    fixture.write("slow", "");
    run().code(1);
}

#[test]
fn a_tuning_that_builds_gives_ci_the_checkouts_script_and_says_what_to_ship() {
    let fixture = Fixture::new();
    add(&fixture, "a", "cpu", "");
    add(&fixture, "b", "cpu", "step=50");
    for folder in ["bin", "my clone/scripts", "my clone/crates/engine-llamacpp"] {
        std::fs::create_dir_all(fixture.path(folder)).unwrap();
    }
    let engine = ["crates/engine-llamacpp/Cargo.toml", "crates/engine-llamacpp/engine.toml"];
    for file in ["Cargo.toml", "scripts/pocketbench.sh"].into_iter().chain(engine) {
        fixture.write(&format!("my clone/{file}"), "");
    }
    fixture.add_runner("cargo", &format!("echo '{}'", json!({ "executable": llamacpp() })));
    // A copy runs, because runners are put beside the running program.
    fixture.command("cp").args([POCKETBENCH, "bin"]).assert().success();
    let mut tune = fixture.command(fixture.path("bin/pocketbench"));
    tune.env("CARGO", fixture.path("runners/pocketbench-cargo"));
    tune.args(format!("{TUNE} --engine a,b --min-decode 5 --build").split(' '));
    let said = stdout(&tune.arg("my clone").assert().success());
    let phrases = [
        "'my clone/scripts/pocketbench.sh' run ",
        " --build='my clone' ",
        "Ship the winner for decode: b cpu",
        &format!("on this machine:\n    {}\n", fixture.path("tiny.gguf").display()),
    ];
    assert_says(&said, &phrases);
}
