//! The files that make up one ONNX model, and their identity as a whole.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use pocketbench_models::{ModelFile, Store};
use pocketbench_protocol::Bytes;
use sha2::{Digest, Sha256};

pub(crate) const GENAI_CONFIG: &str = "genai_config.json";

pub(crate) struct FileSet {
    pub files: Vec<ModelFile>,
    pub sha256: String,
    pub bytes: Bytes,
}

impl FileSet {
    pub fn hash(store: &Store, paths: impl IntoIterator<Item = PathBuf>) -> Result<FileSet> {
        let (mut files, mut joined, mut bytes) = (Vec::new(), String::new(), 0u64);
        for path in paths {
            let metadata =
                fs::metadata(&path).with_context(|| format!("can't read '{}'", path.display()))?;
            let sha256 = store.sha256(&path)?;
            bytes = bytes.saturating_add(metadata.len());
            joined.push_str(&sha256);
            files.push(ModelFile { path, sha256 });
        }
        Ok(FileSet { files, sha256: sha256_of(&joined), bytes: Bytes(bytes) })
    }
}

pub(crate) fn sha256_of(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

pub(crate) const GRAPH_FILE: &str = "model.onnx";

pub(crate) const DATA_FILE: &str = "model.onnx.data";
