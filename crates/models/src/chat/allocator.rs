//! A limit on a process's memory that holds on every platform. macOS enforces none of its own, and
//! Linux's ends in an abort.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicIsize};

/// The exit status of a process that went over its limit.
pub(super) const OUT_OF_MEMORY: i32 = 71;

static LIMITED: AtomicBool = AtomicBool::new(false);
static BYTES_LEFT: AtomicIsize = AtomicIsize::new(0);

/// The system's allocator. It counts nothing, except in a process that renders a chat template.
pub struct LimitedAllocator;

/// The process ends when it asks to hold over `bytes` more than it does now.
pub(super) fn limit(bytes: usize) {
    BYTES_LEFT.store(bytes.try_into().unwrap_or(isize::MAX), Relaxed);
    LIMITED.store(true, Relaxed);
}

/// Sizes are at most `isize::MAX`, as in any `Layout`.
fn resize(from: usize, to: usize) {
    let more = to.cast_signed() - from.cast_signed();
    if LIMITED.load(Relaxed) && BYTES_LEFT.fetch_sub(more, Relaxed) < more {
        // Exiting may allocate.
        LIMITED.store(false, Relaxed);
        std::process::exit(OUT_OF_MEMORY);
    }
}

// SAFETY: every call goes to `System` unchanged, and `resize` doesn't unwind.
unsafe impl GlobalAlloc for LimitedAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        resize(0, layout.size());
        // SAFETY: the caller's promises are those that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        resize(0, layout.size());
        // SAFETY: as in `alloc`.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        resize(layout.size(), size);
        // SAFETY: as in `alloc`, and the block is `System`'s.
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        resize(layout.size(), 0);
        // SAFETY: as in `realloc`.
        unsafe { System.dealloc(block, layout) }
    }
}
