//! The state that a device was in around a sample. What it doesn't tell is `None`.

use std::collections::BTreeMap;

use pocketbench_protocol::{Nanos, is_default};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Conditions {
    /// The time spent cooling down since the previous sample.
    pub waited_ns: Nanos,
    /// The case began before the device had cooled, as waiting had stopped helping or reached a limit.
    pub hot_start: bool,
    /// During the case, the clocks in use were held below their idle level, or the thermal status rose.
    pub throttled: bool,
    /// The case took far longer than the runner's clock says: the device slept, or the link stalled.
    #[serde(skip_serializing_if = "is_default")]
    pub stalled: bool,
    /// What the device had to come back to.
    pub idle: Heat,
    /// The first is from just before the case, and the last from just after it.
    pub heat: Vec<Timed<Heat>>,
    pub before: PowerState,
    pub after: PowerState,
    /// The cores that the system let the runner use, at the end of the case.
    #[serde(skip_serializing_if = "is_default")]
    pub allowed_cpus: Vec<u32>,
    /// The group that gave it those, such as `/` or `/background`.
    #[serde(skip_serializing_if = "is_default")]
    pub cpuset: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub gauge: Option<Gauge>,
    /// Why there is no `gauge`.
    #[serde(skip_serializing_if = "is_default")]
    pub no_gauge: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Timed{T}")]
pub struct Timed<T> {
    /// From the moment that the prompt was submitted, like a trace's times; 0 for any before it.
    pub at_ns: Nanos,
    #[serde(flatten)]
    pub value: T,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Heat {
    /// The hottest of the CPU's sensors.
    #[serde(skip_serializing_if = "is_default")]
    pub cpu_temp_c: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    pub skin_temp_c: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    pub battery_temp_c: Option<f64>,
    /// The highest clock allowed, as a share of the hardware's, on the most limited cluster in use.
    #[serde(skip_serializing_if = "is_default")]
    pub clock_cap: Option<f64>,
    /// Android's, from 0 (none) to 6 (shutdown).
    #[serde(skip_serializing_if = "is_default")]
    pub thermal_status: Option<u8>,
    /// Of the GPU or NPU that the row uses, as is the next.
    #[serde(skip_serializing_if = "is_default")]
    pub accelerator_temp_c: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    pub accelerator_cap: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PowerState {
    /// On any outside power, even if the battery is full and not charging.
    pub plugged: Option<bool>,
    pub screen_on: Option<bool>,
    pub power_save: Option<bool>,
    pub battery_percent: Option<f64>,
}

/// What the battery gauge said while the device was unplugged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Gauge {
    /// Where the current was read: `sysfs` or `cmd battery`.
    pub source: String,
    /// With no runner, just before the round.
    pub idle: Vec<Draw>,
    /// The first is from just before the case.
    pub readings: Vec<Timed<Draw>>,
}

/// In the vendor's own units and sign, which only the readings themselves give away.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Draw {
    pub current: i64,
    pub voltage: i64,
}

/// The conditions of the samples that count towards a summary.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ConditionsSummary {
    pub samples: u32,
    /// Of those, how many were still throttled on their last try.
    pub throttled: u32,
    pub hot_starts: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub stalled: u32,
    /// How many were taken while plugged in, with the screen on, and in power-save mode.
    pub plugged: Option<u32>,
    pub screen_on: Option<u32>,
    pub power_save: Option<u32>,
    /// Spoilt samples that a repeat replaced. They are not among `samples`.
    pub replaced: u32,
    /// All the cooling down, for replaced samples too.
    pub waited_s: f64,
    pub peak_cpu_temp_c: Option<f64>,
    pub lowest_clock_cap: Option<f64>,
    /// Below 1 if the clocks, or the accelerator's, were capped even when the device was at rest.
    pub idle_clock_cap: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    pub peak_accelerator_temp_c: Option<f64>,
    #[serde(skip_serializing_if = "is_default")]
    pub lowest_accelerator_cap: Option<f64>,
    /// The fewest cores that the system let the runner use.
    pub allowed_cores: Option<u32>,
    /// The runner's, when it had those.
    #[serde(skip_serializing_if = "is_default")]
    pub cpuset: Option<String>,
}

/// Medians over the cases that are longest in each phase, net of idle. Experimental: no real gauge has confirmed them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Energy {
    pub prefill_joules_per_token: Option<f64>,
    pub decode_joules_per_token: Option<f64>,
    pub prefill_watts: Option<f64>,
    pub decode_watts: Option<f64>,
    /// How many samples gave each phase's figures. Short cases give none.
    pub prefill_samples: u32,
    pub decode_samples: u32,
    /// What was subtracted.
    pub idle_watts: Option<f64>,
    /// Why a phase's figures are null, under `prefill` or `decode`.
    #[serde(skip_serializing_if = "is_default")]
    pub missing: BTreeMap<String, String>,
}
