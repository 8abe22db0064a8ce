//! Derives an ONNX model from a GGUF.
//!
//! The graph and the layout of its weights are planned from the GGUF's header alone, so a model that
//! can't be derived is refused before anything is written.

mod blocks;
mod builder;
mod decoder;
mod genai;
mod hyper;
mod rope;
mod source;
mod twin;
mod weights;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use hyper::Hyper;
use pocketbench_models::{Model, Store, progress};
use pocketbench_protocol::ModelFormat;
use pocketbench_results::ModelInfo;
use prost::Message;
use rope::Rope;
use sha2::{Digest, Sha256};
use source::Source;
use twin::{Requantisation, Twin};

use crate::files::{DATA_FILE, GENAI_CONFIG, GRAPH_FILE};

/// Part of every cache key. Raise it whenever the same GGUF would give other bytes.
const VERSION: u32 = 1;
/// The same for requantising alone, which leaves the models that need none in the cache.
const ROUNDING_VERSION: u32 = 2;

const TWIN_FILE: &str = "requantised.gguf";

/// The ONNX form of a GGUF model, cached in the store, that can run `context` tokens. If it can't hold
/// the GGUF's numbers, it is another quantisation, and is named as one.
///
/// What can't be derived is an error that is a [`Failure`] of the unsupported kind.
pub fn derive(store: &Store, gguf: &Model, context: u32) -> Result<Model> {
    let source = Source::open(gguf)?;
    let hyper = Hyper::read(&source)?;
    let rope = Rope::read(&source, &hyper, context)?;
    let (graph, layout) = decoder::build(&source, &hyper, &rope)?;

    let requantised = Requantisation::of(&source);
    let numbers = if requantised.is_some() { rounded_key(gguf) } else { gguf.sha256() };
    let weights_key = format!("onnx{VERSION}-{numbers}");
    let folder = store
        .derive(&format!("{weights_key}-{}", rope.variant()), |folder| {
            let _step = progress::waiting(format!("Deriving an ONNX model from {}", gguf.name));
            let weights = store.derive(&weights_key, |folder| {
                store.check_room_to_derive(layout.bytes())?;
                layout.write(&folder.join(DATA_FILE))
            })?;
            share(&weights.join(DATA_FILE), &folder.join(DATA_FILE))?;
            fs::write(folder.join(GRAPH_FILE), graph.encode_to_vec())?;
            let config = genai::config(&source.metadata, &hyper, rope.positions);
            Ok(fs::write(folder.join(GENAI_CONFIG), format!("{config:#}\n"))?)
        })
        .with_context(|| format!("can't derive an ONNX model from {}", gguf.name))?;

    let paths = [GRAPH_FILE, DATA_FILE, GENAI_CONFIG].map(|name| folder.join(name));
    let mut model = store.with_files(gguf.clone(), &paths).with_context(|| {
        format!("the cached ONNX model is damaged (delete '{}')", folder.display())
    })?;
    model.info.format = ModelFormat::Onnx;
    Ok(match requantised {
        Some(requantised) => relabel(model, requantised),
        None => model,
    })
}

/// A GGUF, cached in the store, of exactly the numbers that [`derive`] gives this one. With it llama.cpp
/// can compute what the derived model should. `None` if they are `gguf`'s own numbers.
pub fn requantised_gguf(store: &Store, gguf: &Model) -> Result<Option<Model>> {
    let source = Source::open(gguf)?;
    let Some(requantised) = Requantisation::of(&source) else { return Ok(None) };
    let twin = Twin::plan(&source)?;
    let folder = store
        .derive(&format!("gguf-{}", rounded_key(gguf)), |folder| {
            let _step =
                progress::waiting(format!("Requantising {} for its answer check", gguf.name));
            store.check_room_to_derive(twin.bytes())?;
            twin.write(&folder.join(TWIN_FILE))
        })
        .with_context(|| format!("can't requantise {} for its answer check", gguf.name))?;
    let model = store
        .with_files(gguf.clone(), &[folder.join(TWIN_FILE)])
        .with_context(|| format!("the cached model is damaged (delete '{}')", folder.display()))?;
    Ok(Some(relabel(model, requantised)))
}

fn rounded_key(gguf: &Model) -> String {
    format!("rounded{ROUNDING_VERSION}-{}", gguf.sha256())
}

fn relabel(model: Model, Requantisation { quant, description }: Requantisation) -> Model {
    let rounded =
        |exact| hex::encode(Sha256::digest(format!("{exact} {quant} {ROUNDING_VERSION}")));
    let info = ModelInfo {
        fingerprint: model.info.fingerprint.map(rounded),
        approximation: Some(description),
        ..model.info
    };
    Model { quant, info, ..model }
}

/// A hard link, as the runtime refuses a symbolic one that leaves the model's folder.
fn share(weights: &Path, link: &Path) -> Result<()> {
    fs::hard_link(weights, link)
        .or_else(|_| fs::copy(weights, link).map(drop))
        .with_context(|| format!("can't copy '{}'", weights.display()))
}

#[cfg(test)]
mod tests;
