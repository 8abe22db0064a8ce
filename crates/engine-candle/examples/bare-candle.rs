//! A greedy loop over candle's own API, with none of the runner's code, to hold the runner against.
//!
//! Usage: `bare-candle MODEL THREADS PROMPT_TOKENS DECODE_STEPS`. Prints `[prefill, decode]` in tok/s.

use std::env;
use std::fs::File;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use candle_core::quantized::gguf_file::Content;
use candle_core::{Device, Tensor};
use candle_transformers::generation::{LogitsProcessor, Sampling};
use candle_transformers::models::{quantized_llama, quantized_qwen2};

/// As many as the runner takes.
const WARMUP_STEPS: usize = 3;

type Forward = Box<dyn FnMut(&Tensor, usize) -> candle_core::Result<Tensor> + Send>;

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [path, threads, prompt, steps] = &arguments[..] else {
        bail!("usage: bare-candle MODEL THREADS PROMPT_TOKENS DECODE_STEPS");
    };
    // SAFETY: there is no other thread yet.
    unsafe {
        env::set_var("RAYON_NUM_THREADS", threads);
        env::set_var("CANDLE_NUM_THREADS", threads);
    }
    let (prompt, steps): (Vec<u32>, _) = ((1000..).take(prompt.parse()?).collect(), steps.parse()?);
    let rates = Device::Cpu.with_context(|| {
        let mut forward = load(path)?;
        generate(&mut forward, &prompt, WARMUP_STEPS)?;
        generate(&mut forward, &prompt, steps)
    })?;
    println!("{rates:?}");
    Ok(())
}

fn load(path: &str) -> Result<Forward> {
    let (mut file, cpu) = (File::open(path)?, &Device::Cpu);
    let content = Content::read(&mut file)?;
    let architecture = content.metadata.get("general.architecture").context("no architecture")?;
    Ok(match architecture.to_string()?.clone().as_str() {
        "llama" => {
            let mut model = quantized_llama::ModelWeights::from_gguf(content, &mut file, cpu)?;
            Box::new(move |tokens, position| model.forward(tokens, position))
        }
        "qwen2" => {
            let mut model = quantized_qwen2::ModelWeights::from_gguf(content, &mut file, cpu)?;
            Box::new(move |tokens, position| model.forward(tokens, position))
        }
        other => bail!("this loop runs llama and qwen2 models, not {other}"),
    })
}

/// Both models start a new cache at position 0.
fn generate(forward: &mut Forward, prompt: &[u32], steps: usize) -> Result<[f64; 2]> {
    let mut sampler = LogitsProcessor::from_sampling(0, Sampling::ArgMax);
    let mut logits = |tokens: &[u32], position| {
        forward(&Tensor::new(tokens, &Device::Cpu)?.unsqueeze(0)?, position)?.squeeze(0)
    };

    let start = Instant::now();
    let first = logits(prompt, 0)?;
    let prefill = start.elapsed();
    let mut token = sampler.sample(&first)?;
    let start = Instant::now();
    for step in 0..steps {
        token = sampler.sample(&logits(&[token], prompt.len() + step)?)?;
    }
    Ok([prompt.len() as f64 / prefill.as_secs_f64(), steps as f64 / start.elapsed().as_secs_f64()])
}
