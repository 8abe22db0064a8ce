//! What each system does in its own way: the CPU clock, the memory gauge, the streams and the end.

#[cfg(all(unix, not(target_os = "macos")))]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(test)]
mod tests;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(all(unix, not(target_os = "macos")))]
pub(crate) use linux::memory;
#[cfg(target_os = "macos")]
pub(crate) use macos::memory;
#[cfg(unix)]
pub(crate) use unix::{cpu_time, exit_at_once, take_stdout};
#[cfg(windows)]
pub(crate) use windows::{cpu_time, exit_at_once, memory, take_stdout};
