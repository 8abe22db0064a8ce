//! Where a runner runs: on this machine, or on a device over adb.
//!
//! [`select`] gives the [`Device`]s. A [`Builder`] compiles a runner for one. The device finds that
//! runner, installs it and a model, and starts a [`Session`], which answers jobs. A [`Lease`]
//! keeps other runs off a phone, reads its sensors and finds it again when the connection drops.

mod adb;
mod bounded;
mod build;
mod contention;
mod device;
#[cfg(test)]
mod fixtures;
mod host;
mod identity;
mod inventory;
mod launch;
mod lease;
mod lookup;
mod platform;
mod probe;
mod sdk;
mod sections;
mod select;
mod session;
mod storage;
mod suspension;
mod target;
mod vitals;

pub use adb::{Forward, State};
pub use build::{BuildTarget, Builder, android_toolchain};
pub use contention::{Contention, Lost};
pub use device::{Device, Runner};
pub use inventory::{Inventory, Library};
pub use lease::{Lease, Reading, Watch};
pub use lookup::{RunnerFiles, runners_on_host};
pub use select::{Listing, Selector, adb_version, list, list_devices, select, serials};
pub use session::{Finished, Limits, Program, Scratch, Session, cut_short};
pub use suspension::suspensions;
pub use vitals::{Clock, Vitals, big_cores, parse_cpu_list};
