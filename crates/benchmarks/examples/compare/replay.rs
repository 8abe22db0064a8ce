//! A round that the runner repeats by itself. pocketbench can't take turns, as it throws away any sample
//! in which it or its runner was stopped.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow};
use pocketbench_protocol::{Engine, Event};
use pocketbench_results::{Sample, rates};
use tempfile::TempDir;

use crate::{Phase, command};

/// Stands in for the runner. Each process starts a new file, and the round's is the last.
const RECORDER: &str = "#!/bin/sh\nrm -f \"$JOBS\"\ntee \"$JOBS\" | \"$RUNNER\"\n";
const JOBS: &str = "jobs.jsonl";

pub(crate) struct Replay {
    folder: TempDir,
    runner: PathBuf,
}

impl Replay {
    /// Keeps the jobs that this `run` of one round sends to the runner.
    pub(crate) fn record(mut run: Command, engine: &Engine) -> Result<Self> {
        let (folder, name) = (tempfile::tempdir()?, format!("pocketbench-{engine}"));
        let recorder = folder.path().join(&name);
        fs::write(&recorder, RECORDER)?;
        fs::set_permissions(&recorder, fs::Permissions::from_mode(0o755))?;
        let runner = Path::new(run.get_program()).with_file_name(name);
        run.env("POCKETBENCH_RUNNERS", folder.path());
        command::output(run.env("JOBS", folder.path().join(JOBS)).env("RUNNER", &runner))?;
        Ok(Self { folder, runner })
    }

    pub(crate) fn command(&self) -> Result<Command> {
        let mut runner = Command::new(&self.runner);
        runner.stdin(File::open(self.folder.path().join(JOBS))?);
        Ok(runner)
    }
}

/// From what a replay has printed. Its first answer is the warm-up's, and its second the case's.
pub(crate) fn rate(said: &str, phase: Phase) -> Result<f64> {
    let mut traces = said.lines().filter_map(|line| match serde_json::from_str(line) {
        Ok(Event::Generated(generated)) => Some(generated.trace),
        _ => None,
    });
    let trace = traces.nth(1).with_context(|| format!("the runner timed no case: {said}"))?;
    let sample = Sample { trace, ..Sample::default() };
    let rate = match phase {
        Phase::Prefill => rates::prefill_tps(&sample),
        Phase::Decode => rates::decode_tps(&sample),
    };
    rate.map_err(|why| anyhow!("the runner measured no rate: {why}"))
}
