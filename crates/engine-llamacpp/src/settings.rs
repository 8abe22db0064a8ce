//! Hands the settings to llama.cpp, and checks that it kept to them: it overrules some in silence.

use anyhow::{Result, bail, ensure};
use llama_cpp_sys_2 as sys;
use pocketbench_protocol::{Failure, KvType, Settings};

use crate::accelerator::Accelerator;
use crate::graph::Graph;
use crate::log;

pub(crate) const OBEYED: &[&str] = &["gpu_layers", "batch", "flash_attention", "kv_type", "mmap"];

/// What can be refused before the model is read.
pub(crate) fn check(settings: &Settings, device: Option<&Accelerator>) -> Result<()> {
    let quantised = settings.kv_type.filter(|kind| matches!(kind, KvType::Q8_0 | KvType::Q4_0));
    let refusal = match (settings.gpu_layers, device, quantised) {
        (Some(1..), None, _) => "the cpu backend has no GPU layers: choose an accelerator".into(),
        (Some(0), Some(_), _) => {
            "with 0 GPU layers nothing would be on the accelerator: use the cpu backend".into()
        }
        (.., Some(kind)) if settings.flash_attention == Some(false) => {
            format!("llama.cpp needs flash attention for a {kind} KV cache: turn it on, or use f16")
        }
        _ if settings.batch == Some(0) => "a batch must hold at least 1 token".into(),
        _ => return Ok(()),
    };
    Err(Failure::unsupported(refusal).into())
}

pub(crate) fn apply_to_model(settings: &Settings, params: &mut sys::llama_model_params) {
    if let Some(layers) = settings.gpu_layers {
        params.n_gpu_layers = layers.try_into().unwrap_or(i32::MAX);
    }
    if let Some(mmap) = settings.mmap {
        params.load_mode = if mmap { sys::LLAMA_LOAD_MODE_MMAP } else { sys::LLAMA_LOAD_MODE_NONE };
    }
}

pub(crate) fn apply_to_context(
    settings: &Settings,
    device: Option<&Accelerator>,
    params: &mut sys::llama_context_params,
) -> Result<()> {
    if let Some(tokens) = settings.batch {
        // `n_batch` is only how many tokens a call takes, to compute `n_ubatch` at a time.
        (params.n_ubatch, params.n_batch) = (tokens, tokens.max(params.n_batch));
    }
    params.flash_attn_type = flash_attention(settings);
    if let Some(kind) = settings.kv_type {
        let own = ggml_type(kind);
        if let Some(device) = device.filter(|device| !device.can_cache(own)) {
            let backend = &device.backend;
            bail!(Failure::unsupported(format!(
                "{backend} can't write a {kind} KV cache: use f16"
            )));
        }
        (params.type_k, params.type_v) = (own, own);
    }
    Ok(())
}

pub(crate) fn flash_attention(settings: &Settings) -> sys::llama_flash_attn_type {
    match settings.flash_attention {
        None => sys::LLAMA_FLASH_ATTN_TYPE_AUTO,
        Some(true) => sys::LLAMA_FLASH_ATTN_TYPE_ENABLED,
        Some(false) => sys::LLAMA_FLASH_ATTN_TYPE_DISABLED,
    }
}

/// `graph` is a decode step's. A `batch` is cut to the size of the context.
pub(crate) fn verify(settings: &Settings, graph: &Graph, batch: u32) -> Result<()> {
    let ignored = |cause: &str| Failure::unsupported(format!("{cause}: leave that setting out"));
    ensure!(
        settings.batch.is_none_or(|most| batch <= most),
        ignored(&format!("llama.cpp computes this model in batches of {batch}"))
    );
    ensure!(
        settings.flash_attention.is_none_or(|on| on == graph.flash_attention),
        ignored("llama.cpp gives this model no choice of flash attention")
    );
    if let Some(kind) = settings.kv_type {
        ensure!(
            graph.cache_types == [ggml_type(kind)].into(),
            ignored(&format!("llama.cpp gives this model no KV cache of type {kind}"))
        );
    }
    let mapped = log::weight_buffers().iter().any(|buffer| buffer.name.ends_with("_Mapped"));
    ensure!(
        settings.mmap.is_none_or(|on| on == mapped),
        ignored("mmap makes no difference to how llama.cpp holds this model's weights")
    );
    Ok(())
}

fn ggml_type(kind: KvType) -> sys::ggml_type {
    match kind {
        KvType::F32 => sys::GGML_TYPE_F32,
        KvType::F16 => sys::GGML_TYPE_F16,
        KvType::Q8_0 => sys::GGML_TYPE_Q8_0,
        KvType::Q4_0 => sys::GGML_TYPE_Q4_0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_that_the_graph_does_not_show_is_refused() {
        let graph = Graph { cache_types: [sys::GGML_TYPE_F16].into(), ..Graph::default() };
        let verdict = |flash_attention, kv_type| {
            let settings = Settings { flash_attention, kv_type, ..Settings::default() };
            verify(&settings, &graph, 1).map_err(|error| error.to_string())
        };
        assert_eq!(verdict(Some(false), Some(KvType::F16)), Ok(()));
        assert!(verdict(Some(true), None).unwrap_err().contains("flash attention"));
        assert!(verdict(None, Some(KvType::Q8_0)).unwrap_err().contains("type q8_0"));
    }
}
