//! Compiles runners from a checkout. An accelerator's is a build of its own, so that CPU rows never
//! touch one.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use log::warn;
use pocketbench_device::lookup::{self, RunnerKinds};
use pocketbench_device::target::host_triple;
use pocketbench_device::{Device, program_file};
use pocketbench_manifest::{Kernels, Manifest, Platform};
use pocketbench_protocol::{Backend, Engine, Failure};

use crate::cargo::{self, Cargo};
use crate::ndk::Ndk;
use crate::toolchain::Toolchain;
use crate::{BuildTarget, prebuilt, recipe, stage};

/// A package with this feature can choose its CPU kernels when it starts.
const CPU_VARIANTS: &str = "cpu-variants";
/// Beside the running program: the prebuilt libraries that have been fetched.
const PREBUILT_CACHE: &str = "prebuilt";
/// Beside the running program: a copy of each engine's recipe files.
const RECIPES: &str = "recipes";
/// They run to a few kilobytes.
const MANIFEST_BYTES: u64 = 1 << 20;

pub struct Builder {
    checkout: PathBuf,
    kernels: Vec<&'static Kernels>,
}

#[derive(Clone, Copy)]
pub enum Destination<'a> {
    Device(&'a Device),
    Target(BuildTarget),
}

impl Builder {
    pub fn new(checkout: &Path) -> Result<Self> {
        ensure!(
            checkout.join("Cargo.toml").is_file() && checkout.join("crates").is_dir(),
            "{} is not a checkout of pocketbench: runners are built from its source",
            checkout.display()
        );
        Ok(Self { checkout: std::path::absolute(checkout)?, kernels: Vec::new() })
    }

    /// Adds these optional kernels to each engine that has a feature for them. Such a builder serves
    /// only arm64 devices other than this machine.
    pub fn with_kernels(self, kernels: Vec<&'static Kernels>) -> Self {
        Self { kernels, ..self }
    }

    /// Whether the engine's package has a feature with the backend's name. `cpu` needs none.
    pub fn offers(&self, engine: &Engine, backend: &Backend) -> Result<bool> {
        let kernels = pocketbench_manifest::kernels().map(|kernels| kernels.name.as_str());
        let is_backend =
            !["default", CPU_VARIANTS].into_iter().chain(kernels).contains(&backend.as_str());
        Ok(is_backend && self.has_feature(engine, backend.as_str())?)
    }

    pub fn has_feature(&self, engine: &Engine, feature: &str) -> Result<bool> {
        Cargo::new(&self.checkout).has_feature(&engine.runner_name(), feature)
    }

    /// Checks, in a moment, that the compilers are installed.
    pub fn check(&self, destination: Destination) -> Result<()> {
        self.toolchain(destination).map(drop)
    }

    /// Builds a runner with its prebuilt libraries, puts it where [`Device::find_runner`] looks, and
    /// returns that folder. Cargo's output goes to stderr. The error is a [`Failure::unsupported`] if
    /// the engine lacks the backend, the device is of the wrong kind or an SDK is missing.
    pub fn build(
        &self,
        engine: &Engine,
        backend: &Backend,
        destination: Destination,
    ) -> Result<PathBuf> {
        let (manifest, package) = (self.manifest(engine)?, engine.runner_name());
        let wanted = match destination {
            Destination::Device(device) => device.wanted()?,
            Destination::Target(target) => {
                RunnerKinds { host_runner: false, triple: Some(target.triple().into()) }
            }
        };
        let cross = wanted.triple.as_deref().filter(|_| !wanted.host_runner);
        let accelerator = Some(backend).filter(|backend| !backend.is_cpu());
        ensure!(
            backend.is_cpu() || self.offers(engine, backend)?,
            Failure::unsupported(format!("{engine} has no {backend} backend"))
        );
        let mut inputs = recipe::Inputs::default();
        if let Some(recipe) = manifest.backend(backend) {
            inputs =
                recipe::gather(recipe, &format!("{engine}'s {backend} backend"), platform(cross))?;
            let copy = place()?.join(RECIPES).join(engine.as_str());
            inputs.variables.extend(recipe::variables(recipe, &self.source_of(engine), &copy)?);
        }

        let toolchain = self.toolchain(destination)?;
        let triple = cross.map_or_else(host_triple, Into::into);
        let libraries = prebuilt::fetch(
            &manifest.libraries,
            &triple,
            accelerator,
            &place()?.join(PREBUILT_CACHE),
        )?;
        let folder = if cross.is_none() && accelerator.is_none() {
            self.for_host(engine, &libraries)?
        } else {
            // Naming the host's target too gives its build a folder apart from the CPU runner's.
            let mut toolchain = toolchain.unwrap_or_else(Toolchain::for_host);
            toolchain.add(inputs);
            let built = self.compile(engine, accelerator, &mut toolchain, cross.is_some())?;
            let folder = lookup::staged(&place()?, &triple, engine, accelerator);
            let staged = match cross {
                Some(_) => stage::for_device(&built, &libraries, &toolchain, &folder),
                None => stage::as_they_are(libraries.iter().chain([&built.executable]), &folder),
            };
            staged.with_context(|| format!("cannot put {package} in {}", folder.display()))?;
            folder
        };

        let found = lookup::find(engine, backend, &wanted)?;
        if let Some(found) = found.paths().next().filter(|found| !found.starts_with(&folder)) {
            warn!(
                "{} is in POCKETBENCH_RUNNERS, so it runs instead of this build",
                found.display()
            );
        }
        Ok(folder)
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

    fn for_host(&self, engine: &Engine, libraries: &[PathBuf]) -> Result<PathBuf> {
        let (place, package) = (place()?, engine.runner_name());
        let built = cargo::build(Cargo::new(&self.checkout).build_command(&package), &package)?;
        // The engine's own tests run the copy that cargo made.
        let runners =
            BTreeSet::from([built.executable.clone(), place.join(program_file(&package))]);
        let staged = runners.iter().try_for_each(|runner| {
            stage::beside_host_runner(libraries, runner)?;
            stage::for_host(&built.executable, runner)
        });
        staged.with_context(|| format!("cannot put {package} in {}", place.display()))?;
        Ok(place)
    }

    fn compile(
        &self,
        engine: &Engine,
        backend: Option<&Backend>,
        toolchain: &mut Toolchain,
        is_cross: bool,
    ) -> Result<cargo::Built> {
        let mut features = Vec::from_iter(backend.map(Backend::as_str));
        if is_cross && self.has_feature(engine, CPU_VARIANTS)? {
            features.push(CPU_VARIANTS);
        }
        for kernels in &self.kernels {
            if self.has_feature(engine, &kernels.name)? {
                features.push(&kernels.name);
                toolchain.add_kernels(kernels);
            }
        }
        let mut command = Cargo::new(&self.checkout).build_command(&engine.runner_name());
        command.args(features.into_iter().flat_map(|feature| ["--features", feature]));
        toolchain.apply_to(&mut command);
        cargo::build(command, &engine.runner_name())
    }

    fn source_of(&self, engine: &Engine) -> PathBuf {
        self.checkout.join(format!("crates/engine-{engine}"))
    }

    /// The checkout's own, which may be newer than the one that is built in.
    fn manifest(&self, engine: &Engine) -> Result<Manifest> {
        let engines = self.engines()?;
        ensure!(
            engines.contains(engine),
            "there is no engine '{engine}' to build: choose from {}",
            engines.iter().join(", ")
        );
        let path = self.source_of(engine).join(pocketbench_manifest::FILE);
        let read =
            || anyhow::Ok(Manifest::parse(&pocketbench_files::read_text(&path, MANIFEST_BYTES)?)?);
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    /// `None` for a device that runs the host's runners.
    fn toolchain(&self, destination: Destination) -> Result<Option<Toolchain>> {
        let toolchain = match destination {
            Destination::Device(device) => device
                .cross_target()?
                .map(|target| Toolchain::for_device(&target, device.profile()))
                .transpose()?,
            Destination::Target(target) => Some(Toolchain::for_target(&target)?),
        };
        if let Some(Kernels { title, .. }) = self.kernels.first() {
            ensure!(
                toolchain.as_ref().is_some_and(Toolchain::is_arm64),
                "{title} is built only for an arm64 phone or board: choose one with --device, or use \
                 --target android"
            );
        }
        let cargo = Cargo::new(&self.checkout);
        cargo.check_installed()?;
        toolchain.iter().try_for_each(|toolchain| cargo.check_target(&toolchain.triple))?;
        Ok(toolchain)
    }
}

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

/// `triple` is `None` for this machine.
fn platform(triple: Option<&str>) -> Platform {
    match triple {
        None if cfg!(target_os = "macos") => Platform::Macos,
        None if cfg!(windows) => Platform::Windows,
        None => Platform::Linux,
        Some(triple) if triple == BuildTarget::Arm64Android.triple() => Platform::AndroidArm64,
        Some(triple) if triple == BuildTarget::X64Android.triple() => Platform::AndroidX64,
        Some(_) => Platform::OtherLinux,
    }
}

/// Where runners are put.
fn place() -> Result<PathBuf> {
    lookup::own_folder().context("cannot tell which folder pocketbench is in")
}
