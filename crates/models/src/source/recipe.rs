//! A model that is made here, by converting or quantising another.

use std::path::PathBuf;

use super::Origin;
use crate::Quant;
use crate::catalog::CatalogEntry;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Recipe {
    /// The same in every quantisation.
    pub name: String,
    pub original: Original,
    pub quant: Quant,
    /// If the model is the catalog's.
    pub entry: Option<Box<CatalogEntry>>,
}

/// A model's weights at full precision: a GGUF or a transformers checkpoint, here or on the hub.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Original {
    File(PathBuf),
    HubFile { repo: String, file: String },
    Folder(PathBuf),
    Repo(String),
}

impl Recipe {
    pub fn new(name: &str, original: Original, quant: Quant) -> Recipe {
        Recipe { name: name.to_owned(), original, quant, entry: None }
    }

    pub fn of_entry(entry: &CatalogEntry, original: Original, quant: Quant) -> Recipe {
        Recipe { entry: Some(Box::new(entry.clone())), ..Recipe::new(&entry.name, original, quant) }
    }

    pub fn pre_tokenizer(&self) -> Option<&str> {
        self.entry.as_ref()?.pre_tokenizer.as_deref()
    }

    pub fn licence(&self) -> Option<&str> {
        self.entry.as_ref().map(|entry| &*entry.licence)
    }

    /// The GGUF that it is quantised from.
    pub fn full_precision(&self) -> Origin {
        match self.original.clone() {
            Original::File(path) => Origin::File(path),
            Original::HubFile { repo, file } => Origin::HubFile { repo, file },
            Original::Folder(_) | Original::Repo(_) => {
                Origin::Made(Recipe { quant: Quant::F16, ..self.clone() })
            }
        }
    }
}

impl Original {
    pub fn is_checkpoint(&self) -> bool {
        matches!(self, Original::Folder(_) | Original::Repo(_))
    }
}
