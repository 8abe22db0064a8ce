//! Measures the harness itself: what it costs, and whether its figures and verdicts hold.

#![allow(clippy::print_stderr, reason = "a tool for developers")]

mod command;
mod null;
mod working_set;

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;
use std::{env, fs, process};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use null::{IDLE_STEP, Null, Runners, VOCABULARY};
use pocketbench_results::stats::Outcome;
use pocketbench_results::{Summary, metric, ratio};

#[derive(Parser)]
#[command(about = "Measure the harness itself, on a quiet Linux machine")]
enum Args {
    /// The harness's work in one decode step, token choice included
    Step,
    /// The CPU use of every process while an engine sleeps through a case
    Monitoring {
        #[arg(long, default_value = "host")]
        device: String,
        #[arg(long, default_value_t = 40, value_parser = clap::value_parser!(u16).range(1..700))]
        seconds: u16,
    },
    /// Each runner's peak RSS, beside what GNU time sees of the same process
    Memory {
        #[arg(long, value_delimiter = ',', default_value = "llamacpp,candle,mistralrs,ort")]
        engine: Vec<String>,
    },
    /// Each engine's working set, beside what it takes to really fill the context
    WorkingSet {
        #[arg(long, value_delimiter = ',', default_value = "llamacpp,candle,mistralrs,ort")]
        engine: Vec<String>,
        #[arg(long, default_value_t = 4096)]
        context: u32,
        /// Further options of `run`, after `--`
        options: Vec<String>,
    },
    /// How often two identical cells of one run are called different
    Twins {
        #[arg(long, default_value_t = 20)]
        runs: u32,
    },
}

fn main() -> process::ExitCode {
    let program = env::current_exe().unwrap_or_default();
    let measured = match program.file_name().and_then(|name| name.to_str()) {
        Some("pocketbench-null") => return pocketbench_runner::main::<Null<false>>(),
        Some("pocketbench-idle") => return pocketbench_runner::main::<Null<true>>(),
        _ => match Args::parse() {
            Args::Step => step(),
            Args::Monitoring { device, seconds } => monitoring(&device, seconds),
            Args::Memory { engine } => engine.iter().try_for_each(|engine| memory(engine)),
            Args::WorkingSet { engine, context, options } => {
                engine.iter().try_for_each(|engine| working_set::compare(engine, context, &options))
            }
            Args::Twins { runs } => twins(runs),
        },
    };
    if let Err(error) = measured {
        eprintln!("error: {error:#}");
        return process::ExitCode::from(2);
    }
    process::ExitCode::SUCCESS
}

/// Carries out a run of `N` cells.
fn rows<const N: usize>(run: &mut Command) -> Result<[Summary; N]> {
    let results = tempfile::NamedTempFile::new()?;
    command::output(run.arg("--out").arg(results.path()))?;
    command::rows(results.path())
}

fn step() -> Result<()> {
    let runners = Runners::new()?;
    let [row] = rows(&mut runners.run("--engine null --gen-tokens 4000 --rounds 10")?)?;
    let (rate, noise) = row.speed.decode_tps.zip(row.noise.decode_tps).context("no decode rate")?;
    println!("{:.1} µs ±{:.0}% a step, with {VOCABULARY} logits", 1e6 / rate, noise * 100.0);
    Ok(())
}

/// Read inside one case, because the cost of starting a run varies by more than is being measured.
fn monitoring(device: &str, seconds: u16) -> Result<()> {
    /// Left out at each end of the round, which begins with a load and a warm-up.
    const MARGIN: Duration = Duration::from_secs(5);
    let (runners, results) = (Runners::new()?, tempfile::NamedTempFile::new()?);
    let window = Duration::from_secs(seconds.into());
    let tokens = (window + 2 * MARGIN).div_duration_f64(IDLE_STEP) as u32;
    let mut run = runners.run(&format!("--engine idle --rounds 1 --gen-tokens {tokens}"))?;
    run.args(["--device", device, "--out"]).arg(results.path());
    let mut run = run.stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;

    let mut said = BufReader::new(run.stderr.take().context("no standard error")?).lines();
    let before_round = said.by_ref().map_while(Result::ok);
    let mut log: Vec<_> = before_round.take_while(|line| !line.starts_with("round ")).collect();
    sleep(MARGIN);
    let (used, running) = (percent_of_a_core(window)?, run.try_wait()?.is_none());
    log.extend(said.map_while(Result::ok));
    ensure!(run.wait()?.success() && running, "the run did not last: {}", log.join("\n"));
    // The system's own daemons can take more than a run does.
    let idle = percent_of_a_core(window)?;
    println!("{used:.2}% of one core over {seconds} s, and {idle:.2}% with no run");
    Ok(())
}

fn percent_of_a_core(window: Duration) -> Result<f64> {
    let before = cpu_seconds_of_all()?;
    sleep(window);
    Ok((cpu_seconds_of_all()? - before) / window.as_secs_f64() * 100.0)
}

/// With their ended children. On the virtual phone that takes in adb and the phone's own shells.
fn cpu_seconds_of_all() -> Result<f64> {
    /// Linux's unit for these on every architecture that Rust supports.
    const TICKS_A_SECOND: f64 = 100.0;
    /// utime, stime, cutime and cstime, counted from the field after the program's name.
    const TIMES: std::ops::Range<usize> = 11..15;
    let mut ticks = 0;
    for entry in fs::read_dir("/proc")?.flatten() {
        let is_process = entry.file_name().to_string_lossy().parse::<u32>().is_ok();
        if is_process && let Ok(stat) = fs::read_to_string(entry.path().join("stat")) {
            let fields: Vec<_> = stat.rsplit(')').next().unwrap_or("").split_whitespace().collect();
            for time in fields.get(TIMES).context("a process's stat file is too short")? {
                ticks += time.parse::<u64>()?;
            }
        }
    }
    Ok(ticks as f64 / TICKS_A_SECOND)
}

/// Has `run` start `script` as the engine's runner, with the real one in `$RUNNER` and a file for
/// its own use in `$LOG`. Gives those two.
fn wrap(run: &mut Command, engine: &str, folder: &Path, script: &str) -> Result<[PathBuf; 2]> {
    let name = format!("pocketbench-{engine}");
    let (wrapper, log) = (folder.join(&name), folder.join("log"));
    fs::write(&wrapper, format!("#!/bin/sh\n{script}\n"))?;
    fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o755))?;
    let runner = Path::new(run.get_program()).with_file_name(name);
    run.env("POCKETBENCH_RUNNERS", folder).env("LOG", &log).env("RUNNER", &runner);
    Ok([runner, log])
}

fn memory(engine: &str) -> Result<()> {
    let options = format!("--engine {engine} --rounds 1 --prompt-tokens 128 --gen-tokens 32");
    let (mut run, folder) = (command::run(&options)?, tempfile::tempdir()?);
    let script = r#"exec /usr/bin/time -f %M -a -o "$LOG" "$RUNNER""#;
    let [_, log] = wrap(&mut run, engine, folder.path(), script)?;
    let [row] = rows(&mut run)?;

    // The round is the last process of a run.
    let kib: f64 = fs::read_to_string(log)?.lines().last().context("time saw nothing")?.parse()?;
    let (ours, theirs) = (row.peak_rss_bytes.context("no peak RSS")?.as_mib(), kib / 1024.0);
    println!(
        "{engine}: {ours:.1} MiB, time {theirs:.1} MiB, {:+.2}%",
        (ours / theirs - 1.0) * 100.0
    );
    Ok(())
}

fn twins(runs: u32) -> Result<()> {
    // llama.cpp rounds a context up to a multiple of 256, so these two cells do the same work.
    let options = "--engine llamacpp --context 255,256 --prompt-tokens 64 --gen-tokens 32";
    let mut different = [(metric::DECODE, 0), (metric::PREFILL, 0)];
    for _ in 0..runs {
        let [first, second] = rows(&mut command::run(options)?)?;
        for (metric, count) in &mut different {
            let verdict = ratio::of(&first, &second, *metric)?.verdict;
            *count += u32::from(matches!(verdict, Outcome::Higher | Outcome::Lower));
        }
    }
    for (metric, count) in different {
        println!("{}: called different in {count} of {runs} runs", metric.name);
    }
    Ok(())
}
