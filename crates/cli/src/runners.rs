//! Gets the runners of the engines that were asked for built, and onto a device.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use pocketbench_device::{Builder, Device, Runner, runners_on_host};
use pocketbench_models::ModelFile;
use pocketbench_protocol::{Backend, Engine, EngineInfo, Failure, LoadSpec};

use crate::answers;
use crate::options::{distinct, is_all, product};

/// The engines on offer: those whose runner is here, and those that a checkout can build.
pub(crate) struct Runners {
    builder: Option<Builder>,
    buildable: Vec<Engine>,
}

impl Runners {
    pub(crate) fn new(checkout: Option<&Path>) -> Result<Self> {
        let builder = checkout.map(Builder::new).transpose()?;
        let buildable = builder.as_ref().map(Builder::engines).transpose()?.unwrap_or_default();
        Ok(Self { builder, buildable })
    }

    pub(crate) fn has(&self, engine: &Engine, devices: &[Device]) -> bool {
        self.buildable.contains(engine) || devices.iter().any(|it| it.find_runner(engine).is_ok())
    }

    /// Expands `all`, and refuses an engine that none of `devices` could get a runner for.
    pub(crate) fn resolve(&self, asked: &[Engine], devices: &[Device]) -> Result<Vec<Engine>> {
        if asked.is_empty() {
            return Ok(Vec::new());
        }
        let mut known = distinct(self.buildable.iter().cloned().chain(runners_on_host()));
        known.sort_by_key(|engine| (*engine != Engine::reference(), engine.clone()));
        ensure!(
            !known.is_empty(),
            "no runner is beside pocketbench, on PATH or in POCKETBENCH_RUNNERS: \
             build one with scripts/bench-host.sh"
        );

        let mut engines = Vec::new();
        for engine in asked {
            if is_all(engine) {
                engines.extend(known.iter().cloned());
            } else if known.contains(engine) || self.has(engine, devices) {
                engines.push(engine.clone());
            } else {
                let known: Vec<_> = known.iter().map(Engine::as_str).collect();
                bail!(
                    "unknown engine '{engine}': choose from {}, or put a runner named {} on PATH",
                    known.join(", "),
                    engine.runner_name()
                );
            }
        }
        Ok(distinct(engines))
    }

    /// Builds what the checkout has, if one was given. Every toolchain is checked first, so that a
    /// missing one isn't found after minutes of compiling.
    pub(crate) fn build(
        &self,
        engines: &[Engine],
        backends: &[Backend],
        host: &Device,
        devices: &[Device],
    ) -> Result<Vec<Unbuilt>> {
        let mut unbuilt = Vec::new();
        let Some(builder) = &self.builder else { return Ok(unbuilt) };
        let engines: Vec<_> = engines.iter().filter(|e| self.buildable.contains(e)).collect();
        if !engines.is_empty() {
            devices.iter().try_for_each(|device| builder.check(device))?;
        }
        builder.build(&Engine::reference(), host)?;
        for (device, &engine) in product(devices, &engines) {
            let mut needs_plain = false;
            for backend in backends {
                if !builder.offers(engine, backend)? {
                    needs_plain = true;
                } else if let Err(failure) =
                    answers::failure(builder.build_backend(engine, backend, device))?
                {
                    let (device, engine) = (device.profile().id.clone(), engine.clone());
                    unbuilt.push(Unbuilt { device, engine, backend: backend.clone(), failure });
                }
            }
            if needs_plain && (device.serial().is_some() || *engine != Engine::reference()) {
                builder.build(engine, device)?;
            }
        }
        Ok(unbuilt)
    }
}

/// A backend that can't be built for a device, as its platform is wrong or an SDK is missing.
pub(crate) struct Unbuilt {
    /// The device's id.
    pub(crate) device: String,
    pub(crate) engine: Engine,
    pub(crate) backend: Backend,
    pub(crate) failure: Failure,
}

pub(crate) fn install(device: &Device, engine: &Engine, backend: &Backend) -> Result<Runner> {
    device.install_runner(&device.find_runner_for(engine, backend)?)
}

/// An accelerator has a runner of its own, so the plain one's refusal isn't the whole story.
pub(crate) fn offered(info: &EngineInfo, backend: &Backend) -> Result<(), Failure> {
    info.offers(backend).map_err(|failure| {
        Failure::unsupported(format!(
            "{failure}: if the engine has it, `pocketbench build {} --backend {backend}` makes a runner that does",
            info.name
        ))
    })
}

fn pairs(files: &[ModelFile]) -> Vec<(&Path, &str)> {
    files.iter().map(|file| (file.path.as_path(), file.sha256.as_str())).collect()
}

/// Files that belong together, such as a model's, by their paths on one device.
pub(crate) struct Installed(Vec<String>);

impl Installed {
    pub(crate) fn new(device: &Device, files: &[ModelFile]) -> Result<Self> {
        device.install_model(&pairs(files)).map(Self)
    }

    pub(crate) fn check_room<'a>(
        device: &Device,
        groups: impl Iterator<Item = &'a [ModelFile]>,
    ) -> Result<()> {
        device.check_room(&groups.map(pairs).collect::<Vec<_>>())
    }

    /// The file that an engine opens.
    pub(crate) fn path(&self) -> String {
        self.0.first().cloned().unwrap_or_default()
    }

    pub(crate) fn companions(&self) -> Vec<String> {
        self.0.iter().skip(1).cloned().collect()
    }

    pub(crate) fn load_spec(&self, backend: &Backend, threads: u32, context: u32) -> LoadSpec {
        LoadSpec {
            model: self.path(),
            companions: self.companions(),
            backend: backend.clone(),
            threads,
            context,
            plain_rope: false,
        }
    }
}
