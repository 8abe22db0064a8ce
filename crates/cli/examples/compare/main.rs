//! Checks that pocketbench doesn't slow an engine down, by timing it against that engine's own tool.
//!
//! The two run in alternating pairs of fresh processes, because a machine's speed drifts more over
//! minutes than the difference that is being looked for.

#[path = "../harness/command.rs"]
mod command;
mod peer;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use pocketbench_protocol::Engine;
use pocketbench_report::stats::paired_ratio;

use peer::Peer;

#[derive(Parser)]
#[command(about = "Time pocketbench against a peer on the same model, threads and depth")]
struct Args {
    /// For llamacpp, a llama-bench that was built for this CPU; otherwise a bare loop
    peer: PathBuf,
    #[arg(long, default_value = "llamacpp")]
    engine: Engine,
    /// A catalog name or a GGUF file; for ort, also an onnxruntime-genai export
    #[arg(long, default_value = pocketbench_models::DEFAULT_MODEL)]
    model: String,
    /// Use random weights in the catalog model's shapes
    #[arg(long)]
    synthetic: bool,
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u32).range(2..))]
    pairs: u32,
    /// [default: 4, or the core count if that is lower]
    #[arg(long)]
    threads: Option<usize>,
    /// The prompt's length, and so the depth that decoding starts at
    #[arg(long, default_value_t = 128, value_parser = clap::value_parser!(u32).range(1..1 << 20))]
    prompt_tokens: u32,
    #[arg(long, default_value_t = 64, value_parser = clap::value_parser!(u32).range(1..1 << 20))]
    decode_steps: u32,
    /// Fail if either ratio is below this
    #[arg(long, default_value_t = 0.97)]
    at_least: f64,
}

/// Prefill and decode, in tokens a second.
type Rates = [f64; 2];

/// What both sides are given.
struct Work {
    model: String,
    threads: usize,
    prompt_tokens: u32,
    decode_steps: u32,
}

fn main() -> ExitCode {
    match compare(&Args::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

fn compare(args: &Args) -> Result<bool> {
    let mut prepare = command::pocketbench()?;
    prepare.args(["models", "prepare", &args.model]).args(args.synthetic.then_some("--synthetic"));
    let work = Work {
        model: command::output(&mut prepare)?.trim_end().into(),
        threads: args.threads.unwrap_or(std::thread::available_parallelism()?.get().min(4)),
        prompt_tokens: args.prompt_tokens,
        decode_steps: args.decode_steps,
    };
    let peer = Peer::new(&args.peer, &args.engine, &work)?;

    let mut pairs = Vec::new();
    for pair in 1..=args.pairs {
        let (ours, theirs) = if pair % 2 == 0 {
            (ours(&args.engine, &work)?, peer.time(&work)?)
        } else {
            let theirs = peer.time(&work)?;
            (ours(&args.engine, &work)?, theirs)
        };
        eprintln!("pair {pair}: pocketbench {ours:.1?}, {} {theirs:.1?}", peer.name());
        pairs.push((ours, theirs));
    }

    println!("| | pocketbench tok/s | {} tok/s | ratio | 95% interval |", peer.name());
    println!("|---|--:|--:|--:|--:|");
    let mut passed = true;
    for (phase, name) in ["prefill", "decode"].into_iter().enumerate() {
        let rates: Vec<_> = pairs.iter().map(|(a, b)| (a[phase], b[phase])).collect();
        let ratio = paired_ratio(&rates).context("a rate was not a positive number")?;
        let (low, high) = ratio.interval.context("one pair gives no interval")?;
        let mean_log = rates.iter().map(|rate| rate.0.ln()).sum::<f64>() / rates.len() as f64;
        let (ours, ratio) = (mean_log.exp(), ratio.estimate);
        let theirs = ours / ratio;
        println!("| {name} | {ours:.1} | {theirs:.1} | {ratio:.3} | {low:.3} to {high:.3} |");
        passed &= ratio >= args.at_least;
    }
    Ok(passed)
}

fn ours(engine: &Engine, work: &Work) -> Result<Rates> {
    // Our first token comes from the prefill, so N decode steps make N + 1 tokens.
    let options = format!(
        "--engine {engine} --rounds 1 --no-check --threads {} --prompt-tokens {} --gen-tokens {}",
        work.threads,
        work.prompt_tokens,
        work.decode_steps + 1
    );
    let [row] = command::rows(command::run(&options)?.args(["--model", &work.model]))?;
    let rates = row.speed.prefill_tps.zip(row.speed.decode_tps);
    rates.map(Into::into).context("pocketbench measured no rate")
}
