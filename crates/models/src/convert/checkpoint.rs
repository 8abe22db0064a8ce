//! Reads a model's safetensors files a row at a time.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::upstream::unsupported;

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

const REMEDY: &str = "download or save it again, or run `git lfs pull` if it is in a clone";

#[derive(Default)]
pub(super) struct Checkpoint {
    files: Vec<File>,
    tensors: BTreeMap<String, Stored>,
}

struct Stored {
    info: TensorInfo,
    /// An index into the files.
    file: usize,
    /// Where that file's header ends.
    data_start: u64,
}

/// Where one tensor's rows lie.
pub(super) struct Rows {
    pub count: u64,
    file: usize,
    start: u64,
    row_bytes: usize,
    decode: fn(&[u8]) -> Vec<f32>,
}

impl Checkpoint {
    pub fn open(folder: &Path, shards: &[String]) -> Result<Checkpoint> {
        let mut checkpoint = Checkpoint::default();
        for shard in shards {
            checkpoint.add(&folder.join(shard)).with_context(|| shard.clone())?;
        }
        Ok(checkpoint)
    }

    fn add(&mut self, path: &Path) -> Result<()> {
        let mut file = File::open(path)?;
        let damaged = || format!("its header is damaged ({REMEDY})");
        let mut length = [0; 8];
        file.read_exact(&mut length).with_context(damaged)?;
        let length = u64::from_le_bytes(length);
        ensure!(length <= MAX_HEADER_BYTES, damaged());
        let mut json = Vec::new();
        (&file).take(length).read_to_end(&mut json)?;
        // This also checks that every tensor's shape agrees with its offsets.
        let metadata: Metadata = serde_json::from_slice(&json).with_context(damaged)?;

        let data_start = 8 + length;
        let expected = data_start.saturating_add(metadata.data_len() as u64);
        let size = file.metadata()?.len();
        ensure!(size == expected, "expected {expected} bytes, found {size}: {REMEDY}");
        for (name, info) in metadata.tensors() {
            ensure!(!self.tensors.contains_key(&name), "another shard has {name:?} too: {REMEDY}");
            let stored = Stored { info: info.clone(), file: self.files.len(), data_start };
            self.tensors.insert(name, stored);
        }
        self.files.push(file);
        Ok(())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.tensors.keys().map(String::as_str)
    }

    /// `dimensions` are the expected ones, in GGUF's order.
    pub fn rows(&self, name: &str, dimensions: &[u64]) -> Result<Rows> {
        let Stored { info, file, data_start } =
            self.tensors.get(name).with_context(|| format!("the checkpoint has no {name}"))?;
        let decode: fn(&[u8]) -> _ = match info.dtype {
            Dtype::BF16 => |bytes| decode(bytes, |value| bf16::from_le_bytes(value).to_f32()),
            Dtype::F16 => |bytes| decode(bytes, |value| f16::from_le_bytes(value).to_f32()),
            Dtype::F32 => |bytes| decode(bytes, f32::from_le_bytes),
            other => bail!(unsupported(format!("{other:?} weights"))),
        };
        let found: Vec<u64> = info.shape.iter().rev().map(|&length| length as u64).collect();
        ensure!(
            found == dimensions && !found.contains(&0),
            "the checkpoint's {name} is {found:?}, but config.json implies {dimensions:?}"
        );
        let count = found.iter().skip(1).product();
        let (start, end) = info.data_offsets;
        let row_bytes = (end - start) / usize::try_from(count)?;
        Ok(Rows { count, file: *file, start: data_start + start as u64, row_bytes, decode })
    }

    pub fn read(&mut self, rows: &Rows, row: u64) -> Result<Vec<f32>> {
        let (file, mut bytes) = (&mut self.files[rows.file], vec![0; rows.row_bytes]);
        file.seek(SeekFrom::Start(rows.start + row * rows.row_bytes as u64))?;
        file.read_exact(&mut bytes)?;
        Ok((rows.decode)(&bytes))
    }

    /// Whether two tensors of these `dimensions` hold the same values.
    pub fn are_equal(&mut self, names: [&str; 2], dimensions: &[u64]) -> Result<bool> {
        let (one, other) = (self.rows(names[0], dimensions)?, self.rows(names[1], dimensions)?);
        for row in 0..one.count {
            if self.read(&one, row)? != self.read(&other, row)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn decode<const N: usize>(bytes: &[u8], value: impl Fn([u8; N]) -> f32) -> Vec<f32> {
    bytes.as_chunks().0.iter().copied().map(value).collect()
}
