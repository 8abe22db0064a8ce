//! The memory that a GGUF model needs, estimated from its header.

mod kv_cache;
mod repack;
mod tensors;
mod traffic;

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result, ensure};
use pocketbench_protocol::{Bytes, ModelFormat};
use pocketbench_results::MemoryNeed;
use tensors::{multiplied, sum};

use crate::gguf::{Header, Shards};
use crate::{Model, gguf};

impl Model {
    /// For a GGUF that runs `context` tokens. Only its headers are read. Where they leave doubt, the
    /// weights and the KV cache are estimated low, so that a model which would fit is not refused.
    pub fn memory_need(&self, context: u32) -> Result<MemoryNeed> {
        let shards = self.shards()?;
        Ok(MemoryNeed {
            weights_bytes: Bytes(weights(&shards)?),
            repack_bytes: Bytes(repack::bytes(&shards.header)),
            kv_cache_bytes: Bytes(kv_cache::bytes(&shards.header, context)),
        })
    }

    /// The weights that one token is multiplied by, as a GGUF stores them.
    pub fn weights_per_token(&self) -> Result<Bytes> {
        traffic::weights(&self.shards()?.header).map(Bytes).context("a tensor's size is unknown")
    }

    fn shards(&self) -> Result<Shards> {
        ensure!(
            self.info.format == ModelFormat::Gguf,
            "can't estimate the memory for {} from a GGUF header: it is in another format",
            self.name
        );
        gguf::open_shards(&self.files.first().context("the model has no files")?.path)
    }
}

/// In f16, and before any sliding window is full.
pub(crate) fn cache_bytes_per_token(header: &Header) -> u64 {
    kv_cache::bytes(header, 1)
}

fn weights(shards: &Shards) -> Result<u64> {
    let sizes: Option<Vec<_>> = shards.tensors().map(|(_, tensor)| tensor.spec.bytes()).collect();
    if let Some(sizes) = sizes {
        return Ok(sum(sizes));
    }
    // A type that is newer than our table has no known size, but tensors fill the rest of a file.
    let mut starts = BTreeMap::new();
    for (path, tensor) in shards.tensors() {
        let start = starts.entry(path).or_insert(tensor.position);
        *start = tensor.position.min(*start);
    }
    starts.into_iter().try_fold(0u64, |total, (path, start)| {
        let file =
            fs::metadata(path).with_context(|| format!("can't read '{}'", path.display()))?;
        Ok(total.saturating_add(file.len().saturating_sub(start)))
    })
}

#[cfg(test)]
mod tests;
