//! Gets the runners of the engines that were asked for built.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use pocketbench_device::{Device, Stop, runners_on_host};
use pocketbench_protocol::{Backend, Engine, Failure};

use crate::source::BuiltInSource;
use crate::{Builder, Destination, Order, source};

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
    /// a failure if it can't be built. `download` is called once the compilers are known to be there.
    pub fn build(
        &self,
        host: &Device,
        wanted: &[NeededRunner],
        download: impl FnOnce() -> Result<()>,
    ) -> Result<Vec<Option<Failure>>> {
        let (cpu, nothing) = (Backend::cpu(), vec![None; wanted.len()]);
        let reference = (host, pocketbench_manifest::reference(), &cpu);
        // A runner that is there stays as it is: the user may have built it with options of their own.
        let is_due = |runner: NeededRunner| match self.origin {
            Origin::Found => false,
            Origin::Checkout(_) => true,
            Origin::BuiltIn(_) => order(runner).is_lacking(),
        };
        let is_ours = |runner: &NeededRunner| self.buildable.contains(runner.1) && is_due(*runner);
        if !is_due(reference) && !wanted.iter().any(is_ours) {
            return Ok(nothing);
        }
        let (source, unpacked);
        let (builder, source) = match &self.origin {
            Origin::Found => return Ok(nothing),
            Origin::Checkout(builder) => (builder, None),
            Origin::BuiltIn(home) => {
                source = BuiltInSource::unpack(home)?;
                unpacked = source.builder()?;
                (&unpacked, Some(&source))
            }
        };

        // The plain runner serves a backend that has none of its own.
        let mut serving = Vec::new();
        for &runner @ (device, engine, backend) in wanted {
            let has_own = is_ours(&runner) && builder.offers(engine, backend)?;
            serving
                .push(Some((device, engine, if has_own { backend } else { &cpu })).filter(is_ours));
        }
        let key = |(device, engine, backend): NeededRunner| {
            (device.selector(), engine.clone(), backend.clone())
        };
        let due = is_due(reference).then_some(reference).into_iter();
        let due = due.chain(serving.iter().flatten().copied()).unique_by(|runner| key(*runner));

        // A missing compiler would fail every row of its device, so it is said once, unless the device
        // has a plain runner that will do for the rest.
        let (mut failures, mut orders) = (HashMap::new(), Vec::new());
        for runner @ (device, engine, _) in due {
            // A backend that lacks its SDK is a row, so only the engine's own packages count here.
            let packages = source.iter().try_for_each(|source| {
                source.check_packages(device.is_android(), [engine.as_str()])
            });
            match packages.and_then(|()| builder.check(Destination::Device(device))) {
                Ok(()) => orders.push(runner),
                Err(error) if is_due((device, engine, &cpu)) => return Err(error),
                Err(error) => {
                    failures.insert(key(runner), Failure::unsupported(format!("{error:#}")));
                }
            }
        }
        download()?;

        for (&runner, built) in orders.iter().zip(builder.build(orders.iter().copied().map(order)))
        {
            match built {
                Ok(_) => {}
                // No other engine's prompts could be tokenized.
                Err(error) if key(runner) == key(reference) => return Err(error),
                Err(error) => {
                    failures.insert(key(runner), Stop::of_cell(error).into_failure()?);
                }
            }
        }
        Ok(serving.into_iter().map(|runner| failures.get(&key(runner?)).cloned()).collect())
    }

    /// Suites and `tune` ask for `all` by themselves, which must not start most of an hour's build.
    fn is_among_all(&self, engine: &Engine, devices: &[Device]) -> bool {
        !matches!(self.origin, Origin::BuiltIn(_))
            || engine == pocketbench_manifest::reference()
            || devices.iter().any(|device| device.find_runner(engine, &Backend::cpu()).is_ok())
    }
}

fn order((device, engine, backend): NeededRunner<'_>) -> Order<'_> {
    Order { engine, backend, destination: Destination::Device(device) }
}
