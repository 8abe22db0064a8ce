//! Turns `--device` into devices.

use std::env;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Error, Result, anyhow, bail};
use log::warn;
use pocketbench_results::DeviceProfile;
use serde::Serialize;

use crate::Device;
use crate::adb::{Adb, AdbEntry, Link, State, TRANSPORT_MARK};
use crate::identity::Salt;

const NO_DEVICE: &str = "no device is attached: plug in a phone with USB debugging turned on, \
                         or use `adb connect` for a wireless one";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selector {
    /// `host`: this machine.
    Host,
    /// `adb`: the device that ANDROID_SERIAL names, or else the only one.
    Attached,
    /// `all`: every adb device that is ready.
    All,
    /// A serial, or `SERIAL@ID` with the id of adb's transport.
    Serial(String),
}

impl FromStr for Selector {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match text.trim().to_ascii_lowercase().as_str() {
            "" => bail!("no device named: give host, adb, all or a serial"),
            "host" => Self::Host,
            "adb" => Self::Attached,
            "all" => Self::All,
            _ => Self::Serial(text.trim().into()),
        })
    }
}

/// One of adb's devices, usable or not.
#[derive(Clone, Debug, Serialize)]
pub struct DeviceListing {
    pub serial: String,
    /// What `--device` takes for it.
    pub selector: String,
    pub state: State,
    pub profile: Option<DeviceProfile>,
    /// Why no runner can run on it, and the remedy.
    pub problem: Option<String>,
}

/// The chosen devices: at least one. `home` keeps the salt for device ids.
pub fn select(selector: &Selector, home: &Path) -> Result<Vec<Device>> {
    let from_environment = || env::var("ANDROID_SERIAL").ok().filter(|serial| !serial.is_empty());
    let device = match selector {
        Selector::Host => Device::host(home),
        Selector::All => return Attached::find(home)?.all(),
        Selector::Serial(serial) => Attached::find(home)?.named(serial, "--device"),
        Selector::Attached => match from_environment() {
            Some(serial) => Attached::find(home)?.named(&serial, "ANDROID_SERIAL"),
            None => Attached::find(home)?.only(),
        },
    };
    Ok(vec![device?])
}

/// All of adb's devices, each with its [`Device`] if it answered.
pub fn list(home: &Path) -> Result<Vec<(DeviceListing, Option<Device>)>> {
    let attached = Attached::find(home)?;
    let listing = |(entry, opened): (&AdbEntry, Result<Device>)| {
        let (problem, device) = match opened {
            Ok(device) => (device.check_architecture().err(), Some(device)),
            Err(error) => (Some(error), None),
        };
        let profile = device.as_ref().map(|device| device.profile().clone());
        let problem = problem.map(|error| format!("{error:#}"));
        let (serial, selector) = (entry.serial.clone(), attached.link(entry).selector());
        (DeviceListing { serial, selector, state: entry.state, profile, problem }, device)
    };
    Ok(attached.open(|_| true).into_iter().map(listing).collect())
}

/// The serials of adb's devices, in any state. None of them is disturbed.
pub fn serials() -> Result<Vec<String>> {
    Ok(Adb::find()?.devices()?.into_iter().map(|entry| entry.serial).collect())
}

/// What the adb in use says of itself, on one line.
pub fn adb_version() -> Result<String> {
    let said = Adb::find()?.version().context("adb does not run (install it again, or set ADB)")?;
    Ok(said.lines().take(2).map(str::trim).collect::<Vec<_>>().join(", "))
}

struct Attached {
    adb: Adb,
    entries: Vec<AdbEntry>,
    salt: Salt,
}

impl Attached {
    fn find(home: &Path) -> Result<Self> {
        let adb = Adb::find()?;
        Ok(Self { entries: adb.devices()?, adb, salt: Salt::load(home)? })
    }

    fn link(&self, entry: &AdbEntry) -> Link {
        Link::new(&self.adb, entry, &self.entries)
    }

    /// Each `wanted` entry with its device. No two different devices among them have one id.
    fn open(&self, wanted: impl Fn(&AdbEntry) -> bool) -> Vec<(&AdbEntry, Result<Device>)> {
        let open = |entry: &AdbEntry| match entry.problem() {
            Some(problem) => Err(anyhow!(problem)),
            None => Device::over_adb(self.link(entry), &self.salt),
        };
        let entries = self.entries.iter().filter(|entry| wanted(entry));
        let mut opened: Vec<_> = entries.map(|entry| (entry, open(entry))).collect();
        let all: Vec<Device> = opened.iter().flat_map(|(_, devices)| devices).cloned().collect();
        for device in opened.iter_mut().flat_map(|(_, devices)| devices) {
            if all.iter().any(|other| other.is_twin_of(device)) {
                device.tell_apart();
            }
        }
        opened
    }

    fn named(mut self, name: &str, source: &str) -> Result<Device> {
        let is_named = |entry: &AdbEntry| {
            let id =
                name.strip_prefix(&entry.serial).and_then(|rest| rest.strip_prefix(TRANSPORT_MARK));
            entry.serial == name || id.is_some() && id == entry.transport_id.as_deref()
        };
        if !self.entries.iter().any(is_named) {
            self.adb.dial(name);
            self.entries = self.adb.devices()?;
        }
        let serial = match self.entries.iter().filter(|entry| is_named(entry)).collect::<Vec<_>>()[..]
        {
            [entry] => &entry.serial,
            [] if self.entries.is_empty() => bail!("{source} names '{name}', but {NO_DEVICE}"),
            [] => bail!("no device has the serial '{name}': set {source} to {}", self.names()),
            _ => bail!(
                "'{name}' is ambiguous, as several devices have that serial: set {source} to {}",
                self.names_of(is_named)
            ),
        };
        // With its namesakes, so that it has the id that it has beside them.
        let mut opened = self.open(|entry| entry.serial == *serial).into_iter();
        opened.find(|(entry, _)| is_named(entry)).context(NO_DEVICE)?.1
    }

    fn only(&self) -> Result<Device> {
        let (mut devices, mut problems) = self.open_each();
        match (devices.pop(), problems.pop()) {
            (None, None) => bail!(NO_DEVICE),
            (Some(device), None) if devices.is_empty() => Ok(device),
            (None, Some(problem)) if problems.is_empty() => Err(problem),
            _ => bail!(
                "several devices are attached: choose {} with --device, or use --device all",
                self.names()
            ),
        }
    }

    fn all(&self) -> Result<Vec<Device>> {
        let (devices, problems) = self.open_each();
        if devices.is_empty() {
            return Err(problems.into_iter().next().unwrap_or_else(|| anyhow!(NO_DEVICE)));
        }
        for problem in problems {
            warn!("a device is left out: {problem:#}");
        }
        Ok(devices)
    }

    /// Each usable device once, and what is wrong with the others.
    fn open_each(&self) -> (Vec<Device>, Vec<Error>) {
        let (mut devices, mut problems) = (Vec::<Device>::new(), Vec::new());
        for (_, opened) in self.open(|_| true) {
            match opened {
                Ok(device) if devices.iter().any(|seen| seen.is_same_as(&device)) => {}
                Ok(device) => devices.push(device),
                Err(problem) => problems.push(problem),
            }
        }
        (devices, problems)
    }

    fn names(&self) -> String {
        self.names_of(|_| true)
    }

    fn names_of(&self, wanted: impl Fn(&AdbEntry) -> bool) -> String {
        let name = |entry: &AdbEntry| {
            let selector = self.link(entry).selector();
            match (&entry.model, entry.state) {
                (Some(model), State::Device) => format!("'{selector}' ({model})"),
                (None, State::Device) => format!("'{selector}'"),
                (_, state) => format!("'{selector}' ({state})"),
            }
        };
        self.entries.iter().filter(|entry| wanted(entry)).map(name).collect::<Vec<_>>().join(" or ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn anything_but_the_three_words_is_a_serial() {
        let parse = |text: &str| text.parse::<Selector>().ok();
        assert_eq!(parse("Host"), Some(Selector::Host));
        assert_eq!(parse("adb"), Some(Selector::Attached));
        assert_eq!(parse("all"), Some(Selector::All));
        assert_eq!(parse("adb-Xy (2)._tcp"), Some(Selector::Serial("adb-Xy (2)._tcp".into())));
        assert_eq!(parse(" "), None);
    }
}
