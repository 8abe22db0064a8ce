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
    /// Its name in the checkpoint.
    pub from: String,
    /// The size of a head, if RoPE rotates its output.
    pub rotated_head: Option<u64>,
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
        |Transfer { spec, from, rotated_head }, output| {
            let rows = checkpoint.rows(from, &spec.dimensions)?;
            for row in 0..rows.count {
                let source = rotated_head.map_or(row, |size| rope_source(row, size));
                let values = checkpoint.read(&rows, source)?;
                ensure!(
                    values.iter().all(|value| value.abs() <= F16_MAX),
                    "it holds a value that f16 can't"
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
