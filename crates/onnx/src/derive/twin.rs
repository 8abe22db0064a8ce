//! What derivation does to tensors that ONNX Runtime can't hold as they are, and a GGUF of the result.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use anyhow::{Context, Result};
use pocketbench_models::gguf::{self, Metadata, TensorSpec, key};
use pocketbench_protocol::Bytes;

use super::blocks::Kind;
use super::source::{Rows, Source};

pub(super) struct Requantisation {
    /// After the fewest bits that any matrix has, so that it never promises more than the model holds.
    pub quant: String,
    pub description: String,
}

impl Requantisation {
    /// `None` if every tensor keeps its numbers.
    pub fn of(source: &Source) -> Option<Self> {
        let kinds = || source.specs().filter_map(|spec| Some((Kind::of(spec.kind)?, spec.kind)));
        let (mut count, mut changes) = (0, BTreeMap::<_, BTreeSet<_>>::new());
        for (kind, ggml) in kinds().filter(|(kind, _)| kind.rounded_to().is_some()) {
            changes.entry(kind.form().bits()).or_default().insert(ggml.name());
            count += 1;
        }
        let bits = kinds().map(|(kind, _)| kind.form().bits()).min().filter(|_| count > 0)?;
        let change = |(bits, names): (u32, BTreeSet<String>)| {
            format!("from {} to int{bits}", Vec::from_iter(names).join(" and "))
        };
        let changes = changes.into_iter().map(change).collect::<Vec<_>>().join(", and ");
        Some(Self {
            quant: format!("int{bits}"),
            description: format!(
                "{count} of {} tensors requantised {changes}",
                source.specs().count()
            ),
        })
    }
}

/// One GGUF file whose tensors hold exactly the derived model's numbers.
pub(super) struct Twin {
    metadata: Metadata,
    tensors: Vec<(TensorSpec, Rows)>,
}

impl Twin {
    pub fn plan(source: &Source) -> Result<Self> {
        let mut metadata = source.metadata.clone();
        for outdated in [key::FILE_TYPE, key::SPLIT_COUNT, key::SPLIT_INDEX, key::SPLIT_TENSORS] {
            metadata.remove(outdated);
        }
        let tensor = |spec: &TensorSpec| {
            let rows = source.whole(&spec.name)?;
            let kind = rows.kind.rounded_to().unwrap_or(spec.kind);
            Ok((TensorSpec { kind, ..spec.clone() }, rows))
        };
        Ok(Self { metadata, tensors: source.specs().map(tensor).collect::<Result<_>>()? })
    }

    /// Of its tensors.
    pub fn bytes(&self) -> Bytes {
        Bytes(self.tensors.iter().filter_map(|(spec, _)| spec.bytes()).sum())
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let write = || {
            gguf::write(
                BufWriter::new(File::create(path)?),
                &self.metadata,
                &self.tensors,
                |(spec, _)| spec,
                |(_, rows), out| {
                    rows.read(|bytes| Ok(out.write_all(&rows.kind.requantise(bytes))?))
                },
            )
        };
        write().with_context(|| format!("can't write '{}'", path.display()))
    }
}
