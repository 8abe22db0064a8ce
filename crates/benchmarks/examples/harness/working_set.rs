//! A long context's working set is extended from a shorter fill. This fills all of it.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use pocketbench_protocol::{Bytes, Footprint};
use serde_json::Value;

use super::{command, rows, wrap};

pub(crate) fn compare(engine: &str, context: u32, options: &[String]) -> Result<()> {
    let cell = format!("--engine {engine} --context {context} --prompt-tokens 64 --gen-tokens 4");
    let (mut run, folder) = (command::run(&cell)?, tempfile::tempdir()?);
    run.args(["--rounds", "1", "--no-check"]).args(options);
    let [runner, log] = wrap(&mut run, engine, folder.path(), r#"tee -a "$LOG" | "$RUNNER""#)?;
    let [row] = rows(&mut run)?;
    let ours = row.cell.working_set_bytes.context("no working set")?.as_mib();

    let jobs = fs::read_to_string(log)?;
    let job = |word| jobs.lines().find(|line| line.contains(word)).context("a job was not sent");
    let mut fill: Value = job("fill_context")?.parse()?;
    fill["tokens"] = context.into();
    let mut runner = Command::new(runner).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    writeln!(runner.stdin.as_ref().context("no input")?, "{}\n{fill}", job("watch_memory")?)?;
    let events = BufReader::new(runner.stdout.take().context("no output")?);
    let mut events = events.lines().map_while(Result::ok);
    let answer = events.find(|line| line.contains("context_filled") || line.contains("\"error\""));
    let answer = answer.context("the runner ended")?;
    let Footprint { peak_held_bytes, mapped_bytes, .. } =
        serde_json::from_str(&answer).context(answer)?;
    let status = fs::read_to_string(format!("/proc/{}/status", runner.id()))?;
    let peak = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1);
    let peak = Bytes::from_kib(peak.context("no VmHWM")?.parse()?).as_mib();
    runner.wait()?;

    let (short, filled) = (
        row.peak_rss_bytes.context("no peak RSS")?.as_mib(),
        peak_held_bytes.as_mib() + mapped_bytes.as_mib(),
    );
    println!(
        "{engine}: working set {ours:.0} MiB, filled {filled:.0} MiB, {:+.1}%; peak RSS {short:.0} MiB, \
         filled {peak:.0} MiB",
        (ours / filled - 1.0) * 100.0
    );
    Ok(())
}
