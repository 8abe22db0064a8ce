//! Memory on macOS.

use pocketbench_protocol::{Bytes, Memory};

const TASK_VM_INFO: libc::task_flavor_t = 22;

/// The first revision of `task_vm_info` in <mach/task_info.h>, which libc lacks. Sizes are in bytes.
#[derive(Default)]
#[repr(C)]
struct VmInfo {
    _before: [u64; 6],
    /// Resident and anonymous.
    internal: u64,
    _internal_peak: u64,
    /// Resident and backed by a file.
    external: u64,
    _between: [u64; 6],
    /// Taken by the compressor, which is also the only way to the swap file.
    compressed: u64,
    _after: [u64; 2],
}

pub(crate) fn memory() -> Memory {
    let info = vm_info();
    let field = |pick: fn(&VmInfo) -> u64| info.as_ref().map(pick).map(Bytes);
    Memory {
        peak_rss_bytes: peak_rss(),
        anon_bytes: field(|info| info.internal),
        file_bytes: field(|info| info.external),
        swap_bytes: field(|info| info.compressed),
    }
}

fn peak_rss() -> Option<Bytes> {
    // In bytes, unlike Linux.
    u64::try_from(super::unix::usage()?.ru_maxrss).ok().map(Bytes)
}

fn vm_info() -> Option<VmInfo> {
    // libc's own declaration is deprecated.
    unsafe extern "C" {
        static mach_task_self_: libc::mach_port_t;
    }
    const WORDS: u32 = (size_of::<VmInfo>() / size_of::<libc::natural_t>()) as u32;
    let (mut info, mut words) = (VmInfo::default(), WORDS);
    // SAFETY: the port is set before `main`, and `info` has room for `words` words.
    let status = unsafe {
        libc::task_info(mach_task_self_, TASK_VM_INFO, (&raw mut info).cast(), &mut words)
    };
    (status == libc::KERN_SUCCESS && words == WORDS).then_some(info)
}
