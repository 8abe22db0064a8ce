//! The architectures that can be converted, generated and derived.

use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Architecture {
    Llama,
    /// Adds biases to queries, keys and values.
    Qwen2,
    /// Normalises each head of the queries and keys.
    Qwen3,
    /// Fuses query, key and value into one matrix, and gate and up into another.
    Phi3,
}

impl Architecture {
    pub fn named(name: &str) -> Option<Architecture> {
        use Architecture::*;
        [Llama, Qwen2, Qwen3, Phi3].into_iter().find(|known| known.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Architecture::Llama => "llama",
            Architecture::Qwen2 => "qwen2",
            Architecture::Qwen3 => "qwen3",
            Architecture::Phi3 => "phi3",
        }
    }
}
