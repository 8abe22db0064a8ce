//! One face for candle's four loaders, which share no trait.

use std::io::{Read, Seek};

use anyhow::{Context, Result, bail};
use candle_core::{Device, Storage, Tensor};
use candle_transformers::models::{
    quantized_llama, quantized_phi3, quantized_qwen2, quantized_qwen3,
};
use pocketbench_protocol::TokenId;

use crate::header::Header;
use crate::support::Architecture;

/// The value of `general.dtype` that means F32.
const F32: u32 = 0;

/// The shortest batch for which candle repacks its matrices as for a prompt, AMX's copy apart.
const REPACKING_BATCH: u32 = 4;

pub(crate) struct Model {
    weights: Weights,
    /// How many tokens the cache holds.
    position: usize,
    device: Device,
    /// Where the last logits were computed.
    pub(crate) computed_on: Device,
}

enum Weights {
    Llama(quantized_llama::ModelWeights),
    Qwen2(quantized_qwen2::ModelWeights),
    Qwen3(quantized_qwen3::ModelWeights),
    Phi3(quantized_phi3::ModelWeights),
}

impl Model {
    pub(crate) fn load(
        architecture: Architecture,
        mut header: Header,
        file: &mut (impl Read + Seek),
        context: u32,
        device: &Device,
    ) -> Result<Self> {
        // This is the only way to give a context size. Left alone, the loaders size their RoPE
        // tables, and phi3 its cache, for the longest context that the model was trained on.
        header.set(header.key("context_length"), context);
        // qwen3 would otherwise work out its RoPE angles in F16, which rounds them to half a radian
        // from position 512. On a CPU the setting changes nothing else.
        header.set("general.dtype".into(), F32);

        // These are optional in a GGUF, and the loaders fail without them.
        let (width, heads) =
            (header.count("embedding_length"), header.count("attention.head_count"));
        let head_size = width.zip(heads).and_then(|(width, heads)| width.checked_div(heads));
        for (setting, default) in
            [("attention.head_count_kv", heads), ("rope.dimension_count", head_size)]
        {
            if let (None, Some(default)) = (header.count(setting), default) {
                header.set(header.key(setting), default.try_into()?);
            }
        }

        let content = header.0;
        let weights = match architecture {
            Architecture::Llama => {
                Weights::Llama(quantized_llama::ModelWeights::from_gguf(content, file, device)?)
            }
            Architecture::Qwen2 => {
                Weights::Qwen2(quantized_qwen2::ModelWeights::from_gguf(content, file, device)?)
            }
            Architecture::Qwen3 => {
                Weights::Qwen3(quantized_qwen3::ModelWeights::from_gguf(content, file, device)?)
            }
            Architecture::Phi3 => {
                // Flash attention needs a feature of its own, and only this loader has it.
                Weights::Phi3(quantized_phi3::ModelWeights::from_gguf(
                    false, content, file, device,
                )?)
            }
        };

        // candle repacks each matrix when it is first used. llama.cpp does that as it loads.
        let mut model =
            Self { weights, position: 0, device: device.clone(), computed_on: Device::Cpu };
        model.evaluate(&vec![0; REPACKING_BATCH.min(context) as usize], |_| Ok(()))?;
        model.clear();
        Ok(model)
    }

    pub(crate) fn clear(&mut self) {
        self.position = 0;
        match &mut self.weights {
            Weights::Llama(model) => model.clear_kv_cache(),
            Weights::Qwen2(model) => model.clear_kv_cache(),
            Weights::Qwen3(model) => model.clear_kv_cache(),
            // This loader has no such call, and empties its cache when it is given position 0.
            Weights::Phi3(_) => {}
        }
    }

    /// Adds `tokens` to the cache, and lends `read` the logits of the last.
    pub(crate) fn evaluate<T>(
        &mut self,
        tokens: &[TokenId],
        read: impl FnOnce(&[f32]) -> Result<T>,
    ) -> Result<T> {
        // candle has no pool for Metal's temporary objects, so memory would grow with every token.
        #[cfg(feature = "metal")]
        return objc2::rc::autoreleasepool(|_| self.forward(tokens, read));
        #[cfg(not(feature = "metal"))]
        self.forward(tokens, read)
    }

    fn forward<T>(
        &mut self,
        tokens: &[TokenId],
        read: impl FnOnce(&[f32]) -> Result<T>,
    ) -> Result<T> {
        let input = Tensor::from_slice(tokens, (1, tokens.len()), &self.device)?;
        let logits = match &mut self.weights {
            Weights::Llama(model) => model.forward(&input, self.position),
            Weights::Qwen2(model) => model.forward(&input, self.position),
            Weights::Qwen3(model) => model.forward(&input, self.position),
            Weights::Phi3(model) => model.forward(&input, self.position),
        };
        let logits = logits.context("candle could not evaluate the tokens")?;
        self.position += tokens.len();

        self.computed_on.clone_from(logits.device());
        // This waits for a GPU to finish all that it was given. On the CPU it copies nothing.
        let logits = logits.to_device(&Device::Cpu).context("candle could not fetch the logits")?;
        let (storage, layout) = logits.storage_and_layout();
        let (Storage::Cpu(storage), Some((start, end))) = (&*storage, layout.contiguous_offsets())
        else {
            bail!("candle's logits are not one block of CPU memory");
        };
        read(&storage.as_slice()?[start..end])
    }
}
