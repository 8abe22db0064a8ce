//! Models with seeded random weights. Their text is nonsense, but engines load and run them.

mod blocks;
mod mix;
mod specimen;
mod tiny;
mod values;
mod vocabulary;

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

pub use self::specimen::{Specimen, write_specimen};
pub use self::tiny::Tiny;
use crate::Quant;
use crate::gguf::{self, key};
use crate::shape::{Architecture, Shape};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tokenizer {
    /// Byte-level, with a ChatML template and no BOS token.
    Bpe,
    /// With byte fallback, and a BOS token that the template writes too, as Llama's and Mistral's do.
    SentencePiece,
}

/// Part of a cached model's name. Change it whenever the same shape would give other bytes.
pub(crate) const SEED: u64 = 1;

/// Room for every byte and visible ASCII character, the special tokens and some pairs of letters.
const MIN_VOCABULARY: u32 = 512;

/// Large enough that system calls vanish beside the generating.
const WRITE_BUFFER: usize = 1 << 20;

/// Writes a 3 MB f16 GGUF of the llama architecture, the same bytes every time.
pub fn write_tiny(path: &Path, tokenizer: Tokenizer) -> Result<()> {
    write_with(path, &Tiny::Llama.shape(), Quant::F16, tokenizer, |_| ())
}

/// Writes a GGUF of two layers, width 256, head size 64, 512 tokens and a context of 2,048.
pub fn write_tiny_of(path: &Path, tiny: Tiny, quant: Quant) -> Result<()> {
    write(path, &tiny.shape(), quant, |_| ())
}

/// The size of the tensors that [`write`] makes.
pub(crate) fn bytes(shape: &Shape, quant: Quant) -> u64 {
    mix::weights(shape, quant).iter().filter_map(|weight| weight.spec.bytes()).sum()
}

/// `written` hears the size of each tensor that is done.
pub(crate) fn write(path: &Path, shape: &Shape, quant: Quant, written: impl Fn(u64)) -> Result<()> {
    let tokenizer = match shape.architecture {
        Architecture::Phi3 => Tokenizer::SentencePiece,
        Architecture::Llama | Architecture::Qwen2 | Architecture::Qwen3 => Tokenizer::Bpe,
    };
    write_with(path, shape, quant, tokenizer, written)
}

fn write_with(
    path: &Path,
    shape: &Shape,
    quant: Quant,
    tokenizer: Tokenizer,
    written: impl Fn(u64),
) -> Result<()> {
    ensure!(shape.vocabulary >= MIN_VOCABULARY, "its vocabulary must be at least {MIN_VOCABULARY}");
    // Not the model's name: llama.cpp expects certain tokens of any model called Phi-3.
    let mut metadata = shape.metadata("pocketbench synthetic");
    metadata.set(key::SYNTHETIC, true);
    metadata.set(key::FILE_TYPE, mix::file_type(quant));
    let size = shape.vocabulary as usize;
    match tokenizer {
        Tokenizer::Bpe => vocabulary::bpe(size),
        Tokenizer::SentencePiece => vocabulary::sentence_piece(size),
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
