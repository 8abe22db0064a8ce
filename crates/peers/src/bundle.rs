//! A folder that holds a model in a vendor's own format.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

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
}

impl Bundle {
    /// Whether a folder, or a configuration file in one, is meant as a bundle, sound or not.
    pub fn claims(_path: &Path) -> bool {
        false
    }

    pub fn open(path: &Path) -> Result<Self> {
        bail!("{} is not a bundle", path.display())
    }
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
