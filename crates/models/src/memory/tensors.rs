//! Which tensors count, and their sizes together.

use crate::gguf::{Header, TensorSpec};

pub(super) const EMBEDDING: &str = "token_embd.weight";

/// Their rows are looked up, not multiplied.
pub(super) const TABLES: [&str; 4] =
    [EMBEDDING, "per_layer_token_embd.weight", "position_embd.weight", "token_types.weight"];

/// All but the tables, though with an embedding that is the output matrix too.
pub(super) fn multiplied(header: &Header) -> impl Iterator<Item = &TensorSpec> {
    let specs = header.tensors.iter().map(|tensor| &tensor.spec);
    let is_tied = specs.clone().all(|spec| spec.name != "output.weight");
    specs.filter(move |spec| !TABLES.contains(&&*spec.name) || (is_tied && spec.name == EMBEDDING))
}

pub(super) fn sum(sizes: impl IntoIterator<Item = u64>) -> u64 {
    sizes.into_iter().fold(0, u64::saturating_add)
}
