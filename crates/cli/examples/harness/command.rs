//! Starts the `pocketbench` that was built with this example.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, ensure};
use pocketbench_protocol::Row;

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

/// Carries out a [`run`] of `N` cells.
pub(crate) fn rows<const N: usize>(run: &mut Command) -> Result<[Row; N]> {
    let results = tempfile::NamedTempFile::new()?;
    output(run.arg("--out").arg(results.path()))?;
    let rows = pocketbench_report::read_rows(&[results.path().into()])?.rows;
    rows.try_into().map_err(|rows: Vec<_>| anyhow!("expected {N} rows, and got {}", rows.len()))
}

pub(crate) fn output(command: &mut Command) -> Result<String> {
    let program = Path::new(command.get_program()).display().to_string();
    let output = command.stdin(Stdio::null()).output();
    let output = output.with_context(|| format!("can't start {program}"))?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} ended with {}: {}", output.status, stderr.trim());
    Ok(String::from_utf8(output.stdout)?)
}
