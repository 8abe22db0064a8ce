//! Where things are on a device, and how its shell is told of them.

use anyhow::{Context, Result};

/// The one place where Android lets the shell user both write and execute.
pub(crate) const ROOT: &str = "/data/local/tmp/pocketbench";

/// Under [`ROOT`]: the process id of the last runner, for whoever must clear up after it.
pub(crate) const PID_FILE: &str = "runner.pid";

/// Under [`ROOT`]: the folder for the files of a tool's case.
pub(crate) const SCRATCH: &str = "scratch";

/// Few enough for adb's longest script, and for the 32,767 characters of a command on Windows.
pub(super) const PATHS_PER_CALL: usize = 100;

/// One word for the device's shell: `adb shell` joins its arguments without quoting them.
pub(crate) fn quote(text: &str) -> Result<String> {
    Ok(shlex::try_quote(text).with_context(|| format!("cannot use the name {text:?}"))?.into())
}
