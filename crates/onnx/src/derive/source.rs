//! The GGUF that a model is derived from: its metadata, and its tensors wherever they lie.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use pocketbench_models::gguf::{Metadata, Tensor, TensorSpec};
use pocketbench_models::{Model, gguf};
use pocketbench_protocol::Failure;

use super::blocks::Kind;

/// Whole blocks of every type, and a few megabytes at most.
const CHUNK_ELEMENTS: u64 = 1 << 20;

pub(super) struct Source {
    pub metadata: Metadata,
    tensors: BTreeMap<String, (PathBuf, Tensor)>,
}

/// Consecutive rows of one tensor. A vector counts as a column: rows of one element.
#[derive(Clone, Debug)]
pub(super) struct Rows {
    pub tensor: String,
    pub kind: Kind,
    pub length: u32,
    pub count: u32,
    path: PathBuf,
    position: u64,
}

impl Source {
    pub fn open(model: &Model) -> Result<Source> {
        let shards =
            gguf::open_shards(&model.files.first().context("the model has no files")?.path)?;
        let tensors = (shards.tensors())
            .map(|(path, tensor)| (tensor.spec.name.clone(), (path.to_owned(), tensor.clone())))
            .collect();
        Ok(Source { metadata: shards.header.metadata, tensors })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.tensors.keys().map(String::as_str)
    }

    pub fn specs(&self) -> impl Iterator<Item = &TensorSpec> {
        self.tensors.values().map(|(_, tensor)| &tensor.spec)
    }

    pub fn has(&self, name: &str) -> bool {
        self.tensors.contains_key(name)
    }

    pub fn dimensions(&self, name: &str) -> Result<&[u64]> {
        Ok(&self.find(name)?.1.spec.dimensions)
    }

    pub fn matrix(&self, name: &str, count: u32, length: u32) -> Result<Rows> {
        self.rows(name, &[length.into(), count.into()], count, length)
    }

    pub fn vector(&self, name: &str, count: u32) -> Result<Rows> {
        let rows = self.rows(name, &[count.into()], count, 1)?;
        if rows.kind.is_quantised() {
            return Err(unsupported(format!("a quantised vector ({name})")));
        }
        Ok(rows)
    }

    /// A vector or a matrix, of whatever size it has.
    pub fn whole(&self, name: &str) -> Result<Rows> {
        let dimensions = self.dimensions(name)?;
        let size = |axis: usize| u32::try_from(dimensions.get(axis).copied().unwrap_or(1));
        match dimensions.len() {
            1 => self.vector(name, size(0)?),
            _ => self.matrix(name, size(1)?, size(0)?),
        }
    }

    fn find(&self, name: &str) -> Result<&(PathBuf, Tensor)> {
        self.tensors.get(name).ok_or_else(|| unsupported(format!("no tensor {name}")))
    }

    fn rows(&self, name: &str, expected: &[u64], count: u32, length: u32) -> Result<Rows> {
        let (path, Tensor { spec, position }) = self.find(name)?;
        let kind = Kind::of(spec.kind)
            .ok_or_else(|| unsupported(format!("{} tensors ({name})", spec.kind.name())))?;
        ensure!(
            spec.dimensions == expected && spec.bytes().is_some(),
            "tensor {name} is {:?}, but the GGUF's metadata implies {expected:?}: convert the model again",
            spec.dimensions
        );
        let (tensor, path) = (name.to_owned(), path.clone());
        Ok(Rows { tensor, kind, length, count, path, position: *position })
    }
}

impl Rows {
    pub fn elements(&self) -> u64 {
        u64::from(self.count) * u64::from(self.length)
    }

    pub fn slice(&self, rows: Range<u32>) -> Rows {
        let skipped = self.kind.bytes(u64::from(rows.start) * u64::from(self.length));
        Rows { count: rows.end - rows.start, position: self.position + skipped, ..self.clone() }
    }

    /// Hands `visit` the data in pieces of whole blocks.
    pub fn read(&self, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let failed = || format!("can't read tensor {} of '{}'", self.tensor, self.path.display());
        let mut file = File::open(&self.path).with_context(failed)?;
        file.seek(SeekFrom::Start(self.position)).with_context(failed)?;
        let (mut left, mut chunk) = (self.elements(), Vec::new());
        while left > 0 {
            let elements = left.min(CHUNK_ELEMENTS);
            chunk.resize(usize::try_from(self.kind.bytes(elements))?, 0);
            file.read_exact(&mut chunk).with_context(failed)?;
            visit(&chunk)?;
            left -= elements;
        }
        Ok(())
    }
}

pub(super) fn unsupported(reason: String) -> anyhow::Error {
    Failure::unsupported(format!("no ONNX model can be derived from a GGUF with {reason}")).into()
}
