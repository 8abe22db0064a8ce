//! Runs cargo in the checkout, and reads what it reports.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use pocketbench_device::program_file;
use pocketbench_device::sdk::path_variable;
use serde::Deserialize;
use serde_json::Value;
use walkdir::WalkDir;

pub(crate) struct Cargo<'a> {
    checkout: &'a Path,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Built {
    pub executable: PathBuf,
    /// Each build script's OUT_DIR. The copies of their libraries in `target/` can be stale.
    pub out_dirs: Vec<PathBuf>,
}

impl<'a> Cargo<'a> {
    pub(crate) fn new(checkout: &'a Path) -> Self {
        Self { checkout }
    }

    pub(crate) fn check_installed(&self) -> Result<()> {
        output(self.tool("CARGO", "cargo").arg("--version")).map(drop)
    }

    pub(crate) fn check_target(&self, triple: &str) -> Result<()> {
        let mut rustc = self.tool("RUSTC", "rustc");
        let folder = output(rustc.args(["--print", "target-libdir", "--target", triple]))?;
        ensure!(
            Path::new(folder.trim()).is_dir(),
            "Rust's {triple} target is not installed: run `rustup target add {triple}`"
        );
        Ok(())
    }

    fn metadata(&self) -> Result<Value> {
        let mut cargo = self.tool("CARGO", "cargo");
        let json = output(cargo.args(["metadata", "--no-deps", "--format-version", "1"]))?;
        serde_json::from_str(&json).context("cannot read cargo's metadata")
    }

    /// llama.cpp's build script leaves links to nothing beside a runner, and fails on them when it runs again.
    pub(crate) fn clear_dead_links(&self, triple: &str) -> Result<()> {
        let metadata = self.metadata()?;
        let target = metadata["target_directory"].as_str().map(Path::new);
        target.map_or(Ok(()), |target| remove_dead_links(&target.join(triple).join("release")))
    }

    pub(crate) fn has_feature(&self, package: &str, feature: &str) -> Result<bool> {
        let metadata = self.metadata()?;
        let members = metadata["packages"].as_array().context("cannot read cargo's metadata")?;
        let member = members.iter().find(|member| member["name"] == package);
        Ok(member.is_some_and(|member| member["features"].get(feature).is_some()))
    }

    /// Downloads the crates of one package. `cargo fetch` would take those of every engine.
    pub(crate) fn fetch(&self, package: &str, features: &[&str], triple: &str) -> Result<()> {
        let mut tree = self.of_package(&["tree"], package, features);
        tree.args(["--target", triple, "--edges", "no-dev"]).stdout(Stdio::null());
        let status = tree.status().context("cannot run cargo")?;
        ensure!(status.success(), "cargo could not fetch {package}'s crates: see its errors above");
        Ok(())
    }

    pub(crate) fn build_command(&self, package: &str, features: &[&str]) -> Command {
        let mut command = self.of_package(&["build", "--release"], package, features);
        command.arg("--message-format=json-render-diagnostics");
        command
    }

    /// One package alone: cargo merges features across a selection, and would compile the engine again.
    fn of_package(&self, task: &[&str], package: &str, features: &[&str]) -> Command {
        let mut command = self.tool("CARGO", "cargo");
        command.args(task).args(["--locked", "-p", package]);
        command.args(features.iter().flat_map(|feature| ["--features", feature]));
        command
    }

    fn tool(&self, variable: &str, default: &str) -> Command {
        let mut command = Command::new(path_variable(variable).unwrap_or_else(|| default.into()));
        command.current_dir(self.checkout).stdin(Stdio::null());
        // The user's relative path starts at their folder, not at the checkout.
        if let Some(Ok(folder)) = path_variable("CARGO_TARGET_DIR").map(std::path::absolute) {
            command.env("CARGO_TARGET_DIR", folder);
        }
        command
    }
}

pub(crate) fn build(mut command: Command, package: &str) -> Result<Built> {
    let output = command.stderr(Stdio::inherit()).output().context("cannot run cargo")?;
    ensure!(output.status.success(), "cargo could not build {package}: see its errors above");
    parse_messages(&String::from_utf8_lossy(&output.stdout), package)
        .with_context(|| format!("the package {package} builds no program of that name"))
}

fn remove_dead_links(folder: &Path) -> Result<()> {
    let entries = WalkDir::new(folder).max_depth(2).into_iter().flatten();
    entries.filter(|entry| entry.path_is_symlink() && !entry.path().exists()).try_for_each(|link| {
        let path = link.path();
        std::fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))
    })
}

fn parse_messages(messages: &str, package: &str) -> Option<Built> {
    #[derive(Deserialize)]
    struct Message {
        executable: Option<PathBuf>,
        out_dir: Option<PathBuf>,
    }
    let (file, mut executable, mut out_dirs) = (program_file(package), None, Vec::new());
    for message in messages.lines().filter_map(|line| serde_json::from_str::<Message>(line).ok()) {
        executable = message.executable.filter(|path| path.ends_with(&file)).or(executable);
        out_dirs.extend(message.out_dir);
    }
    Some(Built { executable: executable?, out_dirs })
}

fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command
        .output()
        .with_context(|| format!("cannot run {program} (install Rust from https://rustup.rs)"))?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} failed: {}", stderr.lines().next().unwrap_or(""));
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

#[cfg(test)]
mod tests {
    use pocketbench_testkit::{damaged, seeded};
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_program_and_the_build_scripts_folders_are_found() {
        let messages = r#"{"reason":"compiler-artifact","executable":null}
{"reason":"build-script-executed","out_dir":"/t/build/sys-1/out"}
a macro printed this
{"reason":"compiler-artifact","executable":"/t/pocketbench-x"}
{"reason":"compiler-artifact","executable":"/t/other"}"#;
        let built = Built {
            executable: "/t/pocketbench-x".into(),
            out_dirs: vec!["/t/build/sys-1/out".into()],
        };
        assert_eq!(parse_messages(messages, "pocketbench-x"), Some(built));
        assert_eq!(parse_messages(messages, "pocketbench-y"), None);
    }

    #[test]
    #[cfg(unix)]
    fn only_links_to_nothing_are_removed() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        std::fs::create_dir(path("deps")).unwrap();
        std::fs::write(path("runner"), "").unwrap();
        for (link, to) in [("a.so", "a.so.0"), ("deps/a.so", "a.so.0"), ("alive", "runner")] {
            std::os::unix::fs::symlink(to, path(link)).unwrap();
        }
        remove_dead_links(folder.path()).unwrap();
        let is_left = |name| path(name).symlink_metadata().is_ok();
        assert_eq!(
            ["a.so", "deps/a.so", "alive", "runner"].map(is_left),
            [false, false, true, true]
        );
        remove_dead_links(&path("never-built")).unwrap();
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn damaged_messages_never_give_another_program(messages in damaged(
            "{\"out_dir\":\"/t/1/out\"}\n{\"executable\":\"/t/pocketbench-x\"}\n{\"executable\":\"/t/y\"}"
        )) {
            let built = parse_messages(&messages, "pocketbench-x");
            prop_assert!(built.is_none_or(|built| built.executable.ends_with(program_file("pocketbench-x"))));
        }
    }
}
