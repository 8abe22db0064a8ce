//! Where `--out` leads, and what it may not spoil.

use std::fs::File;

use assert_cmd::assert::OutputAssertExt;

use crate::bench::{Bench, QUICK, assert_refused, stderr, stdout};

const TABLE: &str = "\
| model | size | params | backend | threads | test | t/s |
| ----- | ---: | -----: | ------- | ------: | ---: | --: |
| llama 1B Q4_0 | 1.50 GiB | 1.24 B | CPU | 4 | pp64 | 300.25 ± 1.00 |
";

const WRITERS: [&str; 3] = ["run --model tiny.gguf", "tune --model tiny.gguf", "import bench.md"];

fn bench() -> Bench {
    let bench = Bench::new();
    bench.write("bench.md", TABLE);
    bench
}

#[test]
fn another_programs_json_lines_and_a_dash_are_refused() {
    let (bench, data) = (bench(), "{\"id\":1,\"meta\":{\"schema\":2},\"prompt\":\"Hi\"}\n");
    bench.write("data.jsonl", data);
    for command in WRITERS {
        assert_refused(bench.run(&format!("{command} --out data.jsonl")), &["not pocketbench"]);
        assert_refused(bench.run(&format!("{command} --out -")), &["give --out a file name"]);
    }
    assert_eq!((bench.read("data.jsonl").as_str(), bench.path("-").exists()), (data, false));
}

#[test]
fn a_file_that_is_also_printed_to_is_refused() {
    const CAUSE: &str = "is also standard output or error";
    let bench = bench();
    let same = || File::create(bench.path("same.jsonl")).unwrap();
    for command in WRITERS {
        let to_same = || bench.pocketbench(&format!("{command} --out same.jsonl"));
        assert_refused(to_same().stdout(same()).assert(), &[CAUSE]);
        assert_eq!(bench.read("same.jsonl"), "");
        to_same().stderr(same()).assert().code(2);
        assert!(bench.read("same.jsonl").contains(CAUSE));
        assert_refused(bench.run(&format!("{command} --out /dev/stdout")), &[CAUSE]);
    }
    let mut discarding = bench.pocketbench("import bench.md --out /dev/null");
    discarding.stdout(File::create("/dev/null").unwrap()).assert().success();
}

#[test]
fn a_tilde_that_the_shell_leaves_is_the_home_folder() {
    let bench = bench();
    bench.write("prompts.txt", "Hi");
    let run = |arguments: &str| {
        let mut command = bench.pocketbench(arguments);
        command.current_dir(bench.path("runners")).env("HOME", bench.path(""));
        command.env("POCKETBENCH_HOME", "~/home").assert().success();
    };
    run("import ~/bench.md --out=~/out.jsonl");
    run("run --model=~/tiny.gguf --prompts=~/prompts.txt --threads 1 --rounds 1 --out=~/out.jsonl");
    run("run --resume --out ~/out.jsonl");
    run("report ~/out.jsonl --charts=~/charts");
    assert_eq!(bench.records("summary").len(), 2);
    assert!(bench.path("home/runs").exists() && bench.path("charts").exists());
    assert_eq!(bench.path("runners").read_dir().unwrap().count(), 0);
}

#[test]
fn an_import_onto_a_file_that_was_cut_off_leaves_it_readable_and_resumable() {
    let bench = bench();
    bench.run(&format!("run --model tiny.gguf --rounds 2 {QUICK}")).success();
    let whole = bench.read("out.jsonl");
    let torn = &whole[..whole.rfind(r#"{"schema":1,"type":"sample""#).unwrap() + 100];
    let printed = stdout(&bench.run("import bench.md").success());
    for is_redirected in [false, true] {
        if is_redirected {
            bench.write("out.jsonl", format!("{torn}{printed}"));
        } else {
            bench.write("out.jsonl", torn);
            bench.run("import bench.md --out out.jsonl").success();
        }
        assert!(stderr(&bench.run("report out.jsonl").success()).contains("left out"));
        bench.run("run --resume --out out.jsonl").success();
        assert_eq!(bench.summary_of("llamacpp")["rounds"], 2);
        assert!(stdout(&bench.run("report out.jsonl").success()).contains("llama-bench"));
    }
}
