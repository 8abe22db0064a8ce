//! Copies a checkpoint's tensors into a GGUF.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::checkpoint::Checkpoint;
use crate::gguf::{self, Metadata, TensorSpec};
use crate::progress;

/// The largest finite f16. Checkpoints in bf16 can hold more, which would become infinity.
const F16_MAX: f32 = 65504.0;

/// One tensor of the GGUF, and where it comes from.
pub(super) struct Transfer {
    pub spec: TensorSpec,
    pub from: Values,
}

pub(super) enum Values {
    Stored {
        name: String,
        /// The size of a head, if the rows of each are to be interleaved for RoPE.
        rotated_head: Option<u64>,
    },
    /// They follow from the configuration.
    Computed(Vec<f32>),
}

impl Transfer {
    /// Its name in the checkpoint.
    pub fn stored_name(&self) -> Option<&str> {
        match &self.from {
            Values::Stored { name, .. } => Some(name),
            Values::Computed(_) => None,
        }
    }
}

/// `step` is shown meanwhile.
pub(super) fn write(
    checkpoint: &mut Checkpoint,
    metadata: &Metadata,
    tensors: &[Transfer],
    target: &Path,
    step: String,
) -> Result<()> {
    let total =
        tensors.iter().filter_map(|tensor| tensor.spec.bytes()).fold(0, u64::saturating_add);
    let bar = progress::bytes(step, total);
    let file =
        File::create(target).with_context(|| format!("can't create '{}'", target.display()))?;
    gguf::write(
        BufWriter::new(file),
        metadata,
        tensors,
        |tensor| &tensor.spec,
        |Transfer { spec, from }, output| {
            let (name, rotated_head) = match from {
                Values::Stored { name, rotated_head } => (name, rotated_head),
                Values::Computed(values) => {
                    return Ok(output.write_all(&spec.kind.encode(values)?)?);
                }
            };
            let rows = checkpoint.rows(name, &spec.dimensions)?;
            for row in 0..rows.count {
                let source = rotated_head.map_or(row, |size| rope_source(row, size));
                let values = checkpoint.read(&rows, source)?;
                ensure!(
                    values.iter().all(|value| value.abs() <= F16_MAX),
                    "it holds a value that f16 can't, such as NaN: check that the training didn't diverge"
                );
                let bytes = spec.kind.encode(&values)?;
                output.write_all(&bytes)?;
                bar.inc(bytes.len() as u64);
            }
            Ok(())
        },
    )
}

/// The checkpoint's row that becomes `row`. RoPE in transformers pairs each element of a head's first
/// half with its twin in the second; GGUF's llama pairs neighbours, so the halves are interleaved.
fn rope_source(row: u64, head_size: u64) -> u64 {
    let within = row % head_size;
    row - within + within / 2 + (within % 2) * (head_size / 2)
}
