//! A model that is ready to run.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use pocketbench_protocol::{Bytes, ModelFormat};
use pocketbench_results::{ModelInfo, label};

use crate::gguf::{Metadata, Shards, Value, key};
use crate::hash::{self, HashCache};
use crate::{ChatFormat, fingerprint};

#[derive(Clone, Debug)]
pub struct Model {
    /// The catalog's name, or the file's name without its folder, shard number and extension.
    pub name: String,
    /// In lower case, such as `q4_k_m`.
    pub quant: String,
    /// The file that an engine opens comes first.
    pub files: Vec<ModelFile>,
    pub info: ModelInfo,
    /// The longest context that the model was trained for, in tokens.
    pub trained_context: Option<u32>,
    pub chat: ChatFormat,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModelFile {
    /// Absolute. Links are not followed, so the file keeps the name that the user knows.
    pub path: PathBuf,
    pub sha256: String,
}

impl Model {
    /// Such as `smollm2-135m:q4_0`.
    pub fn full_name(&self) -> String {
        label::model(&self.name, Some(&self.quant))
    }

    pub fn sha256(&self) -> String {
        let joined: String = self.files.iter().map(|file| file.sha256.as_str()).collect();
        if self.files.len() == 1 { joined } else { hash::of_bytes(joined.as_bytes()) }
    }

    pub(crate) fn from_gguf(name: String, shards: &Shards, hashes: &HashCache) -> Result<Model> {
        let header = &shards.header;
        let metadata = &header.metadata;
        let architecture = metadata.text(key::ARCHITECTURE);
        let model = Model {
            name,
            quant: header.quant(),
            info: ModelInfo {
                format: ModelFormat::Gguf,
                architecture: architecture.map(Into::into),
                parameters: header.parameters(),
                synthetic: metadata.get(key::SYNTHETIC) == Some(&Value::Bool(true)),
                ..ModelInfo::default()
            },
            trained_context: trained_context(metadata),
            chat: ChatFormat::from_gguf(metadata),
            files: Vec::new(),
        };
        let mut model = model.with_files(shards.paths(), hashes)?;
        model.info.fingerprint = fingerprint::of(shards, hashes)?;
        Ok(model)
    }

    pub(crate) fn with_files(mut self, paths: &[PathBuf], hashes: &HashCache) -> Result<Model> {
        let (mut files, mut bytes) = (Vec::new(), 0u64);
        for path in paths {
            let metadata =
                fs::metadata(path).with_context(|| format!("can't read '{}'", path.display()))?;
            bytes = bytes.saturating_add(metadata.len());
            files
                .push(ModelFile { path: std::path::absolute(path)?, sha256: hashes.sha256(path)? });
        }
        self.files = files;
        (self.info.sha256, self.info.bytes) = (Some(self.sha256()), Some(Bytes(bytes)));
        Ok(self)
    }
}

pub(crate) fn trained_context(metadata: &Metadata) -> Option<u32> {
    u32::try_from(metadata.size("context_length")?).ok().filter(|&tokens| tokens > 0)
}
