//! A folder that holds a model in a vendor's own format.

mod ai_hub;
mod folder;
mod mnn;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::Value;

pub(crate) use ai_hub::CONFIG as GENIE_CONFIG;
use folder::Folder;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BundleKind {
    Mnn,
    /// Context binaries for Qualcomm's NPU, as its AI Hub exports them.
    AiHub,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Bundle {
    pub kind: BundleKind,
    /// Absolute.
    pub folder: PathBuf,
    /// All that a tool needs of it, relative to the folder.
    pub files: Vec<PathBuf>,
    /// The one of those that a tool is given.
    pub entry: PathBuf,
    pub name: String,
    /// Empty if the bundle doesn't tell, as is the next.
    pub quant: String,
    pub architecture: String,
    /// The context length that is compiled into it.
    pub context: Option<u32>,
    /// What `entry` holds.
    pub(crate) config: Value,
}

impl Bundle {
    /// Whether a folder, or a configuration file in one, is meant as a bundle, sound or not.
    pub fn claims(path: &Path) -> bool {
        Folder::at(path).is_ok_and(|folder| kind_of(&folder).is_some())
    }

    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display();
        let folder = Folder::at(path).with_context(|| format!("can't read {name}"))?;
        let Some(kind) = kind_of(&folder) else {
            bail!(
                "{name} is not a bundle: give a folder with MNN's llm.mnn and config.json, or \
                 with Qualcomm's {GENIE_CONFIG}"
            );
        };
        match kind {
            BundleKind::Mnn => mnn::open(&folder),
            BundleKind::AiHub => ai_hub::open(&folder),
        }
        .with_context(|| format!("{name}, {}", kind.described()))
    }
}

fn kind_of(folder: &Folder) -> Option<BundleKind> {
    let mnn = mnn::claims(folder).then_some(BundleKind::Mnn);
    mnn.or_else(|| ai_hub::claims(folder).then_some(BundleKind::AiHub))
}

impl BundleKind {
    /// The tools that read it, the usual one first.
    pub fn engines(self) -> &'static [&'static str] {
        match self {
            Self::Mnn => &["mnn"],
            Self::AiHub => &["genie", "geniex"],
        }
    }

    /// Such as "an MNN bundle".
    pub fn described(self) -> &'static str {
        match self {
            Self::Mnn => "an MNN bundle",
            Self::AiHub => "a Qualcomm AI Hub bundle",
        }
    }
}
