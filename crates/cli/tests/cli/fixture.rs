//! A scratch folder with a tiny model in it, to run pocketbench in.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use assert_cmd::assert::{Assert, OutputAssertExt};
use pocketbench_models::Quant;
use pocketbench_models::synthetic::write_tiny;
use pocketbench_testkit::{Specimen, write_specimen};
use serde_json::Value;
use tempfile::TempDir;

pub const POCKETBENCH: &str = env!("CARGO_BIN_EXE_pocketbench");
/// The quickest run there is, into `out.jsonl`.
pub const QUICK: &str = "--threads 1 --prompt-tokens 16 --gen-tokens 4 --out out.jsonl";

pub const ENGINES: [&str; 4] = ["llamacpp", "candle", "mistralrs", "ort"];

/// The folder, and a temporary one of its own: runs that share that take turns on the host.
pub struct Fixture(TempDir, TempDir);

impl Fixture {
    pub fn new() -> Self {
        let fixture = Self(TempDir::new().unwrap(), TempDir::new().unwrap());
        write_tiny(&fixture.path("tiny.gguf"), Quant::F16).unwrap();
        fs::create_dir(fixture.path("runners")).unwrap();
        fixture
    }

    /// Also with these models, by the names of their files.
    pub fn with(specimens: &[(&str, Specimen)]) -> Self {
        let fixture = Self::new();
        for (name, specimen) in specimens {
            let path = fixture.path(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            write_specimen(&path, *specimen).unwrap();
        }
        fixture
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn temporary_folder(&self) -> &Path {
        self.1.path()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// `program`, in the folder and with caches of its own.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .current_dir(self.0.path())
            .env("POCKETBENCH_HOME", self.path("home"))
            .env("POCKETBENCH_RUNNERS", self.path("runners"))
            .env("TMPDIR", self.temporary_folder())
            .env("RUST_BACKTRACE", "1")
            .env_remove("COLUMNS")
            .env_remove("ANDROID_SERIAL");
        command
    }

    /// pocketbench, with arguments that are split at spaces.
    pub fn pocketbench(&self, arguments: &str) -> Command {
        let mut command = self.command(POCKETBENCH);
        command.args(arguments.split_whitespace());
        command
    }

    pub fn run(&self, arguments: &str) -> Assert {
        self.pocketbench(arguments).assert()
    }

    /// The records of one type in `out.jsonl`. Tests take each other's cores, so a disturbed sample
    /// that was repeated is left out.
    pub fn records(&self, kind: &str) -> Vec<Value> {
        let all = self.all_records(kind);
        let is_repeated =
            |at: usize| all.get(at + 1).is_some_and(|next| next["repeat"].is_number());
        let kept = all
            .iter()
            .enumerate()
            .filter(|&(at, record)| record["disturbed"].is_null() || !is_repeated(at));
        kept.map(|(_, record)| record.clone()).collect()
    }

    pub fn all_records(&self, kind: &str) -> Vec<Value> {
        let text = self.read("out.jsonl");
        let records = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        records.filter(|record| record["type"] == kind).collect()
    }

    pub fn summary_of(&self, engine: &str) -> Value {
        self.records("summary").into_iter().rfind(|summary| summary["engine"] == engine).unwrap()
    }

    /// Adds an engine whose runner is a shell script that says hello and then does `body`.
    pub fn add_engine(&self, name: &str, body: &str) {
        let hello = serde_json::json!({
            "type": "hello",
            "protocol": 1,
            "engine": { "name": name, "version": "0", "backends": ["cpu"], "formats": ["gguf"] },
        });
        self.add_runner(name, &format!("echo '{hello}'\n{body}"));
    }

    /// Adds an engine whose runner is the shell script `body`.
    pub fn add_runner(&self, name: &str, body: &str) {
        let script = format!("runners/pocketbench-{name}");
        self.write("script", format!("#!/bin/sh\n{body}\n"));
        // Copied by another process: a file that we have open for writing while another test forks
        // can't be executed.
        self.command("cp").args(["script", &script]).assert().success();
        fs::set_permissions(self.path(&script), fs::Permissions::from_mode(0o755)).unwrap();
    }
}

pub fn checkout() -> PathBuf {
    // At run time, as a build folder may be shared between checkouts.
    Path::new(&std::env::var_os("CARGO_MANIFEST_DIR").unwrap()).join("../..")
}

/// The path of a catalog model, which is kept in the user's own caches from one test run to the next.
pub fn prepared(arguments: &[&str]) -> String {
    let mut command = Command::new(POCKETBENCH);
    stdout(&command.args(["models", "prepare"]).args(arguments).assert().success()).trim().into()
}

pub fn stdout(assert: &Assert) -> String {
    String::from_utf8_lossy(&assert.get_output().stdout).into_owned()
}

pub fn stderr(assert: &Assert) -> String {
    String::from_utf8_lossy(&assert.get_output().stderr).into_owned()
}

/// Exit status 2, nothing on standard output, and one line that holds each of `words`.
#[track_caller]
pub fn assert_refused(assert: Assert, words: &[&str]) {
    let assert = assert.code(2).stdout("");
    let message = stderr(&assert);
    assert!(message.starts_with("error: ") && message.lines().count() == 1, "{message}");
    for word in words {
        assert!(message.contains(word), "no {word:?} in {message}");
    }
}
