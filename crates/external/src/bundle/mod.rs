//! A folder that holds a model in a vendor's own format.

mod ai_hub;
mod contents;
mod folder;
mod mnn;

use std::path::Path;

pub(crate) use ai_hub::CONFIG as GENIE_CONFIG;
use anyhow::{Context, Result, bail};
pub use contents::{Bundle, BundleKind};
use folder::Folder;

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
