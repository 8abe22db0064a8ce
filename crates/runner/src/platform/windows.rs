//! Windows.

use std::fs::File;
use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle};

use pocketbench_protocol::{Bytes, Memory, Nanos};
use windows_sys::Win32::Foundation::FILETIME;
use windows_sys::Win32::System::Console::{STD_OUTPUT_HANDLE, SetStdHandle};
use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, GetProcessTimes, TerminateProcess};

const NANOS_PER_TICK: u64 = 100;

/// The C runtime's descriptors.
const STDOUT: libc::c_int = 1;
const STDERR: libc::c_int = 2;

/// It advances only at the scheduler's tick, about every 16 ms.
pub(crate) fn cpu_time() -> Option<Nanos> {
    let mut times = [FILETIME::default(); 4];
    let [created, ended, kernel, user] = &mut times;
    // SAFETY: each time is a valid place for the call to write.
    let read = unsafe { GetProcessTimes(GetCurrentProcess(), created, ended, kernel, user) };
    let ticks =
        |time: &FILETIME| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime);
    (read != 0).then(|| Nanos((ticks(kernel) + ticks(user)) * NANOS_PER_TICK))
}

/// Despite its name, `PagefileUsage` is the private bytes: what is committed, resident or not. No
/// counter has a process's file pages, or what it has in the page file.
pub(crate) fn memory() -> Memory {
    let mut counters = PROCESS_MEMORY_COUNTERS::default();
    let size = size_of_val(&counters) as u32;
    // SAFETY: `counters` has room for `size` bytes.
    let read = unsafe { K32GetProcessMemoryInfo(GetCurrentProcess(), &mut counters, size) };
    let figure = |bytes: usize| (read != 0 && bytes > 0).then_some(Bytes(bytes as u64));
    Memory {
        peak_rss_bytes: figure(counters.PeakWorkingSetSize),
        anon_bytes: figure(counters.PagefileUsage),
        ..Memory::default()
    }
}

/// Keeps standard output for the protocol, and sends whatever the engine prints to standard error.
/// C prints to the runtime's descriptor and Rust to the standard handle, so both are turned.
pub(crate) fn take_stdout() -> io::Result<File> {
    let protocol = io::stdout().as_handle().try_clone_to_owned()?;
    // SAFETY: both descriptors, and standard error's handle, are open for the life of the process.
    let turned = unsafe {
        libc::dup2(STDERR, STDOUT) >= 0
            && SetStdHandle(STD_OUTPUT_HANDLE, io::stderr().as_raw_handle()) != 0
    };
    if turned { Ok(protocol.into()) } else { Err(io::Error::last_os_error()) }
}

/// Fails without running exit handlers. `_exit` would still run those of DLLs.
pub(crate) fn exit_at_once() -> ! {
    // SAFETY: neither call has preconditions.
    unsafe { TerminateProcess(GetCurrentProcess(), 1) };
    std::process::abort()
}
