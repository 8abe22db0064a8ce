//! Gets the runners of the engines that were asked for built, and onto a device.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use pocketbench_device::{Builder, Device, Runner, runners_on_host};
use pocketbench_models::{ModelFile, Store};
use pocketbench_protocol::{Backend, Engine, EngineInfo, Failure, LoadSpec};

use crate::options::{distinct, is_all, product};
use crate::source::{self, Source};
use crate::station::{Input, Role};
use crate::{answers, home};

/// The engines on offer: those whose runner is here, and those that can be built.
pub(crate) struct Runners {
    origin: Origin,
    buildable: Vec<Engine>,
}

enum Origin {
    /// Only runners that are already here are used.
    Found,
    /// Each runner is brought up to date.
    Checkout(Builder),
    /// A runner that is missing is built, under this home folder.
    BuiltIn(PathBuf),
}

impl Runners {
    pub(crate) fn new(checkout: Option<&Path>, home: &Path) -> Result<Self> {
        let (buildable, origin) = match checkout.map(Builder::new).transpose()? {
            Some(builder) => (builder.engines()?, Origin::Checkout(builder)),
            None if source::is_installed_by_cargo() => {
                (source::engines(), Origin::BuiltIn(home.into()))
            }
            None => (Vec::new(), Origin::Found),
        };
        Ok(Self { origin, buildable })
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
             build one with `pocketbench build llamacpp`"
        );

        let mut engines = Vec::new();
        for engine in asked {
            if is_all(engine) {
                engines.extend(known.iter().filter(|it| self.is_among_all(it, devices)).cloned());
            } else if known.contains(engine) || self.has(engine, devices) {
                engines.push(engine.clone());
            } else if source::engines().contains(engine)
                && let Some(unbuilt) = devices.iter().find_map(|it| it.find_runner(engine).err())
            {
                return Err(unbuilt);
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

    /// Suites and `tune` ask for `all` by themselves, which must not start most of an hour's build.
    fn is_among_all(&self, engine: &Engine, devices: &[Device]) -> bool {
        !matches!(self.origin, Origin::BuiltIn(_))
            || *engine == Engine::reference()
            || devices.iter().any(|device| device.find_runner(engine).is_ok())
    }

    pub(crate) fn build(
        &self,
        engines: &[Engine],
        backends: &[Backend],
        host: &Device,
        devices: &[Device],
    ) -> Result<Vec<Unbuilt>> {
        let mut engines = engines.to_vec();
        engines.retain(|engine| self.buildable.contains(engine));
        match &self.origin {
            Origin::Found => Ok(Vec::new()),
            Origin::Checkout(builder) => {
                bring_up_to_date(builder, &engines, backends, host, devices)
            }
            Origin::BuiltIn(home) => {
                let reference = (host, &Engine::reference(), &Backend::cpu());
                let asked = product(devices, &engines).flat_map(|(device, engine)| {
                    backends.iter().map(move |backend| (device, engine, backend))
                });
                build_missing(home, [reference].into_iter().chain(asked).collect())
            }
        }
    }
}

fn bring_up_to_date(
    builder: &Builder,
    engines: &[Engine],
    backends: &[Backend],
    host: &Device,
    devices: &[Device],
) -> Result<Vec<Unbuilt>> {
    // Every toolchain is checked first, so that none is missed after minutes of compiling.
    if !engines.is_empty() {
        devices.iter().try_for_each(|device| builder.check(device))?;
    }
    builder.build(&Engine::reference(), host)?;
    let mut unbuilt = Vec::new();
    for (device, engine) in product(devices, engines) {
        let mut needs_plain = false;
        for backend in backends {
            if builder.offers(engine, backend)? {
                let built = builder.build_backend(engine, backend, device);
                unbuilt.extend(Unbuilt::of((device, engine, backend), built)?);
            } else {
                needs_plain = true;
            }
        }
        if needs_plain && (device.serial().is_some() || *engine != Engine::reference()) {
            builder.build(engine, device)?;
        }
    }
    Ok(unbuilt)
}

type Route<'a> = (&'a Device, &'a Engine, &'a Backend);

/// A runner that is there stays as it is: the user may have built it with options of their own.
fn build_missing(home: &Path, mut routes: Vec<Route>) -> Result<Vec<Unbuilt>> {
    routes.retain(|&route| lacks(route));
    if routes.is_empty() {
        return Ok(Vec::new());
    }
    let source = Source::unpack(home)?;
    let builder = source.builder()?;
    let has_plain = |(device, engine, _): Route| device.find_runner(engine).is_ok();
    let check = |(device, engine, _): Route| {
        // A backend that lacks its SDK is a row, so only the engine's own packages count here.
        source.check_packages(source::is_android(device), [engine.as_str()])?;
        builder.check(device)
    };
    routes.iter().copied().filter(|&route| !has_plain(route)).try_for_each(check)?;

    let mut unbuilt = Vec::new();
    for route @ (device, engine, backend) in routes {
        if builder.offers(engine, backend)? {
            let ready = check(route).map_err(|error| Failure::unsupported(format!("{error:#}")));
            let built = ready.map_err(Into::into).and_then(|()| {
                source.announce();
                builder.build_backend(engine, backend, device)
            });
            unbuilt.extend(Unbuilt::of(route, built)?);
        } else if !has_plain(route) {
            source.announce();
            builder.build(engine, device)?;
        }
    }
    Ok(unbuilt)
}

/// With no runner of its own, an accelerator is given the plain one.
fn lacks((device, engine, backend): Route) -> bool {
    let found = device.find_runner_for(engine, backend).ok();
    found.is_none() || *backend != Backend::cpu() && found == device.find_runner(engine).ok()
}

/// A backend that can't be built for a device, as its platform is wrong or an SDK is missing.
pub(crate) struct Unbuilt {
    /// The device's id.
    pub(crate) device: String,
    pub(crate) engine: Engine,
    pub(crate) backend: Backend,
    pub(crate) failure: Failure,
}

impl Unbuilt {
    fn of((device, engine, backend): Route, built: Result<()>) -> Result<Option<Self>> {
        Ok(answers::failure(built)?.err().map(|failure| Self {
            device: device.profile().id.clone(),
            engine: engine.clone(),
            backend: backend.clone(),
            failure,
        }))
    }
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
        // A push checks what it sends.
        if device.serial().is_none() {
            Self::check_unchanged(files)?;
        }
        device.install_model(&pairs(files)).map(Self)
    }

    /// Tokens, logits and derived models are kept under a file's hash, which may be minutes old.
    pub(crate) fn check_unchanged(files: &[ModelFile]) -> Result<()> {
        let store = Store::new(home::find()?);
        for ModelFile { path, sha256 } in files {
            ensure!(
                store.sha256(path)? == *sha256,
                "{} has changed since it was read: run again",
                path.display()
            );
        }
        Ok(())
    }

    pub(crate) fn check_room<'a>(
        device: &Device,
        groups: impl Iterator<Item = &'a [ModelFile]>,
    ) -> Result<()> {
        device.check_room(&groups.map(pairs).collect::<Vec<_>>())
    }

    /// What a cell rests on once these files are installed.
    pub(crate) fn inputs(device: &Device, role: Role, files: &[ModelFile]) -> Result<Vec<Input>> {
        let paths = device.locate_model(&pairs(files))?;
        Ok(Input::all(role, &paths, files.iter().map(|file| &file.sha256)))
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
