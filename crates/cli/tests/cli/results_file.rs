//! Where `--out` leads, and what it may not spoil.

use std::fs::File;

use assert_cmd::assert::OutputAssertExt;

use crate::fixture::{Fixture, QUICK, assert_refused, stderr, stdout};

const TABLE: &str = "\
| model | size | params | backend | threads | test | t/s |
| ----- | ---: | -----: | ------- | ------: | ---: | --: |
| llama 1B Q4_0 | 1.50 GiB | 1.24 B | CPU | 4 | pp64 | 300.25 ± 1.00 |
";

const WRITERS: [&str; 3] = ["run --model tiny.gguf", "tune --model tiny.gguf", "import bench.md"];

fn fixture() -> Fixture {
    let fixture = Fixture::new();
    fixture.write("bench.md", TABLE);
    fixture
}

#[test]
fn another_programs_json_lines_and_a_dash_are_refused() {
    let (fixture, data) = (fixture(), "{\"id\":1,\"meta\":{\"schema\":2},\"prompt\":\"Hi\"}\n");
    fixture.write("data.jsonl", data);
    for command in WRITERS {
        assert_refused(fixture.run(&format!("{command} --out data.jsonl")), &["not pocketbench"]);
        assert_refused(fixture.run(&format!("{command} --out -")), &["give --out a file name"]);
    }
    assert_eq!((fixture.read("data.jsonl").as_str(), fixture.path("-").exists()), (data, false));
}

#[test]
fn a_file_that_is_also_printed_to_is_refused() {
    const CAUSE: &str = "is also standard output or error";
    let fixture = fixture();
    let same = || File::create(fixture.path("same.jsonl")).unwrap();
    for command in WRITERS {
        let to_same = || fixture.pocketbench(&format!("{command} --out same.jsonl"));
        assert_refused(to_same().stdout(same()).assert(), &[CAUSE]);
        assert_eq!(fixture.read("same.jsonl"), "");
        to_same().stderr(same()).assert().code(2);
        assert!(fixture.read("same.jsonl").contains(CAUSE));
        assert_refused(fixture.run(&format!("{command} --out /dev/stdout")), &[CAUSE]);
    }
    let mut discarding = fixture.pocketbench("import bench.md --out /dev/null");
    discarding.stdout(File::create("/dev/null").unwrap()).assert().success();
}

#[test]
fn a_tilde_that_the_shell_leaves_is_the_home_folder() {
    let fixture = fixture();
    fixture.write("prompts.txt", "Hi");
    let run = |arguments: &str| {
        let mut command = fixture.pocketbench(arguments);
        command.current_dir(fixture.path("runners")).env("HOME", fixture.path(""));
        command.env("POCKETBENCH_HOME", "~/home").assert().success();
    };
    run("import ~/bench.md --out=~/out.jsonl");
    run("run --model=~/tiny.gguf --prompts=~/prompts.txt --threads 1 --rounds 1 --out=~/out.jsonl");
    run("run --resume --out ~/out.jsonl");
    run("report ~/out.jsonl --charts=~/charts");
    assert_eq!(fixture.records("summary").len(), 2);
    assert!(fixture.path("home/runs").exists() && fixture.path("charts").exists());
    assert_eq!(fixture.path("runners").read_dir().unwrap().count(), 0);
}

#[test]
fn an_import_onto_a_file_that_was_cut_off_leaves_it_readable_and_resumable() {
    let fixture = fixture();
    fixture.run(&format!("run --model tiny.gguf --rounds 2 {QUICK}")).success();
    let whole = fixture.read("out.jsonl");
    let torn = &whole[..whole.rfind(r#"{"schema":1,"type":"sample""#).unwrap() + 100];
    let printed = stdout(&fixture.run("import bench.md").success());
    for is_redirected in [false, true] {
        if is_redirected {
            fixture.write("out.jsonl", format!("{torn}{printed}"));
        } else {
            fixture.write("out.jsonl", torn);
            fixture.run("import bench.md --out out.jsonl").success();
        }
        assert!(stderr(&fixture.run("report out.jsonl").success()).contains("left out"));
        fixture.run("run --resume --out out.jsonl").success();
        assert_eq!(fixture.summary_of("llamacpp")["rounds"], 2);
        assert!(stdout(&fixture.run("report out.jsonl").success()).contains("llama-bench"));
    }
}
