//! Commands for one adb device.

use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::call::{call, call_while};
use super::program::{Adb, CALL_LIMIT};
use super::{AdbEntry, State};
use crate::platform::in_own_group;

/// Half a megabyte a second is a tenth of what a poor wireless link carries.
const SLOWEST_PUSH_BYTES_PER_SECOND: u64 = 500_000;

/// For calls to a device that may be gone, while the user may be waiting after Ctrl-C.
const FAREWELL_LIMIT: Duration = Duration::from_secs(5);

/// adb gives a request's length in four hexadecimal digits, and garbles a longer one without a
/// word. The rest is room for what it puts before the script.
const SCRIPT_BYTES: usize = 65_000;

/// Stands between a shared serial and the id of a transport.
pub(crate) const TRANSPORT_MARK: char = '@';

#[derive(Clone, Debug)]
pub(crate) struct Link {
    adb: Adb,
    /// The name that the user knows the device by, even if it comes back under another.
    serial: String,
    /// Shared by all clones, so that they follow the device together.
    route: Arc<Mutex<Transport>>,
    /// Set while the device is known not to answer. A push to it would wait out its whole time
    /// limit, which for a large model is an hour.
    lost: Arc<AtomicBool>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Transport {
    serial: String,
    /// Only where the serial is ambiguous: a transport's id changes when it reconnects.
    transport_id: Option<String>,
}

impl Link {
    pub(crate) fn new(adb: &Adb, entry: &AdbEntry, all: &[AdbEntry]) -> Self {
        let namesakes = all.iter().filter(|other| other.serial == entry.serial).count();
        let ambiguous = namesakes > 1 || entry.serial == "(no serial number)";
        let route = Transport {
            serial: entry.serial.clone(),
            transport_id: entry.transport_id.clone().filter(|_| ambiguous),
        };
        Self {
            adb: adb.clone(),
            serial: entry.serial.clone(),
            route: Arc::new(route.into()),
            lost: Arc::default(),
        }
    }

    pub(crate) fn serial(&self) -> &str {
        &self.serial
    }

    /// adb names a network's device by its address or by its service. A cable keeps a phone awake.
    pub(crate) fn is_wireless(&self) -> bool {
        self.serial.contains(':') || self.serial.contains("._tcp")
    }

    pub(crate) fn warn_of(&self, faults: Vec<String>) {
        faults.iter().for_each(|fault| log::warn!("on device '{}', {fault}", self.serial));
    }

    /// As `--device` takes it.
    pub(crate) fn selector(&self) -> String {
        match self.route() {
            Transport { serial, transport_id: Some(id) } => format!("{serial}{TRANSPORT_MARK}{id}"),
            Transport { serial, .. } => serial,
        }
    }

    /// The options that make adb choose it.
    pub(crate) fn options(&self) -> [String; 2] {
        match self.route() {
            Transport { transport_id: Some(id), .. } => ["-t".into(), id],
            Transport { serial, .. } => ["-s".into(), serial],
        }
    }

    pub(crate) fn without_serial(&self, text: &str) -> String {
        text.replace(&self.serial, "<serial>").replace(&self.route().serial, "<serial>")
    }

    /// Runs a short script on the device and returns its output.
    pub(crate) fn shell(&self, script: &str) -> Result<String> {
        call(&mut self.shell_command(script)?, CALL_LIMIT)
    }

    /// Runs a script that has this many bytes to write.
    pub(super) fn shell_moving(&self, script: &str, bytes: u64) -> Result<()> {
        self.call_moving(&mut self.shell_command(script)?, bytes)
    }

    pub(crate) fn push(&self, local: &Path, remote: &str, bytes: u64) -> Result<()> {
        self.call_moving(self.command().arg("push").arg(local).arg(remote), bytes)
    }

    pub(super) fn forward(&self, arguments: &[&str]) -> Result<String> {
        call(self.command().arg("forward").args(arguments), FAREWELL_LIMIT)
    }

    pub(super) fn is_lost(&self) -> bool {
        self.lost.load(Ordering::Relaxed)
    }

    pub(crate) fn set_lost(&self, lost: bool) {
        self.lost.store(lost, Ordering::Relaxed);
    }

    /// Kills a launched runner and its children: adbd gives each shell its own process group.
    pub(crate) fn kill(&self, pid: u32) {
        // If this fails, the runner has ended or the connection has, and adbd has hung up on it.
        let _ = self.farewell(&format!("kill -9 -{pid} || kill -9 {pid}"));
    }

    pub(crate) fn is_reachable(&self) -> bool {
        // Some builds of adb exit with 0 when the stream breaks, so the status alone proves nothing.
        self.farewell("echo here").is_ok_and(|answer| answer.contains("here"))
    }

    pub(crate) fn redial(&self) {
        self.adb.dial(&self.route().serial);
    }

    /// Every device that is ready now, starting adb's server if it has stopped.
    pub(crate) fn neighbours(&self) -> Result<Vec<Self>> {
        let entries = self.adb.devices()?;
        let ready = entries.iter().filter(|entry| entry.state == State::Device);
        Ok(ready.map(|entry| Self::new(&self.adb, entry, &entries)).collect())
    }

    /// Whether both go by one serial, which no other device has.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        let route = self.route();
        route.transport_id.is_none() && route == other.route()
    }

    /// From now on, reaches the device as `other` does.
    pub(crate) fn follow(&self, other: &Self) {
        let route = other.route();
        *self.route.lock().unwrap_or_else(PoisonError::into_inner) = route;
    }

    pub(crate) fn route(&self) -> Transport {
        self.route.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// `-T` keeps stdout, stderr and the exit status apart, and the bytes unchanged.
    pub(crate) fn shell_command(&self, script: &str) -> Result<Command> {
        ensure!(
            script.len() <= SCRIPT_BYTES,
            "the command for the device has {} bytes, and adb carries {SCRIPT_BYTES}: use a shorter \
             prompt or shorter names",
            script.len()
        );
        let mut command = self.command();
        command.args(["shell", "-T", script]);
        Ok(command)
    }

    /// A call that Ctrl-C doesn't reach.
    fn farewell(&self, script: &str) -> Result<String> {
        call(in_own_group(&mut self.shell_command(script)?), FAREWELL_LIMIT)
    }

    fn call_moving(&self, command: &mut Command, bytes: u64) -> Result<()> {
        let limit = CALL_LIMIT + Duration::from_secs(bytes / SLOWEST_PUSH_BYTES_PER_SECOND);
        call_while(command, limit, || !self.is_lost()).map(drop)
    }

    fn command(&self) -> Command {
        let mut command = self.adb.command();
        command.args(self.options()).env_remove("ANDROID_SERIAL");
        command
    }
}

#[cfg(test)]
impl Link {
    /// A link on which `program` plays adb.
    pub(super) fn through(program: &Path) -> Self {
        let entry = AdbEntry {
            serial: "AB1".into(),
            state: State::Device,
            model: None,
            transport_id: None,
        };
        Self::new(&Adb { program: program.into() }, &entry, &[])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_whose_length_adb_cannot_state_is_refused() {
        let link = Link::through(Path::new("unused"));
        assert!(link.shell_command(&":".repeat(65_000)).is_ok());
        let error = link.shell_command(&":".repeat(0x10000)).unwrap_err();
        assert!(error.to_string().contains("has 65536 bytes"), "{error}");
    }
}
