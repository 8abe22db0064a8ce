//! What goes beside a `load` job and its answer.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::details::is_default;
use crate::{Bytes, DraftMethod, Drafting};

/// Engine settings. `None` leaves the choice to the engine.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Settings {
    /// How many layers go to the accelerator; the rest stay on the CPU. `None` is all of them.
    #[serde(skip_serializing_if = "is_default")]
    pub gpu_layers: Option<u32>,
    /// The most prompt tokens that are computed at once.
    #[serde(skip_serializing_if = "is_default")]
    pub batch: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub flash_attention: Option<bool>,
    /// Of both keys and values.
    #[serde(skip_serializing_if = "is_default")]
    pub kv_type: Option<KvType>,
    #[serde(skip_serializing_if = "is_default")]
    pub mmap: Option<bool>,
}

impl Settings {
    /// The name and value of each that is set.
    pub fn chosen(&self) -> Vec<(&'static str, String)> {
        self.all().into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }

    pub fn all(&self) -> Vec<(&'static str, Option<String>)> {
        let switch = |on: bool| if on { "on" } else { "off" }.to_owned();
        vec![
            ("gpu layers", self.gpu_layers.map(|layers| layers.to_string())),
            ("batch", self.batch.map(|tokens| tokens.to_string())),
            ("flash attention", self.flash_attention.map(switch)),
            ("KV type", self.kv_type.map(|kind| kind.to_string())),
            ("mmap", self.mmap.map(switch)),
        ]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum KvType {
    F32,
    F16,
    Q8_0,
    Q4_0,
}

impl KvType {
    /// The bytes that 32 values take, which is one block of the quantised types.
    pub fn block_bytes(self) -> u64 {
        match self {
            Self::F32 => 128,
            Self::F16 => 64,
            Self::Q8_0 => 34,
            Self::Q4_0 => 18,
        }
    }
}

impl fmt::Display for KvType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for KvType {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut all = [Self::F32, Self::F16, Self::Q8_0, Self::Q4_0].into_iter();
        all.find(|kind| kind.to_string().eq_ignore_ascii_case(text.trim()))
            .ok_or("give f32, f16, q8_0 or q4_0")
    }
}

/// Beside a `load` job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoadDetails {
    #[serde(skip_serializing_if = "is_default")]
    pub settings: Settings,
    #[serde(skip_serializing_if = "is_default")]
    pub drafting: Option<Drafting>,
    /// The file of the encoder for images or audio.
    #[serde(skip_serializing_if = "is_default")]
    pub projector: Option<String>,
    /// Follow the runner's memory closely. That disturbs it, so nothing in this process is timed.
    #[serde(skip_serializing_if = "is_default")]
    pub watch_memory: bool,
}

/// Beside a `loaded` event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoadedDetails {
    /// Those that were obeyed. A runner that doesn't know a setting ignores it, and so leaves it out.
    #[serde(skip_serializing_if = "is_default")]
    pub settings: Settings,
    /// For any backend but `cpu`.
    #[serde(skip_serializing_if = "is_default")]
    pub evidence: Option<Evidence>,
    /// From a runner that was asked to speculate, and does.
    #[serde(skip_serializing_if = "is_default")]
    pub draft_method: Option<DraftMethod>,
    /// The projector that was asked for is loaded.
    #[serde(skip_serializing_if = "is_default")]
    pub projector: bool,
}

/// What the engine itself says of where the work goes. What it doesn't tell is `None`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Evidence {
    /// The driver's name for the accelerator.
    pub device: String,
    /// The driver computes on the CPU, so its speed is no accelerator's.
    #[serde(skip_serializing_if = "is_default")]
    pub emulated: bool,
    /// Bytes of the weights that are multiplied. A table that is only looked up in stays on the CPU
    /// by design, and is not counted.
    pub weights: Option<Share>,
    /// Nodes of the graph, as the engine assigned them.
    pub nodes: Option<Share>,
    /// How many pieces a decode step is cut into, to move between devices.
    pub graph_splits: Option<u32>,
    /// Weights, KV cache and working buffers on the accelerator. RSS may or may not include them.
    pub memory_bytes: Option<Bytes>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
pub struct Share {
    pub on_device: u64,
    pub total: u64,
}

impl Evidence {
    /// How much of the work is on the accelerator, from 0 to 1: the lowest of the shares that are
    /// known, since weights can lie on a device that then leaves their operators to the CPU.
    pub fn share(&self) -> Option<f64> {
        let known = self.weights.into_iter().chain(self.nodes).filter(|share| share.total > 0);
        known.map(|share| (share.on_device as f64 / share.total as f64).min(1.0)).reduce(f64::min)
    }
}
