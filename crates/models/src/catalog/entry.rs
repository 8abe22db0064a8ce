//! One model of the catalog.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use pocketbench_protocol::MediaKind;
use serde::Deserialize;

use crate::shape::Shape;
use crate::{Quant, hash, name};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CatalogEntry {
    pub name: String,
    pub repo: String,
    pub licence: String,
    pub commercial_use: Option<bool>,
    pub default_quant: Quant,
    /// Given only if `repo` holds safetensors, which are converted.
    pub pre_tokenizer: Option<String>,
    /// The GGUFs that `repo` holds.
    #[serde(default)]
    pub files: BTreeMap<Quant, String>,
    /// An unquantised GGUF to make the other quantisations from, where there is no f16 one.
    quantise_from: Option<String>,
    pub shape: Option<Shape>,
    pub projector: Option<ProjectorEntry>,
    /// A GGUF in `repo` that drafts for the model.
    pub assistant: Option<String>,
    /// For the listing: a run goes by the file's own header.
    #[serde(default)]
    pub mtp_heads: bool,
    #[serde(skip)]
    pub(super) is_users: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ProjectorEntry {
    /// A GGUF in the model's repository. Without one, it is converted from the safetensors.
    pub file: Option<String>,
    /// For sizing it before it exists.
    pub parameters: Option<u64>,
    /// For the listing: a run goes by the file's own header.
    pub takes: Vec<MediaKind>,
}

impl CatalogEntry {
    /// Those that can be downloaded or made. Synthetic weights come in all.
    pub fn quants(&self) -> Vec<Quant> {
        let is_available = |quant: &Quant| {
            self.pre_tokenizer.is_some()
                || self.files.contains_key(quant)
                || (*quant != Quant::F16 && self.unquantised().is_some())
        };
        Quant::ALL.into_iter().filter(is_available).collect()
    }

    /// The published GGUF that unpublished quantisations are made from.
    pub fn unquantised(&self) -> Option<&str> {
        self.quantise_from.as_ref().or(self.files.get(&Quant::F16)).map(String::as_str)
    }

    /// Of a projector that is converted: two bytes a weight, or 0 if they aren't counted.
    pub fn projector_bytes(&self) -> u64 {
        let parameters = self.projector.as_ref().and_then(|projector| projector.parameters);
        parameters.unwrap_or(0).saturating_mul(2)
    }

    /// Where its prepared files go. A user can point a name at other weights, which must not find the
    /// files made from the old ones.
    pub fn folder(&self) -> String {
        if !self.is_users {
            return self.name.clone();
        }
        let origin = [Some(self.repo.as_str()), self.unquantised(), self.pre_tokenizer.as_deref()];
        let origin = origin.map(Option::unwrap_or_default).join("\n");
        format!("{}@{}", self.name, hash::short(origin.as_bytes()))
    }

    pub(super) fn check(&self) -> Result<()> {
        ensure!(
            name::is_plain(&self.name) && !name::is_path(&self.name) && self.name != "hf",
            "a name is letters, digits, '.', '_' and '-', and can't look like a file's or be 'hf'"
        );
        ensure!(name::is_repo(&self.repo), "repo must be like 'owner/name', not {:?}", self.repo);
        let projector = self.projector.as_ref().and_then(|projector| projector.file.as_ref());
        let files = self.files.values().chain(&self.quantise_from);
        for file in files.chain(&self.assistant).chain(projector) {
            ensure!(
                name::is_gguf_in_repo(file),
                "{file:?} is not a .gguf file within a repository"
            );
        }
        let is_published = !self.files.is_empty() || self.quantise_from.is_some();
        ensure!(
            is_published != self.pre_tokenizer.is_some(),
            "give either files, for a repository of GGUFs, or pre_tokenizer, for one of safetensors"
        );
        if let Some(ProjectorEntry { file, takes, .. }) = &self.projector {
            ensure!(file.is_some() || !is_published, "give the projector's file");
            ensure!(
                !takes.is_empty() && !takes.contains(&MediaKind::Other),
                "a projector takes \"image\", \"audio\" or both"
            );
        }
        let quants = self.quants();
        ensure!(
            quants.contains(&self.default_quant),
            "default_quant must be one of {}",
            Quant::list(&quants)
        );
        self.shape.iter().try_for_each(Shape::check).context("shape")
    }
}
