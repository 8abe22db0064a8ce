//! The device and the model, as a result describes them. Nothing here names a person or a place.

use serde::{Deserialize, Serialize};

use crate::Bytes;
use crate::outside::null_if_unknown;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
pub struct DeviceProfile {
    /// A salted hash that keeps two devices of one model apart without telling their serials.
    pub id: String,
    /// A phone's maker and model, or a computer's CPU.
    pub name: String,
    pub connection: Connection,
    /// Such as `Android 14`.
    #[serde(with = "null_if_unknown")]
    #[cfg_attr(feature = "json-schema", schemars(with = "Option<String>"))]
    pub os: String,
    /// As Rust spells it: `aarch64`, `x86_64`.
    #[serde(with = "null_if_unknown")]
    #[cfg_attr(feature = "json-schema", schemars(with = "Option<String>"))]
    pub arch: String,
    pub soc: Option<String>,
    /// Logical cores. CPU use is a share of all of them.
    #[serde(with = "null_if_unknown")]
    #[cfg_attr(feature = "json-schema", schemars(with = "Option<u32>"))]
    pub cores: u32,
    /// The vector instruction sets that the CPU reports.
    pub cpu_features: Vec<String>,
    pub memory_bytes: Option<Bytes>,
    /// An emulator, whose speed says nothing about any real device.
    pub emulated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Connection {
    Host,
    Adb,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
pub struct ModelInfo {
    pub format: ModelFormat,
    /// Of the file; for several files, of their hexadecimal hashes joined in order.
    #[serde(with = "null_if_unknown")]
    #[cfg_attr(feature = "json-schema", schemars(with = "Option<String>"))]
    pub sha256: String,
    #[serde(with = "null_if_unknown")]
    #[cfg_attr(feature = "json-schema", schemars(with = "Option<Bytes>"))]
    pub bytes: Bytes,
    /// GGUF's name for it, such as `llama`.
    #[serde(with = "null_if_unknown")]
    #[cfg_attr(feature = "json-schema", schemars(with = "Option<String>"))]
    pub architecture: String,
    pub parameters: Option<u64>,
    /// Random weights, made by pocketbench.
    pub synthetic: bool,
    /// Equal for two models, in any formats, only if their tensors hold the same numbers.
    #[serde(default)]
    pub fingerprint: Option<String>,
    /// How these weights differ from those that the model's name and quantisation stand for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approximation: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "json-schema", schemars(transform = crate::json_schema::open_set))]
#[serde(rename_all = "snake_case")]
pub enum ModelFormat {
    Gguf,
    Onnx,
    /// A format that this release doesn't know, named by another release or an outside runner.
    #[serde(other)]
    Other,
}
