//! What this machine's system does in its own way: processes, programs' files and its names.

mod arm_ids;
mod peak;
#[cfg(windows)]
mod registry;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub(crate) use arm_ids::ArmIds;
pub(crate) use peak::PeakWatch;
use pocketbench_protocol::{Bytes, Nanos};
#[cfg(windows)]
pub(crate) use registry::{arm_ids, cpu_name, machine_id};
pub use system::make_executable;
pub(crate) use system::{
    Group, Killer, in_own_group, is_executable, on_continue, signal, try_wait, was_stopped,
};
#[cfg(unix)]
pub(crate) use system::{arm_ids, cpu_name, machine_id};

/// What a process used in its whole life. A figure that can't be trusted is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Usage {
    /// User and system time.
    pub cpu: Option<Nanos>,
    pub peak_rss: Option<Bytes>,
}

/// A program's file name on this machine.
pub fn program_file(name: &str) -> String {
    let suffix = std::env::consts::EXE_SUFFIX;
    let has_suffix = name.to_ascii_lowercase().ends_with(suffix);
    format!("{name}{}", if has_suffix { "" } else { suffix })
}
