//! The names of a checkpoint's files.

pub(super) const ADAPTER_CONFIG: &str = "adapter_config.json";

pub(super) const CHAT_TEMPLATE: &str = "chat_template.jinja";

pub(super) const CONFIG: &str = "config.json";

pub(super) const INDEX: &str = "model.safetensors.index.json";

pub(crate) const PREPROCESSOR_CONFIG: &str = "preprocessor_config.json";

pub(super) const TOKENIZER: &str = "tokenizer.json";

pub(super) const TOKENIZER_CONFIG: &str = "tokenizer_config.json";

pub(super) const WEIGHTS: &str = "model.safetensors";

/// Whether a file at the top of a folder or repository makes that a checkpoint, convertible or not.
pub(crate) fn marks_checkpoint(name: &str) -> bool {
    let is_weights = name.ends_with(".safetensors") || name.starts_with("pytorch_model");
    [INDEX, ADAPTER_CONFIG].contains(&name) || (is_weights && !name.contains('/'))
}
