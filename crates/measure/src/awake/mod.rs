//! Keeps this machine from sleeping during a run, which would drop every connection.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub use system::Awake;
