//! Each tool's name in `--engine` and in results.

pub(crate) const GENIE: &str = "genie";
pub(crate) const GENIEX: &str = "geniex";
pub(crate) const LLAMA_BENCH: &str = "llama-bench";
pub(crate) const MNN: &str = "mnn";
