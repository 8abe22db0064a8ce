//! llama.cpp's logits for a text, computed once and kept.

use anyhow::Result;
use pocketbench_models::Model;
use pocketbench_protocol::{Backend, Failure, LoadSpec, Logits, ModelFormat};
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

pub(super) fn logits(
    reference: &Reference,
    model: &Model,
    context: u32,
    text: &Text,
    rope: Rope,
) -> Result<Vec<Logits>> {
    if model.info.format != ModelFormat::Gguf {
        return Err(Failure::unsupported("llama.cpp can't run these weights").into());
    }
    let mut session = reference.start()?;
    // The context is part of the key because some models choose their RoPE factors by it.
    let key = (session.engine(), &model.info.sha256, context, text, rope);
    let slot = reference.cache.slot(Shelf::Logits, &key)?;
    if let Some(logits) = slot.get::<Vec<_>>().filter(|it| it.len() == text.forced_ids.len()) {
        return Ok(logits);
    }

    if rope == Rope::Models {
        console::note(format_args!(
            "Computing reference logits for {}:{}",
            model.name, model.quant
        ));
    }
    let host = reference.host;
    let threads = options::default_threads(host.profile().cores);
    let spec = Installed::new(host, &model.files)?.load_spec(&Backend::cpu(), threads, context);
    let spec = LoadSpec { plain_rope: rope == Rope::Plain, ..spec };
    let media = text.media.as_ref().map(|media| media.attachment.install(host)).transpose()?;
    Setup { media, ..Setup::plain(spec) }.load(&mut session, &mut || ())?;
    let logits = text.score(&mut session, &mut || ())?;
    slot.put(&logits);
    Ok(logits)
}
