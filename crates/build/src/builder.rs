//! Compiles runners from a checkout. An accelerator's is a build of its own, so that CPU rows never
//! touch one.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use log::warn;
use pocketbench_device::target::host_triple;
use pocketbench_device::{lookup, program_file};
use pocketbench_manifest::{Kernels, Manifest, Platform};
use pocketbench_protocol::{Backend, Engine, Failure};

use crate::cargo::{self, Cargo};
use crate::ndk::Ndk;
use crate::toolchain::Toolchain;
use crate::{BuildTarget, Destination, Order, prebuilt, recipe, stage};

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

/// A runner whose every ingredient is on this machine.
pub(crate) struct Ready<'a> {
    pub order: Order<'a>,
    /// Of a first build on two cores, if the engine tells.
    pub minutes: Option<u32>,
    /// `None` for this machine's plain runner.
    toolchain: Option<Toolchain>,
    features: Vec<&'a str>,
    libraries: Vec<PathBuf>,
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

    /// Checks and fetches all that a runner needs, and compiles nothing. The error is a
    /// [`Failure::unsupported`] if the engine lacks the backend, the device is of the wrong kind or an
    /// SDK is missing.
    pub(crate) fn prepare<'a>(&self, order: Order<'a>) -> Result<Ready<'a>> {
        let Order { engine, backend, destination } = order;
        let (manifest, cross) = (self.manifest(engine)?, destination.cross_triple()?);
        ensure!(
            backend.is_cpu() || self.offers(engine, backend)?,
            Failure::unsupported(format!("{engine} has no {backend} backend"))
        );
        let mut inputs = recipe::Inputs::default();
        if let Some(recipe) = manifest.backend(backend) {
            let subject = format!("{engine}'s {backend} backend");
            inputs = recipe::gather(recipe, &subject, platform(cross.as_deref()), &place()?)?;
            let copy = place()?.join(RECIPES).join(engine.as_str());
            inputs.variables.extend(recipe::variables(recipe, &self.source_of(engine), &copy)?);
        }

        let mut features = Vec::from_iter(order.accelerator().map(Backend::as_str));
        let mut toolchain = self.toolchain(destination)?;
        if let Some(toolchain) = &mut toolchain {
            if let (Destination::Device(device), true) = (destination, toolchain.is_arm64()) {
                manifest.admit_arm64(engine, &device.profile().cpu_features)?;
            }
            toolchain.add_arm64_features(&manifest);
            features.extend(self.has_feature(engine, CPU_VARIANTS)?.then_some(CPU_VARIANTS));
            for kernels in &self.kernels {
                if self.has_feature(engine, &kernels.name)? {
                    features.push(&kernels.name);
                    toolchain.add_kernels(kernels);
                }
            }
        }
        // Naming the host's target too gives its build a folder apart from the CPU runner's.
        let mut toolchain =
            toolchain.or_else(|| order.accelerator().map(|_| Toolchain::for_host()));
        if let Some(toolchain) = &mut toolchain {
            toolchain.add(inputs);
        }

        let (triple, cache) = (cross.unwrap_or_else(host_triple), place()?.join(PREBUILT_CACHE));
        let libraries = prebuilt::fetch(&manifest.libraries, &triple, order.accelerator(), &cache)?;
        Cargo::new(&self.checkout).fetch(&engine.runner_name(), &features, &triple)?;
        Ok(Ready { order, minutes: manifest.build_minutes, toolchain, features, libraries })
    }

    /// Puts the runner, with its libraries, where [`Device::find_runner`] looks, and returns that
    /// folder. Cargo's output goes to stderr.
    ///
    /// [`Device::find_runner`]: pocketbench_device::Device::find_runner
    pub(crate) fn compile(&self, ready: &Ready) -> Result<PathBuf> {
        let Ready { order, toolchain, features, libraries, .. } = ready;
        let (Order { engine, backend, destination }, package) =
            (*order, order.engine.runner_name());
        let cargo = Cargo::new(&self.checkout);
        let mut command = cargo.build_command(&package, features);
        if let Some(toolchain) = toolchain {
            cargo.clear_dead_links(&toolchain.triple)?;
            toolchain.apply_to(&mut command);
        }
        let built = cargo::build(command, &package)?;

        let mut folder = place()?;
        let staged = match toolchain {
            // The engine's own tests run the copy that cargo made.
            None => BTreeSet::from([built.executable.clone(), folder.join(program_file(&package))])
                .iter()
                .try_for_each(|runner| {
                    stage::beside_host_runner(libraries, runner)?;
                    stage::for_host(&built.executable, runner)
                }),
            Some(toolchain) => {
                folder = lookup::staged(&folder, &toolchain.triple, engine, order.accelerator());
                match destination.cross_triple()? {
                    Some(_) => stage::for_device(&built, libraries, toolchain, &folder),
                    None => {
                        stage::as_they_are(libraries.iter().chain([&built.executable]), &folder)
                    }
                }
            }
        };
        staged.with_context(|| format!("cannot put {package} in {}", folder.display()))?;

        let found = lookup::find(engine, backend, &destination.kinds()?)?;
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
