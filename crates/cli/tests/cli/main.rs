//! pocketbench as its users run it. These need the runners beside it: scripts/test.sh builds them.
#![allow(clippy::unwrap_used, clippy::panic)]

#[cfg(target_os = "linux")]
mod admission;
mod answer_check;
mod arithmetic;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod arm;
mod backends;
mod bad_input;
mod bench;
mod building;
mod comparing;
mod conformance;
#[cfg(target_os = "linux")]
mod energy;
mod engines;
mod faults;
#[cfg(target_os = "linux")]
mod handset;
#[cfg(target_os = "linux")]
mod heat;
mod home_folder;
mod host;
mod importing;
mod installing;
mod json_schema;
#[cfg(target_os = "linux")]
mod knowing;
mod outside;
#[cfg(target_os = "linux")]
mod phone;
mod real_model;
mod reporting;
mod results_file;
#[cfg(target_os = "linux")]
mod scripted;
mod settling;
#[cfg(target_os = "linux")]
mod surviving;
mod templates;
mod tuning;
#[cfg(target_os = "linux")]
mod vulkan;
#[cfg(target_os = "linux")]
mod working_set;
mod workloads;
