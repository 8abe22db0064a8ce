//! Downloads a package with its registry's own client, which knows the user's mirrors and proxies.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use pocketbench_device::lookup::files_in;
use pocketbench_manifest::Client;

const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };
const MAVEN: &str = if cfg!(windows) { "mvn.cmd" } else { "mvn" };

/// Returns the archive, which it puts in the empty `folder`.
pub(super) fn download(
    client: &Client,
    package: &str,
    version: &str,
    folder: &Path,
) -> Result<PathBuf> {
    let (name, remedy) = match client {
        Client::Pip { .. } => ("pip", "`sudo apt install python3-pip` or `brew install python`"),
        Client::Maven { .. } => ("Maven", "`sudo apt install maven` or `brew install maven`"),
    };
    // Python without pip fails just as a download does.
    let probe = command(client, folder).arg("--version").output();
    ensure!(
        probe.is_ok_and(|output| output.status.success()),
        "{name} does not run: install it ({remedy})"
    );

    let mut command = command(client, folder);
    command.args(arguments(client, package, version, folder)).stdout(io::stderr());
    let status = command.status().with_context(|| format!("cannot run {name}"))?;
    ensure!(status.success(), "{name} could not download it: see its errors above");
    files_in(folder)?.pop().with_context(|| format!("{name} left no file: try again"))
}

/// Both would act on a project in the user's current folder.
fn command(client: &Client, folder: &Path) -> Command {
    let (program, arguments): (_, &[&str]) = match client {
        Client::Pip { .. } => (PYTHON, &["-m", "pip", "--disable-pip-version-check"]),
        Client::Maven { .. } => (MAVEN, &["--batch-mode"]),
    };
    let mut command = Command::new(program);
    command.args(arguments).current_dir(folder).stdin(Stdio::null());
    command
}

fn arguments(client: &Client, package: &str, version: &str, folder: &Path) -> Vec<String> {
    match client {
        Client::Pip { platform, python } => vec![
            "download".into(),
            "--quiet".into(),
            "--no-deps".into(),
            "--only-binary=:all:".into(),
            "--implementation=cp".into(),
            format!("--platform={platform}"),
            format!("--python-version={python}"),
            "--dest=.".into(),
            format!("{package}=={version}"),
        ],
        Client::Maven { packaging } => vec![
            "--quiet".into(),
            "dependency:copy".into(),
            format!("-Dartifact={package}:{version}:{packaging}"),
            // With no project, Maven has no base for a relative path.
            format!("-DoutputDirectory={}", folder.display()),
        ],
    }
}
