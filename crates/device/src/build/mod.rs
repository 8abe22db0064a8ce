//! Compiles runners from a checkout, for whatever a device is.

mod backend;
mod cargo;
mod contents;
mod declarations;
mod elf;
mod ndk;
mod prebuilt;
mod recipe;
mod stage;
mod target;
mod toolchain;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use pocketbench_protocol::{Backend, Engine};

use crate::Device;
use crate::lookup::{self, Wanted};
use crate::platform::program_file;
use crate::target::host_triple;
use cargo::Cargo;
use ndk::Ndk;
pub use target::BuildTarget;
use toolchain::Toolchain;
pub(crate) use toolchain::api_level;

/// A package with this feature can choose its CPU kernels when it starts.
const CPU_VARIANTS: &str = "cpu-variants";

/// A package with this feature can be built with Arm's KleidiAI kernels.
const KLEIDIAI: &str = "kleidiai";

/// Beside the running program: the prebuilt libraries that have been fetched.
const PREBUILT_CACHE: &str = "prebuilt";

/// One line that names the NDK which phones' runners would be built with. The error says what is
/// missing of it or of Rust's target, and how to get that.
pub fn android_toolchain() -> Result<String> {
    let ndk = Ndk::find().and_then(|ndk| {
        Toolchain::android("aarch64", &ndk, Vec::new())?;
        let version = Some(ndk.version()).filter(|version| !version.is_empty());
        let version = version.unwrap_or_else(|| "of unknown version".into());
        Ok(format!("NDK {version} in {}", ndk.root.display()))
    });
    match (ndk, Cargo::new(Path::new(".")).check_target(BuildTarget::Arm64Android.triple())) {
        (Err(ndk), Err(rust)) => bail!("{ndk:#}; and {rust:#}"),
        (ndk, rust) => rust.and(ndk),
    }
}

pub struct Builder {
    checkout: PathBuf,
    kleidiai: bool,
}

impl Builder {
    pub fn new(checkout: &Path) -> Result<Self> {
        ensure!(
            checkout.join("Cargo.toml").is_file() && checkout.join("crates").is_dir(),
            "{} is not a checkout of pocketbench: runners are built from its source",
            checkout.display()
        );
        Ok(Self { checkout: std::path::absolute(checkout)?, kleidiai: false })
    }

    /// Adds Arm's KleidiAI kernels to each engine that [has them](Self::offers_kleidiai). Such a
    /// builder serves only arm64 devices other than this machine.
    pub fn with_kleidiai(self) -> Self {
        Self { kleidiai: true, ..self }
    }

    pub fn offers_kleidiai(&self, engine: &Engine) -> Result<bool> {
        Cargo::new(&self.checkout).has_feature(&engine.runner_name(), KLEIDIAI)
    }

    /// The engines whose source is in the checkout, sorted.
    pub fn engines(&self) -> Result<Vec<Engine>> {
        let crates = self.checkout.join("crates");
        let entries =
            fs::read_dir(&crates).with_context(|| format!("cannot read {}", crates.display()))?;
        let packages = entries.flatten().filter(|entry| entry.path().join("Cargo.toml").is_file());
        let mut engines: Vec<Engine> = packages
            .filter_map(|entry| entry.file_name().to_str()?.strip_prefix("engine-")?.parse().ok())
            .collect();
        engines.sort();
        Ok(engines)
    }

    /// Checks, in a moment, that the compilers for this device are installed.
    pub fn check(&self, device: &Device) -> Result<()> {
        self.toolchain(device).map(drop)
    }

    /// [`Self::check`], with no device.
    pub fn check_for(&self, target: &BuildTarget) -> Result<()> {
        self.check_rust(Some(&Toolchain::for_target(target)?))
    }

    /// Builds a runner and puts it beside the running program, where [`Device::find_runner`] looks.
    /// The libraries in its crate's prebuilt.toml go with it. Cargo's output goes to stderr.
    pub fn build(&self, engine: &Engine, device: &Device) -> Result<()> {
        self.check_engine(engine)?;
        match self.toolchain(device)? {
            Some(toolchain) => drop(self.build_with(engine, None, toolchain)?),
            None => self.build_for_host(engine)?,
        }
        warn_if_hidden(&device.find_runner(engine)?.executable)
    }

    /// [`Self::build`], with no device. Returns the runner's folder.
    pub fn build_for(&self, engine: &Engine, target: &BuildTarget) -> Result<PathBuf> {
        self.check_engine(engine)?;
        let toolchain = Toolchain::for_target(target)?;
        self.check_rust(Some(&toolchain))?;
        let folder = self.build_with(engine, None, toolchain)?;
        let wanted = Wanted { host_runner: false, triple: Some(target.triple().into()) };
        warn_if_hidden(&lookup::find(engine, &wanted)?.executable)?;
        Ok(folder)
    }

    fn build_for_host(&self, engine: &Engine) -> Result<()> {
        let (place, package) = (place()?, engine.runner_name());
        let libraries = self.prebuilt(engine, None, &host_triple())?;
        let built = cargo::build(Cargo::new(&self.checkout).build_command(&package), &package)?;
        // The engine's own tests run the copy that cargo made.
        let runners =
            BTreeSet::from([built.executable.clone(), place.join(program_file(&package))]);
        let staged = runners.iter().try_for_each(|runner| {
            stage::beside_host_runner(&libraries, runner)?;
            stage::for_host(&built.executable, runner)
        });
        staged.with_context(|| format!("cannot put {package} in {}", place.display()))
    }

    fn build_with(
        &self,
        engine: &Engine,
        backend: Option<&Backend>,
        mut toolchain: Toolchain,
    ) -> Result<PathBuf> {
        let (cargo, package) = (Cargo::new(&self.checkout), engine.runner_name());
        let libraries = self.prebuilt(engine, backend, &toolchain.triple)?;

        let mut command = cargo.build_command(&package);
        if let Some(backend) = backend {
            command.args(["--features", backend.as_str()]);
        }
        if cargo.has_feature(&package, CPU_VARIANTS)? {
            command.args(["--features", CPU_VARIANTS]);
        }
        if self.kleidiai && self.offers_kleidiai(engine)? {
            command.args(["--features", KLEIDIAI]);
            toolchain.add_kleidiai();
        }
        toolchain.apply_to(&mut command);
        let built = cargo::build(command, &package)?;

        let folder = lookup::staged(&place()?, &toolchain.triple, engine, backend);
        stage::for_device(&built, &libraries, &toolchain, &folder)
            .with_context(|| format!("cannot put {package} in {}", folder.display()))?;
        Ok(folder)
    }

    fn prebuilt(
        &self,
        engine: &Engine,
        backend: Option<&Backend>,
        triple: &str,
    ) -> Result<Vec<PathBuf>> {
        prebuilt::fetch(&self.source_of(engine), triple, backend, &place()?.join(PREBUILT_CACHE))
    }

    fn source_of(&self, engine: &Engine) -> PathBuf {
        self.checkout.join(format!("crates/engine-{engine}"))
    }

    fn check_engine(&self, engine: &Engine) -> Result<()> {
        let engines = self.engines()?;
        ensure!(
            engines.contains(engine),
            "there is no engine '{engine}' to build: choose from {}",
            engines.iter().map(Engine::as_str).collect::<Vec<_>>().join(", ")
        );
        Ok(())
    }

    /// `None` for a device that runs the host's runners.
    fn toolchain(&self, device: &Device) -> Result<Option<Toolchain>> {
        let target = device.cross_target()?;
        let toolchain =
            target.map(|it| Toolchain::for_device(&it, device.profile())).transpose()?;
        self.check_rust(toolchain.as_ref())?;
        Ok(toolchain)
    }

    fn check_rust(&self, toolchain: Option<&Toolchain>) -> Result<()> {
        ensure!(
            !self.kleidiai || toolchain.is_some_and(Toolchain::is_arm64),
            "KleidiAI is built only for an arm64 phone or board: choose one with --device, or \
             use --target android"
        );
        let cargo = Cargo::new(&self.checkout);
        cargo.check_installed()?;
        toolchain.map_or(Ok(()), |toolchain| cargo.check_target(&toolchain.triple))
    }
}

/// Where runners are put.
fn place() -> Result<PathBuf> {
    lookup::own_folder().context("cannot tell which folder pocketbench is in")
}

fn warn_if_hidden(found: &Path) -> Result<()> {
    if !found.starts_with(place()?) {
        let found = found.display();
        eprintln!("warning: {found} is in POCKETBENCH_RUNNERS, so it runs instead of this build");
    }
    Ok(())
}
