//! What one process took.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};
use std::time::Instant;

use anyhow::{Result, ensure};

/// The unit of `ru_maxrss`.
const RSS_BYTES: f64 = if cfg!(target_os = "macos") { 1.0 } else { 1024.0 };

pub(crate) struct Usage {
    pub wall_s: f64,
    /// User and system time, which other work on the machine changes less.
    pub cpu_s: f64,
    pub peak_mb: f64,
}

pub(crate) fn of(command: &mut Command) -> Result<Usage> {
    let start = Instant::now();
    let id = libc::pid_t::try_from(command.spawn()?.id())?;
    let mut status = 0;
    // SAFETY: `rusage` holds only integers, for which zero is a value.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live values, and nothing else waits for this child.
    let waited = unsafe { libc::wait4(id, &mut status, 0, &mut usage) };
    ensure!(waited == id, io::Error::last_os_error());
    let status = ExitStatus::from_raw(status);
    ensure!(status.success(), "{command:?} ended with {status}");
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Ok(Usage {
        wall_s: start.elapsed().as_secs_f64(),
        cpu_s: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        peak_mb: usage.ru_maxrss as f64 * RSS_BYTES / 1e6,
    })
}
