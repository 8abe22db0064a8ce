//! glibc gives each new thread an arena of its own, and keeps what was freed in the old ones. As the
//! engine's thread is replaced for each cached case, memory would grow with their number.

/// Threads that start from now on use the arenas that exist.
pub(crate) fn add_no_arenas() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it sets a limit, under the allocator's lock.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

pub(crate) fn release_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes the allocator's locks, and touches only free memory.
    unsafe {
        libc::malloc_trim(0);
    }
}
