//! Puts a file out of the page cache, on Linux and Android. That takes no privilege.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::{io, ptr};

use anyhow::{Result, ensure};
use pocketbench_protocol::Bytes;

/// The file's size, and how much of it is still cached: pages stay that another process has mapped,
/// as do those of a tmpfs. The kernel also shows all as cached unless we own the file or may write it.
pub(crate) fn evict(path: &str) -> Result<(Bytes, Bytes)> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    // A file that was just pushed has pages that can't go until they are written. A read-only file
    // system may refuse, and has none.
    let _ = file.sync_all();
    // SAFETY: the descriptor is open. What the advice achieved is counted next.
    unsafe { libc::posix_fadvise(file.as_raw_fd(), 0, 0, libc::POSIX_FADV_DONTNEED) };
    let cached = if size == 0 { 0 } else { cached(&file, size.try_into()?)? };
    Ok((Bytes(size), Bytes(cached.min(size))))
}

fn cached(file: &File, size: usize) -> Result<u64> {
    // SAFETY: it only reads a constant.
    let page = usize::try_from(unsafe { libc::sysconf(libc::_SC_PAGESIZE) })?;
    let mut states = vec![0_u8; size.div_ceil(page)];
    // SAFETY: the mapping is never read, and `states` has a byte for each of its pages.
    unsafe {
        let (access, descriptor) = (libc::PROT_READ, file.as_raw_fd());
        let start = libc::mmap(ptr::null_mut(), size, access, libc::MAP_SHARED, descriptor, 0);
        ensure!(start != libc::MAP_FAILED, io::Error::last_os_error());
        let told = libc::mincore(start, size, states.as_mut_ptr()) == 0;
        let error = io::Error::last_os_error();
        libc::munmap(start, size);
        ensure!(told, error);
    }
    Ok((states.iter().filter(|state| *state & 1 == 1).count() * page) as u64)
}
