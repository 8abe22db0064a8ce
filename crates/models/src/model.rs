//! A model that is ready to run.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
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
        joint_hash(&self.files)
    }

    pub(crate) fn from_gguf(name: String, shards: &Shards, hashes: &HashCache) -> Result<Model> {
        let header = &shards.header;
        let (mut files, mut bytes) = (Vec::new(), 0);
        for path in shards.paths() {
            files
                .push(ModelFile { path: std::path::absolute(path)?, sha256: hashes.sha256(path)? });
            bytes += fs::metadata(path)?.len();
        }

        let metadata = &header.metadata;
        let architecture = metadata.text(key::ARCHITECTURE);
        Ok(Model {
            name,
            quant: header.quant(),
            info: ModelInfo {
                format: ModelFormat::Gguf,
                sha256: Some(joint_hash(&files)),
                bytes: Some(Bytes(bytes)),
                architecture: architecture.map(Into::into),
                parameters: header.parameters(),
                synthetic: metadata.get(key::SYNTHETIC) == Some(&Value::Bool(true)),
                fingerprint: fingerprint::of(shards, hashes)?,
                approximation: None,
            },
            trained_context: trained_context(metadata),
            chat: ChatFormat::from_gguf(metadata),
            files,
        })
    }
}

fn joint_hash(files: &[ModelFile]) -> String {
    let joined: String = files.iter().map(|file| file.sha256.as_str()).collect();
    if files.len() == 1 { joined } else { hash::of_bytes(joined.as_bytes()) }
}

pub(crate) fn trained_context(metadata: &Metadata) -> Option<u32> {
    u32::try_from(metadata.size("context_length")?).ok().filter(|&tokens| tokens > 0)
}
