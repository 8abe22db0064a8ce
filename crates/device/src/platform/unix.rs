//! Linux and macOS.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::sync::OnceLock;
use std::time::Duration;
use std::{fs, io};

use pocketbench_protocol::Bytes;
use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, kill_process, kill_process_group, waitid,
};

use super::{ArmIds, Usage};

const MAX_RSS_UNIT_BYTES: u64 = if cfg!(target_os = "macos") { 1 } else { 1024 };

/// Keeps Ctrl-C from reaching the command.
pub(crate) fn in_own_group(command: &mut Command) -> &mut Command {
    command.process_group(0)
}

/// A child that was started [`in_own_group`], and whatever it starts.
pub(crate) struct Group(Pid);

impl Group {
    pub(crate) fn of(child: &Child) -> io::Result<Self> {
        Ok(Self(Pid::from_child(child)))
    }

    /// Spares a server that the client starts. Here, that leaves the group by itself.
    pub(crate) fn of_adb(child: &Child) -> io::Result<Self> {
        Self::of(child)
    }

    pub(crate) fn kill(&self) {
        let _ = kill_process_group(self.0, Signal::KILL);
    }
}

/// Kills a child that another thread is waiting for.
pub(crate) struct Killer(Pid);

impl Killer {
    pub(crate) fn of(child: &Child) -> io::Result<Self> {
        Ok(Self(Pid::from_child(child)))
    }

    pub(crate) fn kill(&self) {
        let _ = kill_process(self.0, Signal::KILL);
    }
}

/// [`Child::try_wait`], with what the child used. Its peak must go through a
/// [`PeakWatch`](super::PeakWatch). `child` doesn't learn of its end: don't wait for it or kill it
/// after that.
pub(crate) fn try_wait(child: &mut Child) -> io::Result<Option<(ExitStatus, Usage)>> {
    let pid = Pid::from_child(child).as_raw_nonzero().get();
    let mut status = 0;
    // SAFETY: all zeros is a valid `rusage`.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both are valid places for the call to write.
    match unsafe { libc::wait4(pid, &mut status, libc::WNOHANG, &mut usage) } {
        ..0 => return Err(io::Error::last_os_error()),
        0 => return Ok(None),
        _ => {}
    }
    let cpu = duration(usage.ru_utime).zip(duration(usage.ru_stime));
    let peak = u64::try_from(usage.ru_maxrss).ok().filter(|&peak| peak > 0);
    let usage = Usage {
        cpu: cpu.map(|(user, system)| user.saturating_add(system).into()),
        peak_rss: peak.map(|peak| Bytes(peak.saturating_mul(MAX_RSS_UNIT_BYTES))),
    };
    Ok(Some((ExitStatus::from_raw(status), usage)))
}

/// Whether a child that hasn't been reaped was stopped and has gone on, since this was last asked.
pub(crate) fn was_stopped(child: &Child) -> bool {
    let options = WaitIdOptions::CONTINUED | WaitIdOptions::NOHANG;
    matches!(waitid(WaitId::Pid(Pid::from_child(child)), options), Ok(Some(_)))
}

/// Has a signal's handler call `then` whenever this process goes on after a stop.
pub(crate) fn on_continue(then: fn()) {
    static THEN: OnceLock<fn()> = OnceLock::new();
    extern "C" fn handle(_: libc::c_int) {
        THEN.get().into_iter().for_each(|then| then());
    }
    THEN.get_or_init(|| then);
    // SAFETY: the handler takes no lock and allocates nothing, and nor may `then`. On Linux and
    // macOS, `signal` keeps it installed and restarts the calls that it interrupts.
    unsafe { libc::signal(libc::SIGCONT, handle as *const () as libc::sighandler_t) };
}

fn duration(time: libc::timeval) -> Option<Duration> {
    let micros = Duration::from_micros(time.tv_usec.try_into().ok()?);
    Duration::from_secs(time.tv_sec.try_into().ok()?).checked_add(micros)
}

pub(crate) fn signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}

pub(crate) fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

pub fn make_executable(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(0o755))
}

/// sysinfo knows it.
pub(crate) fn cpu_name() -> Option<String> {
    None
}

pub(crate) fn machine_id() -> Option<String> {
    fs::read_to_string("/etc/machine-id").ok()
}

/// Linux lists the features itself, and Rust detects them all on macOS.
pub(crate) fn arm_ids() -> Option<ArmIds> {
    None
}
