//! Starts mistral.rs and sends it requests.
//!
//! This uses its core API: the high-level builder can't turn off the stop at end-of-sequence, and
//! it opens the hub's cache and the files that lie beside the model.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use candle_core::Device;
use mistralrs::core::{
    AdapterPaths, CustomLogitsProcessor, DefaultSchedulerMethod, DeviceMapSetting,
    GGUFLoaderBuilder, GGUFSpecificConfig, LocalModelPaths, MistralRs, MistralRsBuilder,
    ModelDType, ModelPaths, NormalRequest, Pipeline, Request as Message, RequestMessage, Response,
    SamplingParams, SchedulerConfig,
};
use pocketbench_protocol::Request;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Mutex;
use tokio::sync::mpsc::{self, Sender};

use crate::allocator;

const THREAD_ENDED: &str = "mistral.rs's engine thread ended without an answer";

pub(crate) struct Engine {
    pipeline: Arc<Mutex<dyn Pipeline>>,
    keeps_cache: bool,
    /// Asking for this anew would restart an engine that has died, in the middle of a measurement.
    inbox: Sender<Message>,
    owner: Arc<MistralRs>,
    /// Where the pipeline says that its layers and its other weights are.
    pub(crate) devices: Vec<Device>,
}

impl Engine {
    pub(crate) fn start(files: Vec<PathBuf>, device: &Device, keeps_cache: bool) -> Result<Self> {
        if keeps_cache {
            allocator::add_no_arenas();
        }
        // With every other path empty, the tokenizer and the template come from the GGUF.
        let paths: Box<dyn ModelPaths> = Box::new(LocalModelPaths {
            filenames: files,
            tokenizer_filename: PathBuf::new(),
            config_filename: PathBuf::new(),
            template_filename: None,
            adapter_paths: AdapterPaths::None,
            gen_conf: None,
            preprocessor_config: None,
            processor_config: None,
            chat_template_json_filename: None,
        });
        let (name, config) = ("model".into(), GGUFSpecificConfig::default());
        let loader =
            GGUFLoaderBuilder::new(None, None, name, Vec::new(), config, false, None).build();
        // Automatic mapping budgets for 4,096 tokens whatever the context, and may refuse a model
        // that would fit.
        let (mapping, silent) = (DeviceMapSetting::dummy(), true);
        let pipeline = loader
            .load_model_from_path(&paths, &ModelDType::Auto, device, silent, mapping, None, None)
            .context("mistral.rs could not load the model")?;
        // Weights may still be on their way to a GPU.
        device.synchronize()?;
        let devices = {
            let pipeline = pipeline.try_lock()?;
            let layers = pipeline.device_mapper().map(|mapper| mapper.get_unique_devices());
            layers.into_iter().flatten().chain([pipeline.device()]).collect()
        };

        let (owner, inbox) = serve(pipeline.clone(), keeps_cache)?;
        Ok(Self { pipeline, keeps_cache, inbox, owner, devices })
    }

    /// With the prefix cache off, each request is a new sequence with a new cache. With it on, a
    /// CPU's entries stay for as long as the engine's thread does, so that is replaced.
    pub(crate) fn forget(&mut self) -> Result<()> {
        if self.keeps_cache {
            let logger = self.owner.get_logger(None)?;
            let holders = Arc::strong_count(&logger);
            self.inbox.blocking_send(Message::Terminate).map_err(|_| anyhow!(THREAD_ENDED))?;
            // The thread can't be joined, but it lets go of its logger after its cache.
            while Arc::strong_count(&logger) >= holders {
                thread::sleep(Duration::from_millis(1));
            }
            allocator::release_freed_memory();
            (self.owner, self.inbox) = serve(self.pipeline.clone(), true)?;
        }
        Ok(())
    }

    pub(crate) fn complete(
        &self,
        request: &Request,
        processor: Arc<dyn CustomLogitsProcessor>,
    ) -> Result<()> {
        let sampling = SamplingParams {
            // The engine reads no temperature as 1, and then takes a softmax at every step.
            temperature: Some(0.0),
            max_len: Some(request.gen_tokens as usize),
            ..SamplingParams::deterministic()
        };
        let prompt = RequestMessage::CompletionTokens(request.prompt_ids.clone());
        let (reply, mut replies) = mpsc::channel(1);
        let message = NormalRequest {
            logits_processors: Some(vec![processor]),
            ..NormalRequest::new_simple(prompt, sampling, reply, 0, None, None)
        };
        self.inbox
            .blocking_send(Message::Normal(message.into()))
            .map_err(|_| anyhow!(THREAD_ENDED))?;

        // The channel closes when the engine drops the sequence, as it does if its thread panics.
        // Wait for that: a sequence goes on running after an error in its first step.
        let answer = replies.blocking_recv();
        while replies.blocking_recv().is_some() {}
        let cause = match answer.context(THREAD_ENDED)? {
            Response::CompletionDone(_) => return self.prove_cached(request),
            Response::InternalError(error) | Response::ValidationError(error) => error.to_string(),
            Response::ModelError(cause, _) | Response::CompletionModelError(cause, _) => cause,
            _ => "its answer is not a completion".into(),
        };
        Err(anyhow!("mistral.rs could not generate: {cause}"))
    }

    /// It is given the whole prompt, and would read all of it in silence.
    fn prove_cached(&self, request: &Request) -> Result<()> {
        let (hits, _) = self.owner.get_logger(None)?.prefix_cache_stats();
        ensure!(request.cached_tokens == 0 || hits > 0, "mistral.rs did not use its prefix cache");
        Ok(())
    }
}

/// Starts the engine's thread, which ends when its owner is dropped.
fn serve(
    pipeline: Arc<Mutex<dyn Pipeline>>,
    keeps_cache: bool,
) -> Result<(Arc<MistralRs>, Sender<Message>)> {
    let method = DefaultSchedulerMethod::Fixed(NonZeroUsize::MIN);
    let builder =
        MistralRsBuilder::new(pipeline, SchedulerConfig::DefaultScheduler { method }, false, None)
            .with_no_prefix_cache(!keeps_cache)
            .with_disable_eos_stop(true);
    let owner = runtime()?.block_on(builder.build());
    let inbox = owner.get_sender(None).context("mistral.rs's engine did not start")?;
    Ok((owner, inbox))
}

/// On a runtime with more threads, `build` also runs a warm-up. Ours is timed apart.
fn runtime() -> Result<Runtime> {
    Ok(Builder::new_current_thread().build()?)
}
