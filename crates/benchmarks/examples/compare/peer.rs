//! The program that a runner is held against.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use pocketbench_models::{Quant, Quantizer, Store};
use pocketbench_protocol::Engine;
use serde::Deserialize;
use tempfile::TempDir;

use crate::{Phase, Work};

pub(crate) enum Peer {
    LlamaBench(PathBuf),
    /// Takes `MODEL THREADS PROMPT_TOKENS DECODE_STEPS`, and prints its two rates.
    Loop {
        program: PathBuf,
        model: PathBuf,
        _scratch: TempDir,
    },
}

impl Peer {
    pub(crate) fn new(program: &Path, engine: &Engine, work: &Work) -> Result<Self> {
        if engine == pocketbench_manifest::reference() {
            return Ok(Self::LlamaBench(program.into()));
        }
        ensure!(work.depth == 0, "--depth is for llamacpp: a bare loop starts with nothing cached");
        let scratch = tempfile::tempdir()?;
        let mut model = PathBuf::from(&work.model);
        if engine.as_str() == "ort" && model.extension().is_none_or(|extension| extension != "onnx")
        {
            model = onnx_twin(scratch.path(), work)?;
        }
        Ok(Self::Loop { program: program.into(), model, _scratch: scratch })
    }

    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::LlamaBench(_) => "llama-bench",
            Self::Loop { .. } => "bare loop",
        }
    }

    /// The phases that each of its processes times.
    pub(crate) fn processes(&self) -> &'static [&'static [Phase]] {
        match self {
            // It has one depth for all the tests of a process, and the prefill's is less.
            Self::LlamaBench(_) => &[&[Phase::Prefill], &[Phase::Decode]],
            Self::Loop { .. } => &[&Phase::BOTH],
        }
    }

    pub(crate) fn command(&self, work: &Work, phases: &[Phase]) -> Command {
        let (prompt, steps) = (work.prompt_tokens, work.decode_steps);
        let (Self::LlamaBench(program) | Self::Loop { program, .. }) = self;
        let mut command = Command::new(program);
        if let Self::Loop { model, .. } = self {
            command.arg(model).arg(work.threads.to_string());
            command.args([prompt.to_string(), steps.to_string()]);
        } else {
            command.args(["-m", &work.model, "-t", &work.threads.to_string()]);
            command.args(["-ngl", "0", "-r", "1", "-o", "json"]);
            let sizes = if phases == [Phase::Prefill] {
                [prompt, 0, work.depth]
            } else {
                [0, steps, work.depth + prompt]
            };
            for (flag, size) in ["-p", "-n", "-d"].into_iter().zip(sizes) {
                command.arg(flag).arg(size.to_string());
            }
        }
        command
    }

    /// From what a [`command`](Self::command) that timed this phase has printed.
    pub(crate) fn rate(&self, said: &str, phase: Phase) -> Result<f64> {
        #[derive(Deserialize)]
        struct Test {
            avg_ts: f64,
        }
        if let Self::LlamaBench(_) = self {
            let [test]: [Test; 1] = serde_json::from_str(said).context("llama-bench's output")?;
            return Ok(test.avg_ts);
        }
        let rates: [f64; 2] = serde_json::from_str(said.lines().last().unwrap_or_default())
            .context("the loop's last line is not [prefill, decode]")?;
        Ok(rates[phase as usize])
    }
}

/// The graph that the ort runner is given for this GGUF.
fn onnx_twin(folder: &Path, work: &Work) -> Result<PathBuf> {
    struct AsItIs;
    impl Quantizer for AsItIs {
        fn quantize(&self, _: &Path, _: &Path, _: Quant) -> Result<()> {
            bail!("the model was not prepared")
        }
    }
    let store = Store::new(folder.into());
    let gguf = store.prepare(&store.resolve(&work.model)?, &AsItIs)?;
    let twin = pocketbench_onnx::derive(&store, &gguf, work.prompt_tokens + work.decode_steps + 1)?;
    Ok(twin.files.first().context("the derived model has no graph")?.path.clone())
}
