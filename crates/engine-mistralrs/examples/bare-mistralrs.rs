//! Greedy requests to mistral.rs as its own builder sets it up, with none of the runner's code, to
//! hold the runner against.
//!
//! Usage: `bare-mistralrs MODEL THREADS PROMPT_TOKENS DECODE_STEPS`. Prints `[prefill, decode]` in tok/s.

use std::env;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail, ensure};
use mistralrs::core::{
    MistralRsBuilder, NormalRequest, Request, RequestMessage, Response, SamplingParams,
};
use mistralrs::model_builder_trait::build_gguf_pipeline;
use mistralrs::{GgufModelBuilder, Model};
use tokio::runtime::Builder;
use tokio::sync::mpsc;

/// As many as the runner takes.
const WARMUP_STEPS: usize = 3;

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [path, threads, prompt, steps] = &arguments[..] else {
        bail!("usage: bare-mistralrs MODEL THREADS PROMPT_TOKENS DECODE_STEPS");
    };
    // SAFETY: there is no other thread yet.
    unsafe { env::set_var("RAYON_NUM_THREADS", threads) };
    // A path that is not there would be looked for on the hub.
    let path = Path::new(path).canonicalize().with_context(|| format!("can't open {path}"))?;
    let (folder, file) = path.parent().zip(path.file_name()).context("the model is not a file")?;
    let builder = GgufModelBuilder::new(folder.display(), vec![file.display()]);
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let (pipeline, scheduler, _) =
        runtime.block_on(build_gguf_pipeline(builder.with_force_cpu().with_max_num_seqs(1)))?;
    let engine = MistralRsBuilder::new(pipeline, scheduler, false, None);
    let engine = engine.with_no_prefix_cache(true).with_disable_eos_stop(true);
    let model = Model::new(runtime.block_on(engine.build()));

    let prompt: Vec<u32> = (1000..).take(prompt.parse()?).collect();
    generate(&model, &prompt, WARMUP_STEPS)?;
    println!("{:?}", generate(&model, &prompt, steps.parse()?)?);
    Ok(())
}

fn generate(model: &Model, prompt: &[u32], steps: usize) -> Result<[f64; 2]> {
    let sampling = SamplingParams {
        temperature: Some(0.0),
        max_len: Some(steps + 1),
        ..SamplingParams::deterministic()
    };
    let (reply, mut replies) = mpsc::channel(1);
    let tokens = RequestMessage::CompletionTokens(prompt.into());
    let request = NormalRequest::new_simple(tokens, sampling, reply, 0, None, None);

    let start = Instant::now();
    let sent = model.inner().get_sender(None)?.blocking_send(Request::Normal(request.into()));
    sent.map_err(|_| anyhow!("the engine has stopped"))?;
    let Some(Response::CompletionDone(answer)) = replies.blocking_recv() else {
        bail!("the engine gave no completion");
    };
    // The engine times the steps after its first token, in whole milliseconds.
    let decode = f64::from(answer.usage.total_completion_time_sec);
    let prefill = start.elapsed().as_secs_f64() - decode;
    let made = answer.usage.completion_tokens;
    ensure!(made == steps + 1, "the model ended its answer after {made} tokens");
    Ok([prompt.len() as f64 / prefill, steps as f64 / decode])
}
