//! Gets the runners of the engines that were asked for built.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use pocketbench_device::{Device, Stop, runners_on_host};
use pocketbench_protocol::{Backend, Engine, Failure};

use crate::source::BuiltInSource;
use crate::{Builder, Destination, source};

/// The engines on offer: those whose runner is here, and those that can be built.
pub struct Runners {
    origin: Origin,
    buildable: Vec<Engine>,
}

/// A runner that a run needs.
pub type NeededRunner<'a> = (&'a Device, &'a Engine, &'a Backend);

enum Origin {
    /// Only runners that are already here are used.
    Found,
    /// Each runner is brought up to date.
    Checkout(Builder),
    /// A runner that is missing is built, under this home folder.
    BuiltIn(PathBuf),
}

impl Runners {
    pub fn new(checkout: Option<&Path>, home: &Path) -> Result<Self> {
        let (buildable, origin) = match checkout.map(Builder::new).transpose()? {
            Some(builder) => (builder.engines()?, Origin::Checkout(builder)),
            None if source::is_installed_by_cargo() => {
                (pocketbench_manifest::engines().cloned().collect(), Origin::BuiltIn(home.into()))
            }
            None => (Vec::new(), Origin::Found),
        };
        Ok(Self { origin, buildable })
    }

    pub fn has(&self, engine: &Engine, devices: &[Device]) -> bool {
        self.buildable.contains(engine)
            || devices.iter().any(|device| device.find_runner(engine, &Backend::cpu()).is_ok())
    }

    /// Expands `all`, and refuses an engine that none of `devices` could get a runner for.
    pub fn resolve(&self, asked: &[Engine], devices: &[Device]) -> Result<Vec<Engine>> {
        if asked.is_empty() {
            return Ok(Vec::new());
        }
        let mut known =
            self.buildable.iter().cloned().chain(runners_on_host()).unique().collect_vec();
        pocketbench_manifest::sort(&mut known);
        ensure!(
            !known.is_empty(),
            "no runner is beside pocketbench, on PATH or in POCKETBENCH_RUNNERS: \
             build one with `pocketbench build {}`",
            pocketbench_manifest::reference()
        );

        let mut engines = Vec::new();
        for engine in asked {
            if engine.is_all() {
                engines.extend(
                    known.iter().filter(|engine| self.is_among_all(engine, devices)).cloned(),
                );
            } else if known.contains(engine) || self.has(engine, devices) {
                engines.push(engine.clone());
            } else if pocketbench_manifest::of(engine).is_some()
                && let Some(unbuilt) = devices
                    .iter()
                    .find_map(|device| device.find_runner(engine, &Backend::cpu()).err())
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
        Ok(engines.into_iter().unique().collect())
    }

    /// Builds the reference's runner for `host`, and those of `wanted` that are due. Each of those gives
    /// a failure if its backend can't be built, as its platform is wrong or an SDK is missing.
    pub fn build(&self, host: &Device, wanted: &[NeededRunner]) -> Result<Vec<Option<Failure>>> {
        let (cpu, mut failures) = (Backend::cpu(), vec![None; wanted.len()]);
        let reference = (host, pocketbench_manifest::reference(), &cpu);
        let own = wanted
            .iter()
            .copied()
            .zip(&mut failures)
            .filter(|((_, engine, _), _)| self.buildable.contains(engine));
        let mut unheard = None;
        let mut due = Vec::from_iter([(reference, &mut unheard)].into_iter().chain(own));

        let (source, unpacked);
        let (builder, source) = match &self.origin {
            Origin::Found => return Ok(vec![None; wanted.len()]),
            Origin::Checkout(builder) => (builder, None),
            Origin::BuiltIn(home) => {
                // A runner that is there stays as it is: the user may have built it with options of their own.
                due.retain(|(wanted, _)| lacks(*wanted));
                if due.is_empty() {
                    return Ok(vec![None; wanted.len()]);
                }
                source = BuiltInSource::unpack(home)?;
                unpacked = source.builder()?;
                (&unpacked, Some(&source))
            }
        };
        let keeps_plain =
            |device: &Device, engine| source.is_some() && device.find_runner(engine, &cpu).is_ok();
        let check = |device: &Device, engine: &Engine| {
            // A backend that lacks its SDK is a row, so only the engine's own packages count here.
            source.iter().try_for_each(|source| {
                source.check_packages(device.is_android(), [engine.as_str()])
            })?;
            builder.check(Destination::Device(device))
        };
        // Every toolchain is checked first, so that none is missed after minutes of compiling.
        for &((device, engine, _), _) in &due {
            if !keeps_plain(device, engine) {
                check(device, engine)?;
            }
        }

        let mut plain = HashSet::new();
        for ((device, engine, backend), failure) in due {
            let build = |backend| {
                source.inspect(|source| source.announce());
                builder.build(engine, backend, Destination::Device(device))
            };
            if builder.offers(engine, backend)? {
                let ready = check(device, engine)
                    .map_err(|error| Failure::unsupported(format!("{error:#}")));
                *failure =
                    Stop::apart(ready.map_err(Into::into).and_then(|()| build(backend)))?.err();
            } else if !keeps_plain(device, engine) && plain.insert((device.selector(), engine)) {
                build(&cpu)?;
            }
        }
        Ok(failures)
    }

    /// Suites and `tune` ask for `all` by themselves, which must not start most of an hour's build.
    fn is_among_all(&self, engine: &Engine, devices: &[Device]) -> bool {
        !matches!(self.origin, Origin::BuiltIn(_))
            || engine == pocketbench_manifest::reference()
            || devices.iter().any(|device| device.find_runner(engine, &Backend::cpu()).is_ok())
    }
}

/// With no runner of its own, an accelerator is given the plain one.
fn lacks((device, engine, backend): NeededRunner) -> bool {
    let found = device.find_runner(engine, backend).ok();
    found.is_none()
        || !backend.is_cpu() && found == device.find_runner(engine, &Backend::cpu()).ok()
}
