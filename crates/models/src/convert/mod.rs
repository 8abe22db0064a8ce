//! Converts a transformers checkpoint to standard f16 GGUFs: a llama model, or an Idefics3 model's
//! llama decoder and its projector.

mod checkpoint;
mod config;
mod files;
mod tokenizer;
mod transfer;
mod vision;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use files::{CONFIG, PREPROCESSOR_CONFIG, TOKENIZER, TOKENIZER_CONFIG};

use self::checkpoint::Checkpoint;
use self::config::{Decoder, Family};
use self::transfer::Transfer;
use self::vision::Vision;
use crate::catalog::CatalogEntry;
use crate::shape::{Role, Weight};
use crate::text;

const WEIGHTS: &str = "model.safetensors";

/// What a conversion reads. The large file is last, so that a repository that lacks one fails early.
pub(crate) const FILES: [&str; 4] = [CONFIG, TOKENIZER_CONFIG, TOKENIZER, WEIGHTS];
/// The same for a projector.
pub(crate) const PROJECTOR_FILES: [&str; 3] = [CONFIG, PREPROCESSOR_CONFIG, WEIGHTS];

/// The output matrix, which is outside the decoder.
const OUTPUT: &str = "lm_head.weight";

/// GGUF's name for each tensor, and transformers' within the decoder.
const NAMES: [(&str, &str); 11] = [
    ("token_embd", "embed_tokens"),
    ("attn_norm", "input_layernorm"),
    ("attn_q", "self_attn.q_proj"),
    ("attn_k", "self_attn.k_proj"),
    ("attn_v", "self_attn.v_proj"),
    ("attn_output", "self_attn.o_proj"),
    ("ffn_norm", "post_attention_layernorm"),
    ("ffn_gate", "mlp.gate_proj"),
    ("ffn_up", "mlp.up_proj"),
    ("ffn_down", "mlp.down_proj"),
    ("output_norm", "norm"),
];

/// `folder` holds [`FILES`].
pub(crate) fn to_f16(entry: &CatalogEntry, folder: &Path, target: &Path) -> Result<()> {
    let Decoder { shape, family } = config::parse(&read(folder, CONFIG)?).context(CONFIG)?;
    let vocabulary = tokenizer::parse(
        &read(folder, TOKENIZER)?,
        &read(folder, TOKENIZER_CONFIG)?,
        shape.vocabulary,
        entry.pre_tokenizer.as_deref().context("its entry gives no pre_tokenizer")?,
    )?;
    let mut metadata = shape.metadata(title(entry));
    metadata.set("general.license", entry.licence.as_str());
    vocabulary.add_to(&mut metadata);

    let transfer = |weight: Weight| Transfer {
        from: checkpoint_name(&weight, family),
        rotated_head: (weight.role == Role::QueryOrKey).then_some(shape.head_size.into()),
        spec: weight.spec,
    };
    let tensors: Vec<_> = shape.weights().into_iter().map(transfer).collect();
    let mut checkpoint = Checkpoint::open(&folder.join(WEIGHTS)).context(WEIGHTS)?;
    check_nothing_is_dropped(&checkpoint, &tensors, "a plain llama model", |name| {
        name.ends_with(".rotary_emb.inv_freq")
            || (shape.tied && name == OUTPUT)
            || (family == Family::Idefics3 && vision::owns(name))
    })?;
    let step = format!("Converting {} to f16", entry.name);
    transfer::write(&mut checkpoint, &metadata, &tensors, target, step)
}

/// `folder` holds [`PROJECTOR_FILES`].
pub(crate) fn to_projector(entry: &CatalogEntry, folder: &Path, target: &Path) -> Result<()> {
    let config = read(folder, CONFIG)?;
    let Decoder { shape, family } = config::parse(&config).context(CONFIG)?;
    ensure!(
        family == Family::Idefics3,
        "only an Idefics3 model's projector can be converted: name a GGUF with --mmproj"
    );
    let vision = Vision::parse(&config, &read(folder, PREPROCESSOR_CONFIG)?, shape.width)?;
    let mut metadata = vision.metadata(title(entry));
    metadata.set("general.license", entry.licence.as_str());

    let tensors = vision.tensors();
    let mut checkpoint = Checkpoint::open(&folder.join(WEIGHTS)).context(WEIGHTS)?;
    check_nothing_is_dropped(&checkpoint, &tensors, "a SigLIP encoder", |name| {
        !vision::owns(name)
    })?;
    let step = format!("Converting {}'s projector to f16", entry.name);
    transfer::write(&mut checkpoint, &metadata, &tensors, target, step)
}

fn read(folder: &Path, name: &str) -> Result<String> {
    let limit = if name == TOKENIZER { text::MAX_TOKENIZER_BYTES } else { text::MAX_CONFIG_BYTES };
    pocketbench_files::read_text(&folder.join(name), limit)
        .with_context(|| format!("can't read {name}"))
}

fn title(entry: &CatalogEntry) -> &str {
    entry.repo.rsplit('/').next().unwrap_or(&entry.name)
}

fn checkpoint_name(weight: &Weight, family: Family) -> String {
    if weight.role == Role::Output {
        return OUTPUT.to_owned();
    }
    let decoder = match family {
        Family::Llama => "model",
        Family::Idefics3 => "model.text_model",
    };
    let ours = weight.spec.name.rsplit('.').nth(1).unwrap_or_default();
    let theirs = NAMES.iter().find(|(name, _)| *name == ours).map_or(ours, |(_, theirs)| theirs);
    match weight.layer {
        Some(layer) => format!("{decoder}.layers.{layer}.{theirs}.weight"),
        None => format!("{decoder}.{theirs}.weight"),
    }
}

/// Leaving out a tensor, such as a bias, would give a model that loads and is wrong.
fn check_nothing_is_dropped(
    checkpoint: &Checkpoint,
    tensors: &[Transfer],
    whole: &str,
    is_unneeded: impl Fn(&str) -> bool,
) -> Result<()> {
    for name in checkpoint.names() {
        if !is_unneeded(&name) && !tensors.iter().any(|tensor| tensor.from == name) {
            bail!("tensor {name:?} is not part of {whole}: use a published GGUF");
        }
    }
    Ok(())
}

#[cfg(test)]
pub(crate) mod tests;
#[cfg(test)]
pub(crate) mod vision_tests;
