//! What a bundle of any kind holds.

use std::path::PathBuf;

use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BundleKind {
    Mnn,
    /// Context binaries for Qualcomm's NPU, as its AI Hub exports them.
    AiHub,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Bundle {
    pub kind: BundleKind,
    /// Absolute.
    pub folder: PathBuf,
    /// All that a tool needs of it, relative to the folder.
    pub files: Vec<PathBuf>,
    /// The one of those that a tool is given.
    pub entry: PathBuf,
    pub name: String,
    /// `None` if the bundle doesn't tell, as is the next.
    pub quant: Option<String>,
    pub architecture: Option<String>,
    /// The context length that is compiled into it.
    pub context: Option<u32>,
    /// What `entry` holds.
    pub(crate) config: Value,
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
