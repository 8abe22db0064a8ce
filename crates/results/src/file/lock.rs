//! The lock that tells whether a run is writing to a results file.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

/// `None` where the file system has nothing to lock, which leaves a run unguarded but possible.
pub(super) struct ResultsLock(Option<File>);

impl ResultsLock {
    /// Takes nothing yet. On Windows a lock on the file itself would stop even our own writes, so it
    /// is on a named stream of the file.
    pub(super) fn of(file: &File, path: &Path) -> Self {
        if !cfg!(windows) {
            return Self(file.try_clone().ok());
        }
        let mut stream = path.as_os_str().to_owned();
        stream.push(":lock");
        Self(File::options().create(true).truncate(false).write(true).open(stream).ok())
    }

    /// Takes it beside other runs, unless one has it alone. Gives up having it alone.
    pub(super) fn try_share(&self) -> bool {
        // Windows would add the new lock to the old.
        if let (Some(file), true) = (&self.0, cfg!(windows)) {
            let _ = file.unlock();
        }
        self.is_free_for(File::try_lock_shared)
    }

    pub(super) fn wait_to_share(&self) -> io::Result<()> {
        self.0.as_ref().map_or(Ok(()), File::lock_shared)
    }

    /// Takes it alone, unless another has it.
    pub(super) fn try_own(&self) -> bool {
        self.is_free_for(File::try_lock)
    }

    fn is_free_for(&self, take: fn(&File) -> Result<(), TryLockError>) -> bool {
        !matches!(self.0.as_ref().map(take), Some(Err(TryLockError::WouldBlock)))
    }
}
