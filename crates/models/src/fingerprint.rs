//! A short hash of a model's tensors alone, which metadata, order and splitting don't change.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use crate::gguf::Shards;
use crate::hash::{self, HashCache};

/// Large enough that system calls vanish beside the hashing.
const READ_BUFFER: usize = 1 << 20;

/// `None` if a tensor's type is unknown, and with it the end of its bytes.
pub(crate) fn of(shards: &Shards, hashes: &HashCache) -> Result<Option<String>> {
    let Some(sizes) =
        shards.tensors().map(|(_, tensor)| tensor.spec.bytes()).collect::<Option<Vec<_>>>()
    else {
        return Ok(None);
    };
    hashes
        .recall_as("fingerprint", shards.paths(), || compute(shards, &sizes))
        .map(Some)
        .with_context(|| format!("can't fingerprint '{}'", shards.first().display()))
}

fn compute(shards: &Shards, sizes: &[u64]) -> io::Result<String> {
    let name = shards.first().file_name().unwrap_or_default().display();
    let total = sizes.iter().copied().fold(0, u64::saturating_add);
    let bar = hash::progress(format!("Fingerprinting {name}"), total);
    let mut tensors: Vec<_> = shards.tensors().zip(sizes).collect();
    tensors.sort_by_key(|((_, tensor), _)| &tensor.spec.name);

    let (mut hasher, mut buffer) = (Sha256::new(), vec![0; READ_BUFFER]);
    for ((path, tensor), &size) in tensors {
        let spec = &tensor.spec;
        hasher.update((spec.name.len() as u64).to_le_bytes());
        hasher.update(&spec.name);
        hasher.update(spec.kind.0.to_le_bytes());
        // Always four, as ggml's tools drop trailing ones when they rewrite a file.
        for axis in 0..4 {
            hasher.update(spec.dimensions.get(axis).unwrap_or(&1).to_le_bytes());
        }
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(tensor.position))?;
        let mut data = bar.wrap_read(file).take(size);
        while let length @ 1.. = data.read(&mut buffer)? {
            hasher.update(&buffer[..length]);
        }
        if data.limit() > 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(hash::shorten(hasher))
}
