//! The proof that an accelerator is in use.

use serde::{Deserialize, Serialize};

use crate::{Bytes, is_default};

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
