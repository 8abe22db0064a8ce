//! The `adb` program, and what it is asked that concerns no one device.

use std::path::{PathBuf, is_separator};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::adb::{AdbEntry, call, devices};
use crate::{lookup, platform, sdk};

/// For a call that moves no file. It may have to start adb's server, which takes a few seconds.
pub(super) const CALL_LIMIT: Duration = Duration::from_secs(30);

/// A phone on the same network answers at once, and TCP would try for minutes.
const DIAL_LIMIT: Duration = Duration::from_secs(5);

const INSTALL: &str = if cfg!(windows) {
    "`winget install Google.PlatformTools`"
} else {
    "`sudo apt install adb` or `brew install android-platform-tools`"
};

#[derive(Clone, Debug)]
pub(crate) struct Adb {
    pub(super) program: PathBuf,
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

    pub(crate) fn devices(&self) -> Result<Vec<AdbEntry>> {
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

    pub(super) fn command(&self) -> Command {
        Command::new(&self.program)
    }
}
