//! llama.cpp's logits for a text, computed once and kept.

use anyhow::Result;
use log::info;
use pocketbench_models::Model;
use pocketbench_protocol::{EngineInfo, Failure, KvType, Logits, ModelFormat};
use serde::Serialize;

use super::text::Text;
use crate::cache::CacheKind;
use crate::setup::Setup;
use crate::{Host, default_threads};

#[derive(Clone, Copy, PartialEq, Serialize)]
pub(super) enum Rope {
    /// As the model defines it.
    Models,
    /// Without the model's factors and scaling.
    Plain,
}

/// All that the logits depend on.
#[derive(Serialize)]
struct Key<'a>(
    &'a EngineInfo,
    &'a str,
    /// The context, by which some models choose their RoPE factors.
    u32,
    &'a Text,
    Rope,
    #[serde(skip_serializing_if = "Option::is_none")] Option<KvType>,
);

/// A `kv_type` of `None` is llama.cpp's own choice.
pub(super) fn logits(
    host: &Host,
    model: &Model,
    context: u32,
    text: &Text,
    rope: Rope,
    kv_type: Option<KvType>,
) -> Result<Vec<Logits>> {
    if model.info.format != ModelFormat::Gguf {
        return Err(Failure::unsupported("llama.cpp can't run these weights").into());
    }
    let mut session = host.start()?;
    let sha256 = model.sha256();
    let key = Key(session.engine(), &sha256, context, text, rope, kv_type);
    let slot = host.cache.slot(CacheKind::Logits, &key)?;
    if let Some(logits) =
        slot.get::<Vec<_>>().filter(|logits| logits.len() == text.forced_ids.len())
    {
        return Ok(logits);
    }

    if rope == Rope::Models {
        let cache = kv_type.map(|kind| format!(" with a {kind} KV cache")).unwrap_or_default();
        info!("Computing reference logits for {}{cache}", model.full_name());
    }
    let mut setup =
        Setup::plain(host.load_spec(model, default_threads(host.device.cores()), context)?);
    (setup.spec.plain_rope, setup.spec.settings.kv_type) = (rope == Rope::Plain, kv_type);
    if let Some(media) = &text.media {
        media.attachment.add_to(&mut setup, |_, files| host.install(&host.device, files))?;
    }
    setup.load(&mut session)?;
    let logits = text.score(&mut session)?;
    slot.put(&logits);
    Ok(logits)
}
