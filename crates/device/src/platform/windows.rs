//! Windows.

use std::os::windows::io::{AsHandle, AsRawHandle, HandleOrNull, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::{io, ptr};

use pocketbench_protocol::{Bytes, Nanos};
use windows_sys::Win32::Foundation::FILETIME;
use windows_sys::Win32::System::Diagnostics::Debug::{
    GetErrorMode, SEM_FAILCRITICALERRORS, SEM_NOGPFAULTERRORBOX, SetErrorMode,
};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation,
    SetInformationJobObject, TerminateJobObject,
};
use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::Threading::{
    CREATE_NEW_PROCESS_GROUP, GetProcessTimes, TerminateProcess,
};

use super::Usage;

/// The exit status of what we kill.
const KILLED: u32 = 1;

const NANOS_PER_TICK: u64 = 100;

/// Keeps Ctrl-C from reaching the command.
pub(crate) fn in_own_group(command: &mut Command) -> &mut Command {
    // Children inherit this. Without it, a crash or a missing DLL waits on a dialog, like a hang.
    // SAFETY: neither call has preconditions.
    unsafe { SetErrorMode(GetErrorMode() | SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX) };
    command.creation_flags(CREATE_NEW_PROCESS_GROUP)
}

/// A job object: a child, and whatever it starts from now on. They die with us, however we end.
pub(crate) struct Group(OwnedHandle);

impl Group {
    pub(crate) fn of(child: &Child) -> io::Result<Self> {
        Self::with_limits(child, 0)
    }

    /// Spares a server that the client starts.
    pub(crate) fn of_adb(child: &Child) -> io::Result<Self> {
        Self::with_limits(child, JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK)
    }

    fn with_limits(child: &Child, flags: JOB_OBJECT_LIMIT) -> io::Result<Self> {
        // SAFETY: both arguments may be null, and the result is null or a handle that is ours alone.
        let job =
            unsafe { HandleOrNull::from_raw_handle(CreateJobObjectW(ptr::null(), ptr::null())) };
        let job = OwnedHandle::try_from(job).map_err(|_| io::Error::last_os_error())?;
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | flags;
        let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
        // SAFETY: both handles are open, and `limits` is the structure of that class and size.
        let assigned = unsafe {
            SetInformationJobObject(job.as_raw_handle(), class, (&raw const limits).cast(), size)
                != 0
                && AssignProcessToJobObject(job.as_raw_handle(), child.as_raw_handle()) != 0
        };
        if assigned { Ok(Self(job)) } else { Err(io::Error::last_os_error()) }
    }

    pub(crate) fn kill(&self) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.0.as_raw_handle(), KILLED) };
    }
}

/// Kills a child that another thread is waiting for.
pub(crate) struct Killer(OwnedHandle);

impl Killer {
    pub(crate) fn of(child: &Child) -> io::Result<Self> {
        child.as_handle().try_clone_to_owned().map(Self)
    }

    pub(crate) fn kill(&self) {
        // SAFETY: the handle is open.
        unsafe { TerminateProcess(self.0.as_raw_handle(), KILLED) };
    }
}

/// [`Child::try_wait`], with what the child itself used. An open handle keeps its counters.
pub(crate) fn try_wait(child: &mut Child) -> io::Result<Option<(ExitStatus, Usage)>> {
    let status = child.try_wait()?;
    Ok(status.map(|status| (status, Usage { cpu: cpu(child), peak_rss: peak_working_set(child) })))
}

fn cpu(child: &Child) -> Option<Nanos> {
    let mut times = [FILETIME::default(); 4];
    let [created, ended, kernel, user] = &mut times;
    // SAFETY: the handle is open, and each time is a valid place for the call to write.
    let read = unsafe { GetProcessTimes(child.as_raw_handle(), created, ended, kernel, user) };
    let ticks =
        |time: &FILETIME| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime);
    (read != 0).then(|| Nanos((ticks(kernel) + ticks(user)) * NANOS_PER_TICK))
}

fn peak_working_set(child: &Child) -> Option<Bytes> {
    let mut counters = PROCESS_MEMORY_COUNTERS::default();
    let size = size_of_val(&counters) as u32;
    // SAFETY: the handle is open, and `counters` has room for `size` bytes.
    let read = unsafe { K32GetProcessMemoryInfo(child.as_raw_handle(), &mut counters, size) };
    Some(counters.PeakWorkingSetSize as u64).filter(|&peak| read != 0 && peak > 0).map(Bytes)
}

/// There are none: a crash is an exit status.
pub(crate) fn signal(_: ExitStatus) -> Option<i32> {
    None
}

pub(crate) fn is_executable(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("exe"))
        && path.is_file()
}

/// Files have no mode.
pub fn make_executable(_: &Path) -> io::Result<()> {
    Ok(())
}

/// Windows has no job control.
pub(crate) fn was_stopped(_: &Child) -> bool {
    false
}

pub(crate) fn on_continue(_: fn()) {}
