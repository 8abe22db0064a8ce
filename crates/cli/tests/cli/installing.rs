//! Copies that have no checkout. A script in cargo's place hands over the runners that are built.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use assert_cmd::assert::{Assert, OutputAssertExt};

use crate::fixture::{Fixture, POCKETBENCH, QUICK, assert_refused, stderr, stdout};

const CARGO: &str = r#"case $1 in
metadata) echo '{"packages":[]}' ;;
tree) echo "fetch-$4" >>"$BUILDS.all" ;;
build)
    echo "$5" >>"$BUILDS.all"
    [ "$5" != "$BROKEN" ] || exit 1
    [ -z "$VIRTUAL_PHONE_ROOT" ] || flock -n "$VIRTUAL_PHONE_ROOT/data/local/tmp/pocketbench/lock" true || exit
    test -f "crates/engine-${5#pocketbench-}/src/main.rs" && grep -q native .cargo/config.toml || exit
    echo "$5" >>"$BUILDS"
    cp "$BUILT/$5" . && echo "{\"executable\":\"$PWD/$5\"}" ;;
esac"#;

struct Installed(Fixture);

impl Installed {
    fn copied() -> Self {
        let fixture = Fixture::new();
        fs::create_dir(fixture.path("bin")).unwrap();
        fixture.command("cp").args([POCKETBENCH, "bin"]).assert().success();
        fixture.add_runner("cargo", CARGO);
        fs::rename(fixture.path("runners/pocketbench-cargo"), fixture.path("cargo")).unwrap();
        fixture.write("builds", "");
        Self(fixture)
    }

    fn by_cargo() -> Self {
        let copy = Self::copied();
        copy.0.write(".crates.toml", "[v1]\n\"pocketbench 0.1.0 (git+x)\" = [\"pocketbench\"]\n");
        copy
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = self.0.command(self.0.path("bin/pocketbench"));
        command.args(arguments.split_whitespace()).env("CARGO", self.0.path("cargo"));
        // Cargo puts the build folder on some systems' PATH, and a user may have runners there.
        let holds_runners = |folder: &PathBuf| folder.join("pocketbench-llamacpp").exists();
        let path = env::var_os("PATH").unwrap();
        let folders = env::split_paths(&path).filter(|folder| !holds_runners(folder));
        command.env("PATH", env::join_paths(folders).unwrap());
        command.env("BUILDS", self.0.path("builds"));
        command.env("BUILT", Path::new(POCKETBENCH).parent().unwrap());
        command
    }

    fn run(&self, arguments: &str) -> Assert {
        self.command(arguments).assert()
    }

    /// Since the last call.
    fn builds(&self) -> Vec<String> {
        let builds = self.0.read("builds").replace("pocketbench-", "");
        self.0.write("builds", "");
        builds.lines().map(String::from).collect()
    }
}

#[test]
fn a_copy_from_cargo_install_builds_each_runner_when_it_is_first_named() {
    let copy = Installed::by_cargo();
    let run = format!("run --model tiny.gguf --rounds 1 {QUICK}");
    copy.run(&format!("{run} --dry-run")).success();
    assert!(copy.builds().is_empty());

    copy.run(&format!("{run} --engine all")).success();
    assert_eq!(copy.builds(), ["llamacpp"]);
    assert_eq!(copy.0.records("summary").len(), 1);
    assert_eq!(copy.0.summary_of("llamacpp")["status"], "ok");

    copy.run(&run).success();
    assert!(copy.builds().is_empty());

    copy.run("generate --engine candle --model tiny.gguf --prompt a --gen-tokens 2").success();
    assert_eq!(copy.builds(), ["candle"]);
    copy.run(&format!("{run} --engine all")).success();
    assert_eq!(copy.0.summary_of("candle")["status"], "ok");

    // A runner that is there is kept, also when it lacks a backend that is asked for.
    copy.run(&format!("{run} --engine all --backend cpu,hexagon")).success();
    assert!(copy.builds().is_empty());
}

#[test]
fn all_is_fetched_before_anything_compiles_and_a_failed_build_or_download_is_a_row() {
    let copy = Installed::by_cargo();
    let mut run = copy
        .command(&format!("run --engine llamacpp,candle,ort --model tiny.gguf --rounds 1 {QUICK}"));
    run.env("BROKEN", "pocketbench-candle").env("POCKETBENCH_ORT_WHEEL", "absent.whl");
    let said = stderr(&run.assert().code(1));

    let order = copy.0.read("builds.all").replace("pocketbench-", "");
    assert_eq!(order, "fetch-llamacpp\nfetch-candle\nllamacpp\ncandle\n");
    let (before, _) = said.split_once("Compiling llamacpp for this machine: about ").unwrap();
    assert!(before.contains("ort for this machine won't be built"), "{said}");
    assert_eq!(copy.0.summary_of("llamacpp")["status"], "ok");
    for (engine, cause) in [("candle", "could not build"), ("ort", "cannot get libonnxruntime")] {
        let row = copy.0.summary_of(engine);
        assert!(
            row["status"] == "failed" && row["reason"].as_str().unwrap().contains(cause),
            "{row}"
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_phone_is_free_while_runners_compile() {
    let copy = Installed::by_cargo();
    let run = copy.command(&format!("run --device adb --model tiny.gguf --rounds 1 {QUICK}"));
    let mut on_phone = copy.0.command(crate::fixture::checkout().join("scripts/virtual-phone.sh"));
    on_phone.envs(run.get_envs().filter_map(|(name, value)| Some((name, value?))));
    on_phone.arg(run.get_program()).args(run.get_args()).assert().success();
    assert_eq!(copy.0.summary_of("llamacpp")["status"], "ok");
}

#[test]
fn any_other_copy_builds_only_when_told_to_and_says_how() {
    let copy = Installed::copied();
    let run = format!("run --model tiny.gguf --rounds 1 {QUICK}");
    assert_refused(copy.run(&run), &["pocketbench build llamacpp"]);
    assert!(copy.builds().is_empty());

    // The user's own workspace is not taken for a checkout.
    copy.0.write("Cargo.toml", "");
    fs::create_dir_all(copy.0.path("crates/theirs")).unwrap();
    copy.run("build llamacpp").success();
    copy.run(&run).success();
}

#[test]
fn a_missing_package_is_named_before_anything_compiles() {
    let copy = Installed::by_cargo();
    let found = copy.0.command("sh").args(["-c", "command -v bash"]).assert().success();
    std::os::unix::fs::symlink(stdout(&found).trim(), copy.0.path("bin/bash")).unwrap();
    copy.0.command("cp").args(["cargo", "bin"]).assert().success();

    let mut build = copy.command("build llamacpp");
    assert_refused(build.env("PATH", copy.0.path("bin")).assert(), &["install", "cmake"]);
    assert!(copy.builds().is_empty());
}

#[test]
fn each_shell_gets_completions_that_know_the_options() {
    let fixture = Fixture::new();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = stdout(&fixture.run(&format!("completions {shell}")).success());
        assert!(script.contains("prompt-tokens") && script.contains("fail-over"), "{shell}");
    }
    let ask = r#"eval "$("$0" completions bash)"
        COMP_WORDS=(pocketbench run --prompt-t) COMP_CWORD=2
        _pocketbench pocketbench --prompt-t run && echo "${COMPREPLY[@]}""#;
    let answer = fixture.command("bash").args(["-c", ask, POCKETBENCH]).assert().success();
    assert_eq!(stdout(&answer).trim(), "--prompt-tokens");
    assert_refused(fixture.run("completions csh"), &["bash"]);
}

#[test]
fn the_version_comes_second_and_names_the_commit_of_a_clone() {
    let said = stdout(&Fixture::new().run("--version").success());
    let words: Vec<_> = said.split_whitespace().collect();
    assert_eq!(words[..2], ["pocketbench", env!("CARGO_PKG_VERSION")]);
    let is_commit = |word: &&str| {
        let digits = word.trim_matches(['(', ')']);
        digits.len() >= 10 && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let is_clone = crate::fixture::checkout().join(".git").exists();
    assert_eq!(words.get(2).is_some_and(is_commit), is_clone, "{said}");
}

#[test]
fn off_a_terminal_a_run_prints_plain_lines() {
    let run = Fixture::new().run(&format!("run --model tiny.gguf --rounds 2 {QUICK}")).success();
    let said = stdout(&run) + &stderr(&run);
    assert!(!said.contains(|c: char| c.is_control() && c != '\n'), "{said:?}");
}
