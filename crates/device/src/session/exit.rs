//! Says what a runner's exit status means.

use std::process::ExitStatus;

use crate::adb::Link;
use crate::{Stop, platform};

/// A shell, and adb, report a signal as this plus its number.
const SIGNAL_BASE: i32 = 128;

/// What Android's linker prints. Unlike glibc's, it exits with a plain 1.
const CANNOT_LINK: &str = "CANNOT LINK EXECUTABLE";

const MISSING_LIBRARY: &str = "the runner, or a library that it needs, is missing or too new for \
                               the device: build it again for this device";

/// SIGHUP, SIGKILL and SIGTERM, which a runner doesn't bring on itself by a fault.
const OUTSIDE_SIGNALS: [i32; 3] = [1, 9, 15];

/// Whether it was ended from outside, or by a fault.
pub(super) fn kind(status: ExitStatus, over_adb: bool) -> fn(String) -> Stop {
    let relayed = status
        .code()
        .filter(|_| over_adb || !cfg!(windows))
        .map(|code| code.saturating_sub(SIGNAL_BASE));
    match platform::signal(status) {
        Some(_) if over_adb => Stop::Disconnected,
        own if own.or(relayed).is_some_and(|signal| OUTSIDE_SIGNALS.contains(&signal)) => {
            Stop::Killed
        }
        _ => Stop::failed,
    }
}

/// Whether adb may have ended with no word of how the runner did. When its stream breaks, some
/// builds of adb exit with 255 and others, such as Debian's 34, with 0. Below 0 it has crashed, on
/// Windows.
fn may_be_cut_off(status: ExitStatus) -> bool {
    matches!(status.code(), None | Some(..=0 | 255))
}

pub(super) fn explain(status: ExitStatus, link: Option<&Link>, stderr: &str) -> String {
    let over_adb = link.is_some();
    match (status.code(), platform::signal(status)) {
        (_, Some(signal)) if over_adb => format!("adb was killed by signal {signal}"),
        (_, Some(signal)) => explain_signal(signal),
        (Some(0), _) if link.is_some_and(Link::is_reachable) => {
            "the runner exited with status 0 and no answer, or the connection dropped for a moment"
                .into()
        }
        _ if over_adb && may_be_cut_off(status) => {
            "the connection to the device was lost: check the cable or the network".into()
        }
        (Some(code), _) if cfg!(windows) && !over_adb => explain_on_windows(code.cast_unsigned()),
        (Some(127), _) => format!("{MISSING_LIBRARY} (status 127)"),
        _ if stderr.contains(CANNOT_LINK) => MISSING_LIBRARY.into(),
        (Some(126), _) => {
            "the runner can't be executed (status 126): build it again for this device".into()
        }
        (Some(code @ 129..=192), _) => explain_signal(code - SIGNAL_BASE),
        (Some(code), _) => format!("the runner exited with status {code} and no answer"),
        (None, None) => format!("the runner ended with {status}"),
    }
}

/// A crash is an NTSTATUS, and no status stands for a signal.
fn explain_on_windows(status: u32) -> String {
    let what = match status {
        0xC000_0005 => "crashed with an access violation",
        0xC000_0017 | 0xC000_012D => "ran out of memory: try a smaller model or context",
        0xC000_001D => {
            "hit an illegal instruction, so it was compiled for a CPU with other features: build \
             it again for this device"
        }
        0xC000_007B | 0xC000_0135 | 0xC000_0139 => {
            "needs a DLL that is missing, too old or for another CPU: put its DLLs beside it"
        }
        0xC000_00FD => "overflowed its stack",
        0xC000_013A => "was told to stop by its console",
        0xC000_0409 => "aborted",
        0x8000_0000.. => "crashed",
        _ => return format!("the runner exited with status {status} and no answer"),
    };
    format!("the runner {what} (status {status:#010X})")
}

/// These numbers are the same on Linux, Android and macOS.
fn explain_signal(signal: i32) -> String {
    let what = match signal {
        1 => "was hung up on (SIGHUP)",
        4 => {
            "hit an illegal instruction (SIGILL), so it was compiled for a CPU with other \
             features: build it again for this device"
        }
        6 => "aborted (SIGABRT)",
        9 => {
            "was killed (SIGKILL), most likely for running out of memory: try a smaller model \
             or context"
        }
        11 => "crashed with a segmentation fault (SIGSEGV)",
        15 => "was told to stop (SIGTERM)",
        _ => return format!("the runner was killed by signal {signal}"),
    };
    format!("the runner {what}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_crashes_are_named_and_its_small_statuses_are_not_signals() {
        let violation = "the runner crashed with an access violation (status 0xC0000005)";
        assert_eq!(explain_on_windows(0xC000_0005), violation);
        assert_eq!(explain_on_windows(0xE06D_7363), "the runner crashed (status 0xE06D7363)");
        assert_eq!(explain_on_windows(137), "the runner exited with status 137 and no answer");
    }
}
