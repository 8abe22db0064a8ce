//! Models with seeded random weights. Their text is nonsense, but engines load and run them.

mod blocks;
mod mix;
pub mod values;
pub mod vocabulary;

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

pub(crate) use self::mix::quantised_bytes;
use crate::Quant;
use crate::gguf::{self, key};
use crate::shape::{Architecture, Shape};

/// Part of a cached model's name. Change it whenever the same shape would give other bytes.
pub const SEED: u64 = 1;

/// The quantisations whose blocks can be drawn, each with its `general.file_type`.
pub(crate) const QUANTS: [(Quant, u32); 7] = [
    (Quant::F16, gguf::FILE_TYPE_F16),
    (Quant::Q8_0, 7),
    (Quant::Q6K, 18),
    (Quant::Q5_0, 8),
    (Quant::Q4KM, 15),
    (Quant::Q4_0, 2),
    (Quant::Q4_0Pure, 2),
];

/// Room for every byte and visible ASCII character, the special tokens and some pairs of letters.
const MIN_VOCABULARY: u32 = 512;

/// Large enough that system calls vanish beside the generating.
const WRITE_BUFFER: usize = 1 << 20;

/// Rows are multiples of 256, so that K-quants apply rather than fall back.
pub const TINY: Shape = Shape {
    architecture: Architecture::Llama,
    layers: 2,
    width: 256,
    feed_forward: 512,
    heads: 4,
    kv_heads: 2,
    head_size: 64,
    vocabulary: 512,
    context: 2048,
    rope_base: 10_000.0,
    rope_scaling: None,
    norm_epsilon: 1e-5,
    tied: false,
};

/// Writes a GGUF of that shape, the same bytes every time. In f16 it is 3 MB.
pub fn write_tiny(path: &Path, quant: Quant) -> Result<()> {
    write(path, &TINY, quant, |_| ())
}

/// Fails for a quantisation that can't be drawn.
pub(crate) fn file_type(quant: Quant) -> Result<u32> {
    let found = QUANTS.into_iter().find(|&(drawn, _)| drawn == quant);
    found.map(|(_, file_type)| file_type).with_context(|| {
        format!(
            "synthetic weights don't come in {quant}: use one of {}, or leave out --synthetic",
            Quant::list(&QUANTS.map(|(drawn, _)| drawn))
        )
    })
}

/// The size of the tensors of a model of this shape, synthetic or not.
pub(crate) fn bytes(shape: &Shape, quant: Quant) -> u64 {
    mix::weights(shape, quant).iter().filter_map(|weight| weight.spec.bytes()).sum()
}

/// `written` hears the size of each tensor that is done.
pub fn write(path: &Path, shape: &Shape, quant: Quant, written: impl Fn(u64)) -> Result<()> {
    ensure!(shape.vocabulary >= MIN_VOCABULARY, "its vocabulary must be at least {MIN_VOCABULARY}");
    // Not the model's name: llama.cpp expects certain tokens of any model called Phi-3.
    let mut metadata = shape.metadata("pocketbench synthetic");
    metadata.set(key::SYNTHETIC, true);
    metadata.set(key::FILE_TYPE, file_type(quant)?);
    let size = shape.vocabulary as usize;
    match shape.architecture {
        Architecture::Phi3 => vocabulary::sentence_piece(size),
        Architecture::Llama | Architecture::Qwen2 | Architecture::Qwen3 => vocabulary::bpe(size),
    }
    .add_to(&mut metadata);

    let failed = || format!("can't write '{}'", path.display());
    let file = BufWriter::with_capacity(WRITE_BUFFER, File::create(path).with_context(failed)?);
    let mut rng = Rng::with_seed(SEED);
    gguf::write(
        file,
        &metadata,
        &mix::weights(shape, quant),
        |weight| &weight.spec,
        |weight, output| {
            values::write(shape, weight, &mut rng, output)?;
            written(weight.spec.bytes().unwrap_or(0));
            Ok(())
        },
    )
    .with_context(failed)
}

#[cfg(test)]
mod tests;
