//! A scratch folder with scripted runners, and what it takes to make its output alike on any machine.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use pocketbench_models::Quant;
use pocketbench_models::synthetic::write_tiny;
use regex::Regex;
use serde_json::Value;
use tempfile::TempDir;

/// With the command that is run in it.
pub struct Folder(TempDir, PathBuf);

pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn checkout() -> PathBuf {
    Path::new(&env::var_os("CARGO_MANIFEST_DIR").unwrap()).join("../..")
}

impl Folder {
    pub fn new() -> Self {
        let folder = Self(TempDir::new().unwrap(), env!("CARGO_BIN_EXE_pocketbench").into());
        write_tiny(&folder.path("tiny.gguf"), Quant::Q4_0).unwrap();
        symlink(checkout(), folder.path("checkout")).unwrap();
        fs::create_dir(folder.path("runners")).unwrap();
        folder
    }

    /// The command is copied, so that it has no other runners beside it.
    pub fn with_scripted_runners() -> Self {
        let (mut folder, script) =
            (Self::new(), checkout().join("crates/cli/tests/snapshots/runner.py"));
        for engine in ["llamacpp", "toy"] {
            symlink(&script, folder.path(&format!("runners/pocketbench-{engine}"))).unwrap();
        }
        assert!(Command::new("cp").arg(&folder.1).arg(folder.path("")).status().unwrap().success());
        folder.1 = folder.path("pocketbench");
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        let text = fs::read_to_string(self.path(name)).unwrap();
        text.replace(self.0.path().to_str().unwrap(), ".")
    }

    pub fn run(&self, arguments: &str) -> Output {
        self.run_with(&[], arguments)
    }

    pub fn run_with(&self, variables: &[(&str, &str)], arguments: &str) -> Output {
        let output = Command::new(&self.1)
            .args(arguments.split_whitespace())
            .current_dir(&self.0)
            .env("POCKETBENCH_HOME", self.path("home"))
            .env("POCKETBENCH_RUNNERS", self.path("runners"))
            .env("HF_HUB_CACHE", self.path("hub"))
            .env("HF_HUB_OFFLINE", "1")
            .env("TMPDIR", self.0.path())
            .env_remove("COLUMNS")
            .envs(variables.iter().copied())
            .output()
            .unwrap();
        Output {
            code: output.status.code().unwrap(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// The command, what it printed, and any status but 0.
    pub fn show(&self, arguments: &str) -> String {
        let Output { code, stdout, stderr } = self.run(arguments);
        let status = if code == 0 { String::new() } else { format!("{stderr}status {code}\n") };
        format!("$ {arguments}\n{stdout}{status}\n")
    }
}

pub fn replace(text: &str, pattern: &str, with: &str) -> String {
    Regex::new(pattern).unwrap().replace_all(text, with).into()
}

/// JSON lines with their keys sorted, and without the fields of these names at any depth.
pub fn without(fields: &[&str], lines: &str) -> String {
    fn strip(value: &mut Value, fields: &[&str]) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| strip(item, fields)),
            Value::Object(object) => {
                object.retain(|name, _| !fields.contains(&name.as_str()));
                object.values_mut().for_each(|value| strip(value, fields));
            }
            _ => {}
        }
    }
    let values = serde_json::Deserializer::from_str(lines).into_iter::<Value>();
    let lines = values.map(|value| {
        let mut value = value.unwrap();
        strip(&mut value, fields);
        value.sort_all_objects();
        format!("{value}\n")
    });
    lines.collect()
}
