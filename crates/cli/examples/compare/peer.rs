//! The program that a runner is held against.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use pocketbench_models::{Quant, Quantizer, Store};
use pocketbench_protocol::Engine;
use serde::Deserialize;
use tempfile::TempDir;

use crate::command::output;
use crate::{Rates, Work};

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
        if *engine == Engine::reference() {
            return Ok(Self::LlamaBench(program.into()));
        }
        let scratch = tempfile::tempdir()?;
        let mut model = PathBuf::from(&work.model);
        if engine.as_str() == "ort" && model.extension().is_none_or(|it| it != "onnx") {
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

    pub(crate) fn time(&self, work: &Work) -> Result<Rates> {
        let (prompt, steps) = (work.prompt_tokens, work.decode_steps);
        match self {
            // It has one depth for all the tests of a process, and its prefill must start empty.
            Self::LlamaBench(program) => Ok([
                llama_bench(program, work, [prompt, 0, 0])?,
                llama_bench(program, work, [0, steps, prompt])?,
            ]),
            Self::Loop { program, model, .. } => {
                let sizes = [work.threads.to_string(), prompt.to_string(), steps.to_string()];
                let said = output(Command::new(program).arg(model).args(sizes))?;
                let rates = said.lines().last().unwrap_or_default();
                serde_json::from_str(rates).context("the loop's last line is not [prefill, decode]")
            }
        }
    }
}

fn llama_bench(program: &Path, work: &Work, sizes: [u32; 3]) -> Result<f64> {
    #[derive(Deserialize)]
    struct Test {
        avg_ts: f64,
    }
    let mut command = Command::new(program);
    command.args(["-m", &work.model, "-t", &work.threads.to_string()]);
    command.args(["-ngl", "0", "-r", "1", "-o", "json"]);
    for (flag, size) in ["-p", "-n", "-d"].into_iter().zip(sizes) {
        command.arg(flag).arg(size.to_string());
    }
    let json = output(&mut command)?;
    let [test]: [Test; 1] = serde_json::from_str(&json).context("llama-bench's output")?;
    Ok(test.avg_ts)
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
