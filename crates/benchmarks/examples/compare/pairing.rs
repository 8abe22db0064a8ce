//! One pair of processes, ours and the peer's, in either way of running them.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use pocketbench_protocol::Engine;
use tempfile::NamedTempFile;

use crate::peer::Peer;
use crate::replay::{self, Replay};
use crate::turns::Turns;
use crate::{Phase, Work, command};

/// Ours and the peer's, in tokens a second.
pub(crate) type Rates = (f64, f64);

pub(crate) struct Pairing<'a> {
    pub(crate) engine: &'a Engine,
    pub(crate) work: &'a Work,
    pub(crate) peer: &'a Peer,
    /// Each pair gives rates for these, in this order.
    pub(crate) phases: &'a [Phase],
}

impl Pairing<'_> {
    pub(crate) fn in_sequence(&self, peer_first: bool) -> Result<Vec<Rates>> {
        let results = NamedTempFile::new()?;
        let theirs = || command::output(&mut self.theirs());
        let before = peer_first.then(theirs).transpose()?;
        command::output(&mut self.ours(results.path())?)?;
        let said = before.map_or_else(theirs, Ok)?;
        let [row] = command::rows(results.path())?;
        let rates = |&phase| {
            let ours = match phase {
                Phase::Prefill => row.speed.prefill_tps,
                Phase::Decode => row.speed.decode_tps,
            };
            Ok((ours.context("pocketbench measured no rate")?, self.peer.rate(&said, phase)?))
        };
        self.phases.iter().map(rates).collect()
    }

    /// Records a round, and runs a pair that only finds which side needs a head start.
    pub(crate) fn begin_turns(&self) -> Result<(Replay, Turns)> {
        let scratch = NamedTempFile::new()?;
        let replay = Replay::record(self.ours(scratch.path())?, self.engine)?;
        let mut turns = Turns::default();
        self.in_turns(&replay, &mut turns)?;
        Ok((replay, turns))
    }

    pub(crate) fn in_turns(&self, replay: &Replay, turns: &mut Turns) -> Result<Vec<Rates>> {
        let [ours, theirs] = turns.run([replay.command()?, self.theirs()])?;
        let rates = |&phase| {
            let own = replay::rate(&ours.said, phase)? / ours.share;
            Ok((own, self.peer.rate(&theirs.said, phase)? / theirs.share))
        };
        self.phases.iter().map(rates).collect()
    }

    fn theirs(&self) -> Command {
        let mut command = self.peer.command(self.work, self.phases);
        command.stdin(Stdio::null());
        command
    }

    fn ours(&self, results: &Path) -> Result<Command> {
        let Self { engine, work, .. } = self;
        // Our first token comes from the prefill, so N decode steps make N + 1 tokens.
        let steps = if self.phases.contains(&Phase::Decode) { work.decode_steps } else { 1 };
        let mut run = command::run(&format!(
            "--engine {engine} --rounds 1 --no-check --threads {} --prompt-tokens {} --gen-tokens {}",
            work.threads,
            work.prompt_tokens,
            steps + 1
        ))?;
        // The peer gets no second try either.
        run.args(["--throttle-repeats", "0"]);
        if work.depth > 0 {
            run.args(["--depth", &work.depth.to_string()]);
        }
        run.args(["--model", &work.model, "--out"]).arg(results);
        Ok(run)
    }
}
