//! The lock that keeps two runs from measuring on this machine at once.
//!
//! It is on a file in the system's temporary folder, which users and homes share, and the system
//! frees it however its holder ends. The file stays: removing it would let two runs lock one each.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Result, bail};
use log::warn;
use pocketbench_device::Device;

const FILE: &str = "pocketbench-host.lock";

/// Time for a run that is only [looking](HostLock::check) to let go.
const PATIENCE: Duration = Duration::from_millis(100);

const RETRY: Duration = Duration::from_millis(10);

/// Dropping it frees the machine.
pub struct HostLock {
    _file: Option<File>,
}

impl HostLock {
    /// Refuses before any build or download, which would disturb the run that has the machine.
    pub fn check(devices: &[Device]) -> Result<()> {
        attempt(devices).map(drop)
    }

    /// Takes nothing unless this machine is among `devices`.
    pub fn take(devices: &[Device]) -> Result<Self> {
        let file = attempt(devices)?.unwrap_or_else(|error| {
            warn!(
                "can't lock {FILE} in the temporary folder ({error}), so another pocketbench could \
                 share this machine: set TMPDIR to a folder that all its users can write"
            );
            None
        });
        Ok(Self { _file: file })
    }
}

/// The inner error is the system's: a machine that has nothing to lock can still be measured.
fn attempt(devices: &[Device]) -> Result<io::Result<Option<File>>> {
    if devices.iter().all(|device| device.serial().is_some()) {
        return Ok(Ok(None));
    }
    let file = match open(&env::temp_dir().join(FILE)) {
        Ok(file) => file,
        Err(error) => return Ok(Err(error)),
    };
    let start = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(Ok(Some(file))),
            Err(TryLockError::Error(error)) => return Ok(Err(error)),
            Err(TryLockError::WouldBlock) if start.elapsed() < PATIENCE => thread::sleep(RETRY),
            Err(TryLockError::WouldBlock) => bail!(
                "this machine is in use by another pocketbench, and two runs would spoil each \
                 other's figures: wait for it to end"
            ),
        }
    }
}

/// Another user's file can only be read, which is enough to lock it.
fn open(path: &Path) -> io::Result<File> {
    match File::create_new(path) {
        Ok(file) => {
            // Whatever the umask, the next user must be able to open it.
            #[cfg(unix)]
            file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644))?;
            Ok(file)
        }
        // Opening a pipe would wait for its writer.
        Err(error) if error.kind() == ErrorKind::AlreadyExists && path.is_file() => {
            File::open(path)
        }
        Err(error) => Err(error),
    }
}
