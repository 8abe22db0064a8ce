//! The names of a checkpoint's files.

pub(super) const CONFIG: &str = "config.json";

pub(super) const PREPROCESSOR_CONFIG: &str = "preprocessor_config.json";

pub(super) const TOKENIZER: &str = "tokenizer.json";

pub(super) const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
