//! llama.cpp's logits for a text, computed once and kept.

use anyhow::Result;
use pocketbench_models::Model;
use pocketbench_protocol::{
    Backend, EngineInfo, Failure, KvType, LoadSpec, Logits, ModelFormat, Settings,
};
use serde::Serialize;

use super::Text;
use crate::cache::Shelf;
use crate::reference::Reference;
use crate::runners::Installed;
use crate::setup::Setup;
use crate::{console, options};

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
    reference: &Reference,
    model: &Model,
    context: u32,
    text: &Text,
    rope: Rope,
    kv_type: Option<KvType>,
) -> Result<Vec<Logits>> {
    if model.info.format != ModelFormat::Gguf {
        return Err(Failure::unsupported("llama.cpp can't run these weights").into());
    }
    let mut session = reference.start()?;
    let key = Key(session.engine(), &model.info.sha256, context, text, rope, kv_type);
    let slot = reference.cache.slot(Shelf::Logits, &key)?;
    if let Some(logits) = slot.get::<Vec<_>>().filter(|it| it.len() == text.forced_ids.len()) {
        return Ok(logits);
    }

    if rope == Rope::Models {
        let cache = kv_type.map(|kind| format!(" with a {kind} KV cache")).unwrap_or_default();
        console::note(format_args!(
            "Computing reference logits for {}:{}{cache}",
            model.name, model.quant
        ));
    }
    let host = reference.host;
    let threads = options::default_threads(host.profile().cores);
    let spec = Installed::new(host, &model.files)?.load_spec(&Backend::cpu(), threads, context);
    let spec = LoadSpec { plain_rope: rope == Rope::Plain, ..spec };
    let media = text.media.as_ref().map(|media| media.attachment.install(host)).transpose()?;
    let settings = Settings { kv_type, ..Settings::default() };
    Setup { media, settings, ..Setup::plain(spec) }.load(&mut session, &mut || ())?;
    let logits = text.score(&mut session, &mut || ())?;
    slot.put(&logits);
    Ok(logits)
}
