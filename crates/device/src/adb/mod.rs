//! Drives the user's own `adb`, whose server already holds their keys and pairings.

mod call;
mod devices;
pub(crate) mod forward;
mod install;
mod link;
pub(crate) mod seal;
mod shell;
mod survey;

use std::path::{PathBuf, is_separator};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use call::call;
pub(crate) use devices::Entry;
pub use devices::State;
pub use forward::Forward;
pub(crate) use install::{Kind, check_room, install, install_tree, locate, our_patterns};
pub(crate) use link::{Link, Route, TRANSPORT_MARK};
pub(crate) use shell::Shell;

use crate::{lookup, platform, sdk};

/// The one place where Android lets the shell user both write and execute.
pub(crate) const ROOT: &str = "/data/local/tmp/pocketbench";

/// Under [`ROOT`]: the process id of the last runner, for whoever must clear up after it.
pub(crate) const PID_FILE: &str = "runner.pid";

/// Under [`ROOT`]: the folder for the files of a tool's case.
pub(crate) const SCRATCH: &str = "scratch";

/// Few enough for adb's longest script, and for the 32,767 characters of a command on Windows.
const PATHS_PER_CALL: usize = 100;

/// For a call that moves no file. It may have to start adb's server, which takes a few seconds.
const CALL_LIMIT: Duration = Duration::from_secs(30);

/// A phone on the same network answers at once, and TCP would try for minutes.
const DIAL_LIMIT: Duration = Duration::from_secs(5);

const INSTALL: &str = if cfg!(windows) {
    "`winget install Google.PlatformTools`"
} else {
    "`sudo apt install adb` or `brew install android-platform-tools`"
};

#[derive(Clone, Debug)]
pub(crate) struct Adb {
    program: PathBuf,
}

impl Adb {
    pub(crate) fn find() -> Result<Self> {
        if let Some(named) = sdk::path_variable("ADB") {
            let program = match named.to_str().filter(|name| !name.contains(is_separator)) {
                Some(name) => lookup::on_path(name),
                None => Some(named.clone()).filter(|path| platform::is_executable(path)),
            };
            return program.map(|program| Self { program }).with_context(|| {
                format!(
                    "ADB is set to {}, which is not a program: correct or unset it",
                    named.display()
                )
            });
        }
        let file = platform::program_file("adb");
        let mut in_sdk =
            sdk::folders().into_iter().map(|sdk| sdk.join("platform-tools").join(&file));
        let program =
            lookup::on_path("adb").or_else(|| in_sdk.find(|p| platform::is_executable(p)));
        program.map(|program| Self { program }).with_context(|| {
            format!("adb is not on PATH or in the Android SDK: install it ({INSTALL}), or set ADB to its path")
        })
    }

    pub(crate) fn devices(&self) -> Result<Vec<Entry>> {
        let output = call(self.command().args(["devices", "-l"]), CALL_LIMIT)
            .context("cannot list devices (try `adb kill-server`)")?;
        Ok(devices::parse(&output))
    }

    pub(crate) fn version(&self) -> Result<String> {
        call(self.command().arg("version"), CALL_LIMIT)
    }

    /// Connects anew to a device whose serial is its address. A restarted server has forgotten the
    /// address, and one that missed the device's going still holds the dead connection.
    pub(crate) fn dial(&self, serial: &str) {
        let port = serial.rsplit_once(':').and_then(|(_, port)| port.parse::<u16>().ok());
        if port.is_some() && !serial.starts_with('-') {
            for verb in ["disconnect", "connect"] {
                let _ = call(self.command().args([verb, serial]), DIAL_LIMIT);
            }
        }
    }

    fn command(&self) -> Command {
        Command::new(&self.program)
    }
}

/// One word for the device's shell: `adb shell` joins its arguments without quoting them.
pub(crate) fn quote(text: &str) -> Result<String> {
    Ok(shlex::try_quote(text).with_context(|| format!("cannot use the name {text:?}"))?.into())
}
