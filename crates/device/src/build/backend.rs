//! Builds a runner for an accelerator. It is a build of its own, so that CPU rows never touch one.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use pocketbench_protocol::{Backend, Engine, Failure};

use super::cargo::{self, Cargo};
use super::recipe::{Inputs, Platform, Recipe};
use super::toolchain::Toolchain;
use super::{BuildTarget, Builder, CPU_VARIANTS, KLEIDIAI, place, stage, warn_if_hidden};
use crate::Device;
use crate::lookup::{self, Wanted};
use crate::target::host_triple;

/// Beside the running program: a copy of each engine's recipe files.
const RECIPES: &str = "recipes";

/// A backend that can be built, with all that it needs.
struct Order<'a> {
    engine: &'a Engine,
    backend: &'a Backend,
    recipe: Recipe,
    inputs: Inputs,
}

impl Builder {
    /// Whether the engine's package has a feature with the backend's name. `cpu` needs none, and is
    /// built by [`Self::build`].
    pub fn offers(&self, engine: &Engine, backend: &Backend) -> Result<bool> {
        let feature = backend.as_str();
        Ok(!["default", CPU_VARIANTS, KLEIDIAI].contains(&feature)
            && Cargo::new(&self.checkout).has_feature(&engine.runner_name(), feature)?)
    }

    /// Builds a runner for a backend, and puts it where [`Device::find_runner_for`] looks. The error
    /// is a [`Failure::unsupported`] if the engine lacks the backend, the device is of the wrong
    /// kind or an SDK is missing.
    pub fn build_backend(&self, engine: &Engine, backend: &Backend, device: &Device) -> Result<()> {
        if *backend == Backend::cpu() {
            return self.build(engine, device);
        }
        let triple = device.cross_target()?.map(|target| target.triple());
        let order = self.order(engine, backend, triple.as_deref())?;
        match self.toolchain(device)? {
            Some(toolchain) => self.cross_build(order, toolchain)?,
            None => self.host_build(order)?,
        };
        warn_if_hidden(&device.find_runner_for(engine, backend)?.executable)
    }

    /// [`Self::build_backend`], with no device. Returns the runner's folder.
    pub fn build_backend_for(
        &self,
        engine: &Engine,
        backend: &Backend,
        target: &BuildTarget,
    ) -> Result<PathBuf> {
        if *backend == Backend::cpu() {
            return self.build_for(engine, target);
        }
        let order = self.order(engine, backend, Some(target.triple()))?;
        let toolchain = Toolchain::for_target(target)?;
        self.check_rust(Some(&toolchain))?;
        let folder = self.cross_build(order, toolchain)?;
        let wanted = Wanted { host_runner: false, triple: Some(target.triple().into()) };
        warn_if_hidden(&lookup::find_for(engine, backend, &wanted)?.executable)?;
        Ok(folder)
    }

    /// `triple` is `None` for this machine.
    fn order<'a>(
        &self,
        engine: &'a Engine,
        backend: &'a Backend,
        triple: Option<&str>,
    ) -> Result<Order<'a>> {
        self.check_engine(engine)?;
        ensure!(
            self.offers(engine, backend)?,
            Failure::unsupported(format!("{engine} has no {backend} backend"))
        );
        let platform = match triple {
            None if cfg!(target_os = "macos") => Platform::Macos,
            None if cfg!(windows) => Platform::Windows,
            None => Platform::Linux,
            Some(it) if it == BuildTarget::Arm64Android.triple() => Platform::AndroidArm64,
            Some(it) if it == BuildTarget::X64Android.triple() => Platform::AndroidX64,
            Some(_) => Platform::OtherLinux,
        };
        let source = self.source_of(engine);
        let recipe = Recipe::read(&source, backend)?;
        let mut inputs = recipe.gather(&format!("{engine}'s {backend} backend"), platform)?;
        let copy = place()?.join(RECIPES).join(engine.as_str());
        inputs.variables.extend(recipe.variables(&source, &copy)?);
        Ok(Order { engine, backend, recipe, inputs })
    }

    fn cross_build(&self, order: Order, mut toolchain: Toolchain) -> Result<PathBuf> {
        toolchain.add(order.inputs);
        toolchain.vendor_libraries = order.recipe.system_libraries;
        self.build_with(order.engine, Some(order.backend), toolchain)
    }

    fn host_build(&self, Order { engine, backend, inputs, .. }: Order) -> Result<PathBuf> {
        let (package, triple) = (engine.runner_name(), host_triple());
        let libraries = self.prebuilt(engine, Some(backend), &triple)?;
        let mut command = Cargo::new(&self.checkout).build_command(&package);
        command.args(["--features", backend.as_str()]);
        // Naming the target gives the build its own folder, apart from the CPU runner's.
        let mut toolchain = Toolchain::for_host();
        toolchain.add(inputs);
        toolchain.apply_to(&mut command);
        let built = cargo::build(command, &package)?;

        let folder = lookup::staged(&place()?, &triple, engine, Some(backend));
        stage::as_they_are(libraries.iter().chain([&built.executable]), &folder)
            .with_context(|| format!("cannot put {package} in {}", folder.display()))?;
        Ok(folder)
    }
}
