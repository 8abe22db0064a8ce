//! Checks that pocketbench doesn't slow an engine down, by timing it against that engine's own tool.
//!
//! The two run in pairs of fresh processes, one after the other or [in turns](turns), because a
//! machine's speed drifts more over minutes than the difference that is being looked for.

#![allow(clippy::print_stderr, reason = "a tool for developers")]

#[path = "../harness/command.rs"]
mod command;
mod pairing;
mod peer;
mod replay;
mod turns;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use pairing::{Pairing, Rates};
use peer::Peer;
use pocketbench_protocol::Engine;
use pocketbench_results::stats::paired_ratio;

#[derive(Parser)]
#[command(about = "Time pocketbench against a peer on the same model, threads and depth")]
struct Args {
    /// For llamacpp, a llama-bench that was built for this CPU; otherwise a bare loop
    peer: PathBuf,
    #[arg(long, default_value = "llamacpp")]
    engine: Engine,
    /// A catalog name or a GGUF file; for ort, also an onnxruntime-genai export; for litertlm, a bundle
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
    /// Tokens that are cached before the prompt (llamacpp)
    #[arg(long, default_value_t = 0, value_parser = clap::value_parser!(u32).range(..1 << 20))]
    depth: u32,
    /// The prompt's length; decoding starts after it
    #[arg(long, default_value_t = 128, value_parser = clap::value_parser!(u32).range(1..1 << 20))]
    prompt_tokens: u32,
    #[arg(long, default_value_t = 64, value_parser = clap::value_parser!(u32).range(1..1 << 20))]
    decode_steps: u32,
    /// Run the runner alone and the peer at once, in turns of 20 ms, which cancels most of the drift (Linux)
    #[arg(long)]
    in_turns: bool,
    /// Write each pair's rates to this file
    #[arg(long, value_name = "FILE.csv")]
    out: Option<PathBuf>,
    /// Fail if either ratio is below this
    #[arg(long, default_value_t = 0.97)]
    at_least: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Prefill,
    Decode,
}

impl Phase {
    const BOTH: [Self; 2] = [Self::Prefill, Self::Decode];

    fn name(self) -> &'static str {
        match self {
            Self::Prefill => "prefill",
            Self::Decode => "decode",
        }
    }
}

/// What both sides are given.
struct Work {
    model: String,
    threads: usize,
    depth: u32,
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
        depth: args.depth,
        prompt_tokens: args.prompt_tokens,
        decode_steps: args.decode_steps,
    };
    let peer = Peer::new(&args.peer, &args.engine, &work)?;

    let mut rates: [Vec<Rates>; 2] = Default::default();
    for &phases in peer.processes() {
        let pairing = Pairing { engine: &args.engine, work: &work, peer: &peer, phases };
        let mut in_turns = args.in_turns.then(|| pairing.begin_turns()).transpose()?;
        for pair in 1..=args.pairs {
            let measured = match &mut in_turns {
                Some((replay, turns)) => pairing.in_turns(replay, turns)?,
                None => pairing.in_sequence(pair % 2 == 1)?,
            };
            for (&phase, (ours, theirs)) in phases.iter().zip(measured) {
                let (name, peer) = (phase.name(), peer.name());
                eprintln!("{name} pair {pair}: pocketbench {ours:.1}, {peer} {theirs:.1}");
                rates[phase as usize].push((ours, theirs));
            }
        }
    }

    if let Some(path) = &args.out {
        std::fs::write(path, as_csv(&rates))
            .with_context(|| format!("can't write {}", path.display()))?;
    }

    println!("| | pocketbench tok/s | {} tok/s | ratio | 95% interval |", peer.name());
    println!("|---|--:|--:|--:|--:|");
    let mut passed = true;
    for (name, rates) in Phase::BOTH.map(Phase::name).into_iter().zip(rates) {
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

fn as_csv([prefill, decode]: &[Vec<Rates>; 2]) -> String {
    let header = "pair,prefill_tok_s,benchmark_prefill_tok_s,decode_tok_s,benchmark_decode_tok_s\n";
    let lines = (1..).zip(prefill.iter().zip(decode)).map(|(pair, (prefill, decode))| {
        format!("{pair},{:.3},{:.3},{:.3},{:.3}\n", prefill.0, prefill.1, decode.0, decode.1)
    });
    [header.to_owned()].into_iter().chain(lines).collect()
}
