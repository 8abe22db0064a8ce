//! The settings that engines have in common.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::is_default;

/// Engine settings. `None` leaves the choice to the engine.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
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
    /// Each one, whether or not it is set.
    pub fn all(&self) -> Vec<Setting> {
        let Self { gpu_layers, batch, flash_attention, kv_type, mmap } = *self;
        vec![
            Setting::of("gpu_layers", "gpu layers", gpu_layers),
            Setting::of("batch", "batch", batch),
            Setting::of("flash_attention", "flash attention", flash_attention),
            Setting::of("kv_type", "KV type", kv_type),
            Setting::of("mmap", "mmap", mmap),
        ]
    }

    /// Those that are set.
    pub fn chosen(&self) -> impl Iterator<Item = Setting> + use<> {
        self.all().into_iter().filter(|setting| setting.value.is_some())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    /// In jobs, in results and in CSV.
    pub field: &'static str,
    /// For people.
    pub name: &'static str,
    pub value: Option<String>,
}

impl Setting {
    fn of(field: &'static str, name: &'static str, value: Option<impl ToString>) -> Self {
        Self { field, name, value: value.map(|value| value.to_string()) }
    }

    /// Its value as the command line takes it.
    pub fn word(&self) -> Option<&str> {
        self.value.as_deref().map(|value| match value {
            "true" => "on",
            "false" => "off",
            other => other,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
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
