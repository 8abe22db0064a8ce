//! Starts the `pocketbench` that was built with this example.

use std::path::Path;
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, anyhow, ensure};
use pocketbench_results::Summary;

pub(crate) fn pocketbench() -> Result<Command> {
    let example = std::env::current_exe()?;
    let folder = example.parent().and_then(Path::parent).context("no build folder")?;
    Ok(Command::new(folder.join("pocketbench")))
}

/// `pocketbench run`, with options that are split at spaces.
pub(crate) fn run(options: &str) -> Result<Command> {
    let mut command = pocketbench()?;
    command.arg("run").args(options.split_whitespace());
    Ok(command)
}

/// What a [`run`] of `N` cells has stored.
pub(crate) fn rows<const N: usize>(results: &Path) -> Result<[Summary; N]> {
    let rows = pocketbench_results::read(&[results.into()])?.rows;
    rows.try_into().map_err(|rows: Vec<_>| anyhow!("expected {N} rows, and got {}", rows.len()))
}

pub(crate) fn output(command: &mut Command) -> Result<String> {
    let output = command.stdin(Stdio::null()).output();
    stdout(command, output.with_context(|| cannot_start(command))?)
}

pub(crate) fn cannot_start(command: &Command) -> String {
    format!("can't start {}", command.get_program().display())
}

/// Of a command that has ended well.
pub(crate) fn stdout(command: &Command, output: Output) -> Result<String> {
    let (program, stderr) =
        (command.get_program().display(), String::from_utf8_lossy(&output.stderr));
    ensure!(output.status.success(), "{program} ended with {}: {}", output.status, stderr.trim());
    Ok(String::from_utf8(output.stdout)?)
}
