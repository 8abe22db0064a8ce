//! A place where runners run.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pocketbench_protocol::{Backend, Bytes, Engine};
use pocketbench_results::{DeviceProfile, Launch};

use crate::adb::{Forward, Link, Parcel};
use crate::identity::{Salt, sha256_of};
use crate::lookup::{RunnerFiles, RunnerKinds};
use crate::probe::Facts;
use crate::session::{Scratch, Session};
use crate::target::{System, Target};
use crate::{Stop, WorkLimits, adb, host, launch, lookup, probe};

/// This machine, or a device that adb reaches.
#[derive(Clone, Debug)]
pub struct Device {
    profile: DeviceProfile,
    system_build: String,
    remote: Option<Remote>,
}

#[derive(Clone, Debug)]
struct Remote {
    link: Link,
    system: System,
    boot_id: String,
    /// What its id would be if its serial were its own.
    nominal_id: String,
    salt: Salt,
}

/// A runner that is installed on a device.
#[derive(Clone, Debug)]
pub struct Runner {
    executable: PathBuf,
    paths: Vec<String>,
    launch: Launch,
}

impl Runner {
    /// The same runner, to be started with these settings.
    pub fn with(&self, launch: Launch) -> Self {
        Self { launch, ..self.clone() }
    }

    /// On the device, in the order of [`RunnerFiles::paths`].
    pub fn paths(&self) -> &[String] {
        &self.paths
    }
}

impl Device {
    /// `home` keeps the salt for device ids.
    pub fn host(home: &Path) -> Result<Self> {
        let profile = host::profile(&Salt::load(home)?);
        Ok(Self { profile, system_build: host::system_build(), remote: None })
    }

    pub(crate) fn over_adb(link: Link, salt: &Salt) -> Result<Self> {
        let facts = link
            .shell(probe::SCRIPT)
            .and_then(|output| probe::parse(&output, link.serial(), salt))
            .with_context(|| format!("cannot read what device '{}' is", link.serial()))?;
        let Facts { profile, system, system_build, boot_id, has_stock_serial } = facts;
        let nominal_id = profile.id.clone();
        let remote = Remote { link, system, boot_id, nominal_id, salt: salt.clone() };
        let mut device = Self { profile, system_build, remote: Some(remote) };
        if has_stock_serial {
            device.tell_apart();
        }
        Ok(device)
    }

    /// For a device that shares its serial. Only its boot id is then its own, so after a restart it
    /// counts as another device.
    pub(crate) fn tell_apart(&mut self) {
        if let Some(Remote { nominal_id, boot_id, salt, .. }) = &self.remote {
            self.profile.id = salt.device_id(&format!("{nominal_id} {boot_id}"));
        }
    }

    /// A hash that changes with any update of the system, as it was when the device was chosen.
    pub fn system_build(&self) -> &str {
        &self.system_build
    }

    /// This machine's, now. A [`Lease`](crate::Lease) tells that of any other device.
    pub fn system_build_on_host() -> String {
        host::system_build()
    }

    pub fn profile(&self) -> &DeviceProfile {
        &self.profile
    }

    /// A device that was reached has told them.
    pub fn cores(&self) -> u32 {
        self.profile.cores.unwrap_or(1)
    }

    pub fn is_android(&self) -> bool {
        self.api_level().is_some()
    }

    /// adb's name for the device; `None` for this machine.
    pub fn serial(&self) -> Option<&str> {
        self.remote.as_ref().map(|remote| remote.link.serial())
    }

    /// What `--device` takes for it: the serial, and its transport's id if it shares that.
    pub fn selector(&self) -> String {
        self.link().map_or("host".into(), Link::selector)
    }

    /// The files on this machine of the runner that was built for `backend`, or else of the plain one.
    pub fn find_runner(&self, engine: &Engine, backend: &Backend) -> Result<RunnerFiles> {
        lookup::find(engine, backend, &self.wanted()?)
    }

    pub fn wanted(&self) -> Result<RunnerKinds> {
        let host_runner = self.cross_target()?.is_none();
        Ok(RunnerKinds { host_runner, triple: self.target()?.map(|target| target.triple()) })
    }

    /// Pushes whatever the device lacks of a runner.
    pub fn install_runner(&self, files: &RunnerFiles) -> Result<Runner> {
        let Some(link) = self.link() else {
            let paths = files.paths().map(|path| path.to_string_lossy().into()).collect();
            let executable = files.executable.clone();
            return Ok(Runner { executable, paths, launch: Launch::default() });
        };
        let hashes = files.paths().map(sha256_of).collect::<Result<Vec<_>>>()?;
        let hashed: Vec<_> = files.paths().zip(hashes.iter().map(String::as_str)).collect();
        let paths = Parcel::new(Some(&files.engine), &hashed)?.deliver(link)?;
        let executable = paths.first().context("the runner has no executable")?.into();
        Ok(Runner { executable, paths, launch: Launch::default() })
    }

    /// Refuses a set of models that won't all fit, before any is pushed. Each is given as to
    /// [`install_model`](Self::install_model).
    pub fn check_room(&self, models: &[Vec<(&Path, &str)>]) -> Result<()> {
        self.link().map_or(Ok(()), |link| adb::check_room(link, models))
    }

    /// Puts files (path, SHA-256) side by side under their own names, and returns their paths on
    /// the device. On this machine they stay where they are.
    pub fn install_model(&self, files: &[(&Path, &str)]) -> Result<Vec<String>> {
        if let Some(link) = self.link() {
            return Parcel::new(None, files)?.deliver(link);
        }
        files.iter().map(|(path, _)| as_text(path)).collect()
    }

    /// The paths that [`install_model`](Self::install_model) gives. Nothing is asked of the device.
    pub fn locate_model(&self, files: &[(&Path, &str)]) -> Result<Vec<String>> {
        if self.remote.is_some() {
            Ok(Parcel::new(None, files)?.paths())
        } else {
            self.install_model(files)
        }
    }

    /// Installs a folder's files (path from `root`, SHA-256), which keep their places in it. Also
    /// returns where the folder is. Those of a `tool` can be executed.
    pub fn install_tree(
        &self,
        tool: Option<&Engine>,
        root: &Path,
        files: &[(PathBuf, String)],
    ) -> Result<(String, Vec<String>)> {
        if let Some(link) = self.link() {
            let parcel = Parcel::tree(tool, root, files)?;
            return Ok((parcel.folder.clone(), parcel.deliver(link)?));
        }
        let paths = files.iter().map(|(path, _)| as_text(&root.join(path)));
        Ok((as_text(root)?, paths.collect::<Result<_>>()?))
    }

    /// An empty folder to run programs with. A device has one at a time.
    pub fn scratch(&self) -> Result<Scratch> {
        Scratch::new(self.link())
    }

    /// `None` for this machine, whose ports need no forwarding.
    pub fn forward(&self, port: u16) -> Result<Option<Forward>> {
        self.link().map(|link| Forward::open(link, port)).transpose()
    }

    /// The device's port that the user has forwarded this one to, or else the same.
    pub fn port_behind(&self, port: u16) -> Result<u16> {
        let behind = self.link().map(|link| adb::forward::behind(link, port)).transpose()?;
        Ok(behind.flatten().unwrap_or(port))
    }

    /// Starts a fresh runner process and waits for its `hello`.
    pub fn start(&self, runner: &Runner, limits: WorkLimits) -> Result<Session, Stop> {
        let command = launch::command(self.link(), &runner.executable, &runner.launch)
            .map_err(Stop::of_cell)?;
        Session::start(command, self.link().cloned(), limits)
    }

    /// The same for as long as neither a runner's files and settings nor the device's system can have changed.
    /// `None` where that can't be known, as on this machine.
    pub fn fingerprint(&self, runner: &Runner) -> Option<String> {
        let boot_id = Some(&self.remote.as_ref()?.boot_id).filter(|id| !id.is_empty())?;
        // On a device, a runner's folder is named after its contents.
        let Runner { executable, launch, .. } = runner;
        let (id, build) = (&self.profile.id, &self.system_build);
        Some(format!("{id} {build} {boot_id} {} {launch:?}", executable.display()))
    }

    /// What this machine could give a runner now. A [`Lease`](crate::Lease) tells that of any other device.
    pub fn available_on_host() -> Option<Bytes> {
        host::available_memory()
    }

    pub(crate) fn link(&self) -> Option<&Link> {
        self.remote.as_ref().map(|remote| &remote.link)
    }

    /// Whether `link` leads to this device. If it has restarted, only its old serial can show that.
    pub(crate) fn is_behind(&self, link: &Link) -> Result<bool> {
        let Some(remote) = &self.remote else { return Ok(false) };
        let other = Self::over_adb(link.clone(), &remote.salt)?;
        Ok(self.is_same_as(&other)
            || self.profile.id == other.profile.id && link.is_like(&remote.link))
    }

    /// What runners must be compiled for; `None` if the host's own will do.
    pub fn cross_target(&self) -> Result<Option<Target>> {
        let features = &self.profile.cpu_features;
        Ok(self
            .target()?
            .filter(|target| !target.runs_host_runners(features, &host::cpu_features())))
    }

    pub(crate) fn api_level(&self) -> Option<u32> {
        match self.remote.as_ref()?.system {
            System::Android { api_level } => Some(api_level),
            System::Linux => None,
        }
    }

    fn target(&self) -> Result<Option<Target>> {
        self.remote.as_ref().map(|remote| Target::new(remote.system, &self.profile)).transpose()
    }

    /// adb lists a phone twice when it has two routes to it. The id alone would not tell: some
    /// makers give every phone the same serial.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        self.boot().is_some_and(|boot| Some(boot) == other.boot())
    }

    /// Whether `other` is another device that goes by this one's serial.
    pub(crate) fn is_twin_of(&self, other: &Self) -> bool {
        self.boot()
            .zip(other.boot())
            .is_some_and(|(own, other)| own.0 == other.0 && own.1 != other.1)
    }

    fn boot(&self) -> Option<(&str, &str)> {
        self.remote.as_ref().map(|remote| (remote.nominal_id.as_str(), remote.boot_id.as_str()))
    }
}

fn as_text(path: &Path) -> Result<String> {
    let text = path.to_str().map(str::to_owned);
    text.with_context(|| format!("the path {} is not UTF-8: rename it", path.display()))
}
