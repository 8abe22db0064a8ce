//! The GGUF file format, versions 2 and 3, little-endian.

mod header;
mod open;
mod read;
mod shards;
mod types;
mod value;
mod write;

pub use header::{Header, Metadata, Tensor, TensorSpec};
pub(crate) use open::read_file;
pub(crate) use shards::ShardName;
pub use shards::{Shards, open, open_shards};
pub use types::{FILE_TYPE_F16, TensorType};
pub use value::{Value, ValueType};
pub use write::write;

const MAGIC: &[u8; 4] = b"GGUF";

/// The metadata keys that are both written and read here.
pub mod key {
    pub const ALIGNMENT: &str = "general.alignment";
    pub const ARCHITECTURE: &str = "general.architecture";
    pub const FILE_TYPE: &str = "general.file_type";
    pub const TOKENIZER: &str = "tokenizer.ggml.model";
    pub const TOKENS: &str = "tokenizer.ggml.tokens";
    pub const BOS: &str = "tokenizer.ggml.bos_token_id";
    pub const EOS: &str = "tokenizer.ggml.eos_token_id";
    pub const UNKNOWN: &str = "tokenizer.ggml.unknown_token_id";
    pub const PADDING: &str = "tokenizer.ggml.padding_token_id";
    pub const CHAT_TEMPLATE: &str = "tokenizer.chat_template";
    pub const SPLIT_COUNT: &str = "split.count";
    /// From 0, though file names count from 1.
    pub const SPLIT_INDEX: &str = "split.no";
    pub const SPLIT_TENSORS: &str = "split.tensors.count";
    /// Ours. It travels with the file, so random weights can't pass for real ones after a rename.
    pub const SYNTHETIC: &str = "pocketbench.synthetic";
}

#[cfg(test)]
mod tests;
