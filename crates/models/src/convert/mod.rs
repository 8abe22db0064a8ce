//! Converts a transformers checkpoint to standard f16 GGUFs: a llama, qwen2 or qwen3 model, or an
//! Idefics3 model's decoder and its projector.

mod checkpoint;
mod config;
mod files;
mod folder;
mod layout;
mod splitting;
mod tokenizer;
mod transfer;
mod upstream;
mod vision;

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use self::checkpoint::Checkpoint;
use self::config::{Decoder, Family};
use self::files::{CONFIG, WEIGHTS};
pub(crate) use self::files::{PREPROCESSOR_CONFIG, marks_checkpoint};
pub(crate) use self::folder::holds_checkpoint;
pub use self::folder::is_checkpoint;
use self::folder::read;
pub(crate) use self::layout::Layout;
use self::transfer::{Transfer, Values};
use self::upstream::unsupported;
pub(crate) use self::upstream::with_command;
use self::vision::Vision;
use crate::catalog::CatalogEntry;
use crate::gguf::Metadata;
use crate::name;
use crate::shape::{Architecture, Role, Weight};
use crate::source::{Original, Recipe};

/// What a projector's conversion reads. The large file is last, so that a repository that lacks one
/// fails early.
pub(crate) const PROJECTOR_FILES: [&str; 3] = [CONFIG, PREPROCESSOR_CONFIG, WEIGHTS];

/// The output matrix, which is outside the decoder.
const OUTPUT: &str = "lm_head.weight";

/// GGUF's name for each tensor, and transformers' within the decoder.
const NAMES: [(&str, &str); 13] = [
    ("token_embd", "embed_tokens"),
    ("attn_norm", "input_layernorm"),
    ("attn_q", "self_attn.q_proj"),
    ("attn_k", "self_attn.k_proj"),
    ("attn_v", "self_attn.v_proj"),
    ("attn_q_norm", "self_attn.q_norm"),
    ("attn_k_norm", "self_attn.k_norm"),
    ("attn_output", "self_attn.o_proj"),
    ("ffn_norm", "post_attention_layernorm"),
    ("ffn_gate", "mlp.gate_proj"),
    ("ffn_up", "mlp.up_proj"),
    ("ffn_down", "mlp.down_proj"),
    ("output_norm", "norm"),
];

/// Fails as [`to_f16`] would, but for the values of the weights, which are not read.
pub(crate) fn check(recipe: &Recipe, folder: &Path) -> Result<()> {
    open(recipe, folder).map(drop).map_err(|error| with_command(error, recipe))
}

/// The same for a folder that doesn't hold the weights yet.
pub(crate) fn check_tokenizer(recipe: &Recipe, folder: &Path, layout: &Layout) -> Result<()> {
    metadata(recipe, folder, &layout.decoder).map(drop).map_err(|error| with_command(error, recipe))
}

pub(crate) fn to_f16(recipe: &Recipe, folder: &Path, target: &Path) -> Result<()> {
    let (mut checkpoint, mut decoder, metadata) =
        open(recipe, folder).map_err(|error| with_command(error, recipe))?;
    // A tied model may store a copy of its embedding. One that differs from it was trained apart.
    if decoder.shape.tied && checkpoint.names().any(|name| name == OUTPUT) {
        let embedding = format!("{}.embed_tokens.weight", decoder.family.prefix());
        let dimensions = [decoder.shape.width, decoder.shape.vocabulary].map(u64::from);
        decoder.shape.tied = checkpoint.are_equal([OUTPUT, &embedding], &dimensions)?;
    }
    let step = format!("Converting {} to f16", recipe.name);
    transfer::write(&mut checkpoint, &metadata, &transfers(&decoder), target, step)
}

fn open(recipe: &Recipe, folder: &Path) -> Result<(Checkpoint, Decoder, Metadata)> {
    let Layout { weights, decoder, .. } = Layout::of_folder(folder)?;
    let metadata = metadata(recipe, folder, &decoder)?;
    let checkpoint = Checkpoint::open(folder, &weights)?;
    check_tensors(&checkpoint, &transfers(&decoder), |name| {
        name.ends_with(".rotary_emb.inv_freq")
            || name == OUTPUT
            || (decoder.family == Family::Idefics3 && vision::owns(name))
    })?;
    Ok((checkpoint, decoder, metadata))
}

fn metadata(recipe: &Recipe, folder: &Path, Decoder { shape, .. }: &Decoder) -> Result<Metadata> {
    let mut metadata = shape.metadata(match &recipe.original {
        Original::Repo(repo) => name::of_repo(repo),
        _ => &recipe.name,
    });
    if let Some(licence) = recipe.licence() {
        metadata.set("general.license", licence);
    }
    tokenizer::add_to(&mut metadata, folder, shape.vocabulary, recipe.pre_tokenizer())?;
    Ok(metadata)
}

fn transfers(Decoder { shape, family }: &Decoder) -> Vec<Transfer> {
    // Engines rotate Qwen's heads by halves, as transformers does.
    let rotated_head =
        (shape.architecture == Architecture::Llama).then_some(shape.head_size.into());
    let transfer = |weight: Weight| {
        let name = checkpoint_name(&weight, *family);
        let from = match weight.role {
            Role::RopeFactors(factors) => Values::Computed(factors),
            Role::QueryOrKey => Values::Stored { name, rotated_head },
            _ => Values::Stored { name, rotated_head: None },
        };
        Transfer { spec: weight.spec, from }
    };
    shape.weights().into_iter().map(transfer).collect()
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
    let mut metadata = vision.metadata(name::of_repo(&entry.repo));
    metadata.set("general.license", entry.licence.as_str());

    let tensors = vision.tensors();
    let mut checkpoint = Checkpoint::open(folder, &[WEIGHTS.to_owned()])?;
    check_tensors(&checkpoint, &tensors, |name| !vision::owns(name))?;
    let step = format!("Converting {}'s projector to f16", entry.name);
    transfer::write(&mut checkpoint, &metadata, &tensors, target, step)
}

fn checkpoint_name(weight: &Weight, family: Family) -> String {
    if weight.role == Role::Output {
        return OUTPUT.to_owned();
    }
    let mut parts = weight.spec.name.rsplit('.');
    let [ending, ours] = [(); 2].map(|()| parts.next().unwrap_or_default());
    let theirs = NAMES.iter().find(|(name, _)| *name == ours).map_or(ours, |(_, theirs)| theirs);
    let decoder = family.prefix();
    match weight.layer {
        Some(layer) => format!("{decoder}.layers.{layer}.{theirs}.{ending}"),
        None => format!("{decoder}.{theirs}.{ending}"),
    }
}

/// Leaving out a tensor, such as a bias, would give a model that loads and is wrong.
fn check_tensors(
    checkpoint: &Checkpoint,
    tensors: &[Transfer],
    is_unneeded: impl Fn(&str) -> bool,
) -> Result<()> {
    let needed: HashSet<_> = tensors.iter().filter_map(Transfer::stored_name).collect();
    if let Some(name) = checkpoint.names().find(|name| !needed.contains(name) && !is_unneeded(name))
    {
        bail!(unsupported(format!("a model with the tensor {name:?}")));
    }
    for tensor in tensors {
        tensor
            .stored_name()
            .map(|name| checkpoint.rows(name, &tensor.spec.dimensions))
            .transpose()?;
    }
    Ok(())
}

#[cfg(test)]
pub(crate) mod tests;
#[cfg(test)]
mod tokenizer_tests;
#[cfg(test)]
pub(crate) mod vision_tests;
