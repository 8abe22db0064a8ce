//! What a device is doing: its heat, clocks, power and free memory.
//!
//! Only scripts, and parsers of their output. The scripts can be fed to a long-lived shell: none
//! exits, reads standard input or changes folder, and what is absent or denied is an empty field.

mod accelerators;
mod android;
mod clocks;
#[cfg(test)]
mod script_tests;
mod sensors;
mod services;
mod supply;
#[cfg(test)]
mod tests;
mod thermal_service;
mod zones;

pub use accelerators::AcceleratorHeat;
pub use clocks::{Clock, big_cores, name_cpu_list, parse_cpu_list};
use pocketbench_protocol::Bytes;
use pocketbench_results::{Draw, Heat, PowerState};
pub(crate) use sensors::{Depth, Sensors};
pub(crate) use services::TIME_LIMITED;

/// One reading of a device. What it doesn't tell is `None`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Vitals {
    /// With no accelerator's, as which of them counts depends on the work.
    pub heat: Heat,
    pub gpu: AcceleratorHeat,
    pub npu: AcceleratorHeat,
    pub power: PowerState,
    /// One for each cpufreq policy, in the order of their first cores.
    pub clocks: Vec<Clock>,
    /// The memory that a new process can have without swapping.
    pub available_bytes: Option<Bytes>,
    /// Raw: in the vendor's units and sign.
    pub draw: Option<Draw>,
}
