//! Where a runner runs: on this machine, or on a device over adb.
//!
//! [`select`] gives the [`Device`]s. A device finds its runner,
//! installs it and a model, and starts a [`Session`], which answers jobs. A [`Lease`]
//! keeps other runs off a phone, reads its sensors and finds it again when the connection drops.

mod adb;
mod contention;
mod device;
mod host;
mod identity;
mod inventory;
mod launch;
mod lease;
pub mod lookup;
mod platform;
mod probe;
pub mod sdk;
mod sections;
mod select;
mod session;
mod stop;
mod storage;
mod suspension;
pub mod target;
mod vitals;

pub use adb::{Forward, State};
pub use contention::{Contention, Lost};
pub use device::{Device, Runner};
pub use identity::hash_parts;
pub use inventory::{DriverLibrary, Inventory};
pub use lease::{AllowedCores, Lease, Reading, Watch};
pub use lookup::{RunnerFiles, runners_on_host};
pub use platform::{make_executable, program_file};
pub use select::{DeviceListing, Selector, adb_version, list, select, serials};
pub use session::{Finished, Program, Scratch, Session};
pub use stop::{Stop, WorkLimits};
pub use suspension::suspensions;
pub use vitals::{AcceleratorHeat, Clock, Vitals, big_cores, name_cpu_list, parse_cpu_list};
