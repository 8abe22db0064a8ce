//! The names of an ONNX model's files.

pub(crate) const GENAI_CONFIG: &str = "genai_config.json";
pub(crate) const GRAPH_FILE: &str = "model.onnx";
pub(crate) const DATA_FILE: &str = "model.onnx.data";
